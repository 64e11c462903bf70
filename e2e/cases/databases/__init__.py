"""Cases generated from the installed PyTorch's test databases, in the full tier."""
