"""Calls generated for every operator, by the rules of `e2e.operators`."""
