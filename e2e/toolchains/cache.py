"""Where the gate keeps what it can use again. All of it may be deleted between commands."""

import hashlib
import json
from pathlib import Path
from typing import Any

import platformdirs

from e2e.files import replacing


def entry(kind: str, key: object) -> Path:
    """The place for the thing that `key`, any JSON value, identifies."""
    folder = platformdirs.user_cache_path("torch-e2e") / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]


def recall(path: Path) -> Any:
    """What `remember` stored, or None if it is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def remember(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value))
