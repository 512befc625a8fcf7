"""Windows of large arrays in files, in bounded memory."""
