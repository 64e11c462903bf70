"""The arguments of `e2e run` that the gate and bisect read before passing them on."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from e2e.backend.discovery import DEFAULT_BACKENDS
from e2e.results.records import Header

_REFERENCE_BACKENDS = ("refbackend", "refbackend-undecomposed")


@dataclass(frozen=True)
class Selection:
    backends: Sequence[str] = ()
    artifacts: Path = Path("artifacts")
    shard: str | None = None
    rest: Sequence[str] = ()
    """Every other argument, in the order given."""

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "Selection":
        rest = list(args.rest)
        if args.upstream is not None:
            rest += [f"--upstream={args.upstream}", "--with-catalogue"]
        return cls(list(dict.fromkeys(args.backend)), args.artifacts, args.shard, rest)

    def with_sweep(self, backends: Sequence[str]) -> "Selection":
        """On those of the backends that are torch-mlir's own, unless a tier has been named."""
        return self._also([f"--sweep={name}" for name in _REFERENCE_BACKENDS if name in backends])

    def with_architectures(self, backends: Sequence[str]) -> "Selection":
        """On those of the backends that are the defaults, unless a tier has been named."""
        chosen = [name for name in DEFAULT_BACKENDS if name in backends]
        return self._also([f"--architectures={name}" for name in chosen])

    def has_architectures(self, run: Header) -> bool:
        """Whether that run of this selection had them all, in its own shard or in another."""
        added = any(word.startswith("--architectures=") for word in self.rest)
        return not run.partial and (added or run.tier == "full")

    def _also(self, arguments: Sequence[str]) -> "Selection":
        if any(word.partition("=")[0] == "--tier" for word in self.rest):
            return self
        return replace(self, rest=[*self.rest, *arguments])


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        action="append",
        default=[],
        metavar="NAME",
        help="repeatable; by default, every backend that loads a changed package",
    )
    parser.add_argument(
        "--artifacts",
        type=Path,
        default=Selection.artifacts,
        metavar="DIR",
        help="where results, logs and IR go (default: %(default)s)",
    )
    parser.add_argument(
        "--upstream", metavar="CHECKOUT", help="also run the cases of a torch-mlir checkout"
    )
    parser.add_argument("--shard", help=argparse.SUPPRESS)
