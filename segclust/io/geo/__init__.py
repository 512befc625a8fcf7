"""Rasters on a map, through rasterio. Importing it is slow, so only files that need it come here."""
