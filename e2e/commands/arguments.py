"""Arguments that several commands take."""

import argparse
import contextlib
import math
from pathlib import Path
from typing import Any

from e2e.config import Config
from e2e.errors import UserError
from e2e.isolation import memory
from e2e.isolation.listing import (
    CATALOGUE,
    DATABASE_PREFIXES,
    ONNX_PREFIXES,
    case_files,
    is_model,
    is_onnx,
    name_of_model,
)

_MOST_WORKERS = 64


class _Case(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, text: Any, option: Any = None) -> None:
        is_file = is_model(file := Path(text))
        namespace.case, namespace.file = (name_of_model(file), file) if is_file else (text, None)


class _File(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, file: Any, option: Any = None) -> None:
        namespace.file = file or namespace.file


def add_case(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("case", metavar="CASE", action=_Case, help=f"{summary}, or a .pt2 file")
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        action=_File,
        metavar="FILE",
        help="where it is, if not in the catalogue",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", required=True, type=Path, metavar="DIR", help="a new or empty folder"
    )


def files_with(case: str, file: Path | None) -> list[Path]:
    if case.startswith(ONNX_PREFIXES) or (file and is_onnx(file)):
        raise UserError(
            f"{case} is an ONNX model, and this takes PyTorch programs; "
            "`e2e run` keeps the model and the IR of a failure"
        )
    return case_files_for(case, file)


def case_files_for(case: str, file: Path | None) -> list[Path]:
    tier = "full" if case.startswith(DATABASE_PREFIXES) else "default"
    return case_files([file or CATALOGUE], tier)


def add_workers(parser: argparse.ArgumentParser, default: int | None) -> None:
    summary = f"how many workers, or auto (default: {default or 'auto'})"
    parser.add_argument(
        "-n", dest="workers", type=_workers, default=default, metavar="N", help=summary
    )


def how_many_workers(asked: int | None, config: Config) -> int:
    return asked or min(memory.workers_that_fit(config.memory_limit_gb), _MOST_WORKERS)


def _workers(text: str) -> int | None:
    if text != "auto" and positive(text) > _MOST_WORKERS:
        raise argparse.ArgumentTypeError(f"there can be at most {_MOST_WORKERS} workers")
    return None if text == "auto" else int(text)


def minutes(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of minutes")


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
