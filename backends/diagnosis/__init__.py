"""Finding the step of a compiler at which a failure begins."""
