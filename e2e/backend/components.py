"""What a backend is made of, so that a fault can be laid at the door of one piece."""

from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True)
class Component:
    """One piece of a toolchain. Two backends that list the same name run the same code."""

    name: str
    _: KW_ONLY
    project: str = field(default="", compare=False)
    """Whose bug tracker its faults belong in."""
    stage: str = field(default="", compare=False)
    """The first stage that it works in, if that is known."""
    based_on: "Component | None" = field(default=None, compare=False)
    """What it is a copy or a special form of, and so may share a fault with."""
    refusals: str = field(default="", compare=False)
    """A regular expression for the signatures that only it can cause."""
    checks: str = field(default="", compare=False)
    """A regular expression that finds, in IR, the messages of run-time checks that it put there."""


def components_of(backend: object, name: str) -> list[Component]:
    """In the order that a program meets them. One that lists none is taken to follow export."""
    listed = getattr(backend, "components", None)
    if listed is None:
        return [Component("PyTorch's export", project="PyTorch", stage="export"), Component(name)]
    if not all(isinstance(each, Component) for each in listed):
        raise TypeError(f"`components` must be a list of e2e.Component, not {listed!r}")
    return list(listed)
