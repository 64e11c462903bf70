"""The eager run: its calls, their arguments, the state, and the account of all tensors."""
