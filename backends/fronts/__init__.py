"""Fronts: from PyTorch to IR. Each loads on first use, and its compiler with it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
