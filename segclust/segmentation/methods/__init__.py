"""The table of methods, and a package for each family of them."""
