"""Hunting for faults with generated programs (docs/fuzz.md)."""
