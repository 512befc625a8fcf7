"""How good a segmentation is: its fidelity to the image, and its agreement with a truth."""
