"""Nested containers, as PyTorch flattens them."""

from typing import Any

from torch.utils import _pytree as pytree

TreeSpec = pytree.TreeSpec
flatten = pytree.tree_flatten
unflatten = pytree.tree_unflatten


def leaf_paths(tree: Any) -> list[str]:
    """Where each leaf of `flatten(tree)` is, as in `[0]['key']`."""
    try:
        return [pytree.keystr(path) for path, _ in pytree.tree_flatten_with_path(tree)[0]]
    except (AttributeError, ValueError):  # An old torch, or a container without key paths.
        leaves, _ = flatten(tree)
        whole = len(leaves) == 1 and leaves[0] is tree
        return [""] if whole else [f"[{index}]" for index in range(len(leaves))]
