"""The calls of the sweep that are in the default tier."""

from dataclasses import replace
from pathlib import Path

from e2e.authoring import registry

from ._cases import from_recipe

for _recipe in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()[1:]:
    registry.add(replace(from_recipe(_recipe), tier="default"))
