"""Hunting for faults with generated programs of views and writes (docs/reduce.md)."""
