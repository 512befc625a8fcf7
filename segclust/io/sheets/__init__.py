"""CSV tables as spreadsheets save them."""
