"""Writing into the site's folder without harming anything else that is kept there."""

from collections.abc import Mapping
from pathlib import Path

from e2e.errors import UserError
from e2e.files import replacing

# Every file of the site carries this in its first line, so none is ever taken for a user's.
MARK = "Written by e2e dashboard, which replaces or removes this file."
_GENERATED = ("data/*.js", "badges/*.svg")


def write_folder(site: Path, files: Mapping[str, str]) -> None:
    """Write `files` in the order given, then remove those that only an earlier build had."""
    targets = {site / name: text for name, text in files.items()}
    for folder in {site, *(path.parent for path in targets)}:
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, and the site needs a folder there")
    for path in targets:
        if (path.exists() or path.is_symlink()) and not _is_ours(path):
            raise UserError(
                f"{path} was not written by `e2e dashboard`: move it, or choose another folder"
            )
    for path, text in targets.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file cut off by a full disk or Ctrl-C would lack the mark, and block the next build.
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    for path in [path for pattern in _GENERATED for path in site.glob(pattern)]:
        if path not in targets and _is_ours(path):
            path.unlink()


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return MARK.encode() in stream.readline(200)
