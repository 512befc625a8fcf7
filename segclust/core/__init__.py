"""What every other part stands on: images, tiles, the 0..1 scale, even samples and errors."""
