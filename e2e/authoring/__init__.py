"""What case files are written with."""
