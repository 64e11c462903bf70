"""How many of the wrong answers that torch-mlir really had the sweep catches (docs/sweep.md)."""
