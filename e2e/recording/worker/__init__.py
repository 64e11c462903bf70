"""What needs torch, and runs in the isolated worker."""
