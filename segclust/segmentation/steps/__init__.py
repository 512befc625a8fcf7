"""The steps that filter, classify and smooth. Those that only transform planes are in `features.steps`."""
