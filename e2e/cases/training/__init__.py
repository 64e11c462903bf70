"""Training steps: forward, backward and the optimizer, all in the compiled program."""
