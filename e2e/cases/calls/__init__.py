"""Calling conventions, and a twin for each kind of help that records the obstacle behind it."""
