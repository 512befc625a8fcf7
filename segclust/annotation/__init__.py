"""`segclust teach`: a page for painting marks, and the local server that saves them and shows what they teach."""
