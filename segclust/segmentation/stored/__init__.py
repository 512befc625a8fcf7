"""A model as JSON: the current schema, and the migration from earlier ones. See docs/internals/model-format.md."""
