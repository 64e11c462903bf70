"""From a recorded run to the functions that a backend compiles."""
