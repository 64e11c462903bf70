"""The run options, which `pytest` and `e2e run` share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from e2e.results.records import MAX_SHARDS, TIERS

_REACHES = "only what calls this operator, such as aten.avg_pool2d, or is decomposed into it"


def add_options(add: Callable[..., object]) -> None:
    add(
        "--backend",
        action="append",
        default=[],
        metavar="NAME",
        help="a backend to run on; repeatable (default: refbackend and iree-llvm-cpu)",
    )
    add(
        "--tier",
        choices=TIERS,
        help="which cases to run; each tier holds the one before "
        "(default: default, or full with --operator)",
    )
    add_operator(add)
    add(
        "--sweep",
        action="append",
        default=[],
        metavar="BACKEND",
        help="also run the whole sweep on this backend, whatever the tier; repeatable",
    )
    add("--no-pack", action="store_true", help="compile each generated call alone")
    add("--keep-ir", action="store_true", help="keep the artifacts of a pass too")
    add(
        "--case",
        action="append",
        default=[],
        dest="e2e_cases",
        metavar="NAME",
        help="run only the case of exactly this name; repeatable",
    )
    add(
        "--checkpoints",
        action="store_true",
        help="with --tier full, also run real models, which are downloaded from Hugging Face",
    )
    add("--results", type=_path, metavar="FILE", help="write the results here, as JSON Lines")
    add(
        "--expectations",
        type=_path,
        metavar="DIR",
        help="the folder of BACKEND.toml files to go by",
    )
    add(
        "--artifacts",
        type=_path,
        default="artifacts",
        metavar="DIR",
        help="where failures keep their IR (default: artifacts)",
    )
    add("--shard", type=_shard, metavar="I/N", help="run only part I of N, counting from 1")
    add(
        "--upstream",
        type=_path,
        metavar="CHECKOUT",
        help="run the cases of a torch-mlir checkout in place of the catalogue",
    )
    add("--static-shapes", action="store_true", help="compile dynamic sizes as static")
    add(
        "--cache-dir",
        type=_path,
        metavar="DIR",
        help="where to keep the cache (default: the user's cache)",
    )
    add("--no-cache", action="store_true", help="export and compile everything afresh")
    # Between our own commands and the plugin.
    add("--e2e-run", action="store_true", help=argparse.SUPPRESS)
    add("--architectures", action="append", default=[], help=argparse.SUPPRESS)  # For the gate.
    add("--shard-by-name", action="store_true", help=argparse.SUPPRESS)
    add("--with-catalogue", action="store_true", help=argparse.SUPPRESS)
    add("--cache-scope", default="", help=argparse.SUPPRESS)
    add("--elsewhere", action="store_true", help=argparse.SUPPRESS)
    add("--judge", type=Path, help=argparse.SUPPRESS)
    add("--only", type=_lines, help=argparse.SUPPRESS)


def add_operator(add: Callable[..., object], summary: str = _REACHES) -> None:
    add(
        "--operator",
        action="append",
        default=[],
        type=_operator,
        metavar="NAME",
        help=f"{summary}; repeatable",
    )


def _operator(text: str) -> str:
    """As PyTorch, its schemas or torch-mlir write it, with or without an overload."""
    name = re.sub(r"^torch\.(ops\.)?", "", text.strip()).replace("::", ".")
    if not (parts := re.fullmatch(r"(?:(\w+)\.)?(\w+)(\.\w+)?", name, re.ASCII)):
        raise argparse.ArgumentTypeError(f"{text!r} is no operator's name, such as aten.add")
    return f"{parts[1] or 'aten'}.{parts[2]}"


def _path(text: str) -> str:
    if not text:  # As from a shell variable that is not set.
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, as in 2/4")
    if int(parts[2]) > MAX_SHARDS:
        raise argparse.ArgumentTypeError(f"a run has at most {MAX_SHARDS:,} shards")
    return int(parts[1]), int(parts[2])


def _lines(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()
