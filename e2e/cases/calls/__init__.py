"""Calling conventions: arguments, results, objects and control flow."""
