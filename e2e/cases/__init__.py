"""The catalogue: a folder per area, a file per topic."""
