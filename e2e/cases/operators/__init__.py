"""Single operators on which a compiler is known to have gone wrong."""
