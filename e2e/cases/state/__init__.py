"""Module state: what a call leaves behind in attributes, buffers and parameters."""
