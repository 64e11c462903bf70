"""`e2e inspect`: everything that is wrong with a model, in one run (docs/models.md)."""
