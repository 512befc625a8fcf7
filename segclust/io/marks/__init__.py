"""A user's marks as class numbers, however they were drawn."""
