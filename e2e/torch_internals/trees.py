"""Nested containers, as PyTorch flattens them."""

from torch.utils import _pytree as pytree

flatten = pytree.tree_flatten
unflatten = pytree.tree_unflatten
mapped = pytree.tree_map
