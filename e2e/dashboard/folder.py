"""Writing into the site's folder without harming anything else that is kept there."""

import re
from collections.abc import Mapping
from pathlib import Path

from e2e.errors import UserError
from e2e.files import write_text
from e2e.locks import locked
from e2e.ownership import FileKind, starts_with

# Every file of the site carries this in its first line, so none is ever taken for a user's.
MARK = "Written by e2e dashboard, which replaces or removes this file."
_PART = FileKind("was not written by `e2e dashboard`", starts_with(f".*{re.escape(MARK)}"))
_GENERATED = ("data/*.js", "badges/*.svg")


def write_folder(site: Path, files: Mapping[str, str]) -> None:
    """Write `files` in the order given, then remove those that only an earlier build had."""
    targets = {site / name: text for name, text in files.items()}
    for folder in {site, *(path.parent for path in targets)}:
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, and the site needs a folder there")
    with locked(site, folder=True, wait=True):
        for path in targets:
            _PART.check(path)
        for path, text in targets.items():
            write_text(path, text)
        for path in [path for pattern in _GENERATED for path in site.glob(pattern)]:
            if path not in targets:
                _PART.remove(path)
