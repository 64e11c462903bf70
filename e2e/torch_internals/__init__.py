"""Every use of a private API of PyTorch. tests/torch_internals says when one of them moves."""
