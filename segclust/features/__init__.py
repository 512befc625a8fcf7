"""Pixels to feature planes: filters, the pyramid, colour and texture."""
