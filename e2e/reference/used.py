"""The packages and checkpoints that a case is made of, beside the toolchain."""

import contextlib
import functools
import importlib.metadata
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from packaging.utils import canonicalize_name
from torch import nn

from e2e.authoring.case import Case

_NOT_OF_A_CASE = frozenset({"torch", "e2e", "pytest", "_pytest", *sys.stdlib_module_names})


def used_by(case: Case, module: nn.Module) -> dict[str, str]:
    """With the version or the revision of each.

    They are the packages that its file imports, those of its layers and parameters, and any that
    a tag names.
    """
    layers = list(module.modules())
    kinds = {type(each) for each in (*layers, *module.parameters())}
    names = {*case.tags, *(kind.__module__ for kind in kinds)}
    for value in getattr(case.definition, "__globals__", {}).values():
        if isinstance(value, ModuleType):
            names.add(value.__name__)
        elif isinstance(value, type) or type(value) is type(used_by):
            names.add(str(value.__module__))
    tops = {name.partition(".")[0] for name in names} - _NOT_OF_A_CASE
    # Looking through all distributions takes a while, and most cases have no package.
    packages = (top for top in tops if hasattr(sys.modules.get(top), "__path__"))
    used = {name: version for top in packages for name, version in _versions(top).items()}
    # transformers notes on a model's configuration where it came from.
    sources = {getattr(vars(layer).get("config"), "name_or_path", "") for layer in layers}
    used |= {f"checkpoint {name}": found for name in sources if name and (found := _revision(name))}
    return dict(sorted(used.items()))


def _revision(name: str) -> str:
    """That of its main branch in the download cache; transformers keeps none with the model."""
    with contextlib.suppress(KeyError, ValueError):  # It is a folder, or not of the Hub at all.
        file = sys.modules["huggingface_hub"].try_to_load_from_cache(name, "config.json")
        return Path(file).parent.name if isinstance(file, str) else ""
    return ""


@functools.cache
def _versions(package: str) -> dict[str, str]:
    names = _distributions().get(package, ())
    return {str(canonicalize_name(name)): importlib.metadata.version(name) for name in names}


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()
