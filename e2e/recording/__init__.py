"""A test as plain files, whose calls the compiler's own tools make: here, or on another machine."""
