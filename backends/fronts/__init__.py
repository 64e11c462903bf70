"""Fronts: from PyTorch to IR."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

if TYPE_CHECKING:
    from .fx import Fx as Fx
    from .iree_fx import IreeFx as IreeFx
    from .turbine import Turbine as Turbine

__getattr__ = on_first_use(__name__, Fx="fx", IreeFx="iree_fx", Turbine="turbine")
