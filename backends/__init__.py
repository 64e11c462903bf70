"""The built-in backends. Each module imports its compiler, so none is imported here."""
