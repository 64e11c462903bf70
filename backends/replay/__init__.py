"""Making recorded calls with a compiler's own tools."""
