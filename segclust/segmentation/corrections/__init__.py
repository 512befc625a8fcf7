"""What is undone before an image is classified: uneven illumination, and drift in gain and offset."""
