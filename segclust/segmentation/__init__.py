"""The table of methods, and `fit` and `label`. Nothing here knows of files or terminals."""
