"""Faults that fuzzing and the dense cases brought to light, one small case for each."""
