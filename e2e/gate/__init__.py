"""Running the same cases under two toolchains, and judging the difference."""
