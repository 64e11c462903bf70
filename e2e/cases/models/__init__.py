"""Whole models, in the full tier."""
