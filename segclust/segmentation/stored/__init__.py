"""A model as JSON: the schema of the current format, and the migration from earlier ones. See docs/models.md."""
