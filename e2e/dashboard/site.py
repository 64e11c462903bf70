"""The files of the site."""

import hashlib
import json
from importlib import resources
from pathlib import Path
from typing import Any

from e2e.dashboard.badges import badges
from e2e.dashboard.comparisons import comparison_tables
from e2e.dashboard.folder import MARK, write_folder
from e2e.dashboard.payload import Payload
from e2e.dashboard.support import support_tables
from e2e.dashboard.timeline import History
from e2e.rendering import render

# Browsers load no modules from disk, so the scripts are joined: these, every view-*.js, main.js.
_SHARED_SCRIPTS = (
    "dom",
    "data",
    "route",
    "place",
    "compare",
    "widgets",
    "filters",
    "chart",
    "changes",
)


def write_site(history: History, site: Path) -> None:
    payload = Payload(history)
    files: dict[str, str] = {}

    def add_chunk(content: Any) -> str:
        """A script, as a page on disk can fetch nothing else. Named by content: never stale."""
        text = json.dumps(content, separators=(",", ":"))
        name = hashlib.sha256(text.encode()).hexdigest()[:16]
        files[f"data/{name}.js"] = f'// {MARK}\nreceiveChunk("{name}",{text});\n'
        return name

    latest = len(history.runs) - 1
    backend_badges = badges(history, payload)
    tables = support_tables(history, payload.operators, payload.backends)
    index = payload.index() | {
        "latest": payload.run_chunk(latest),
        "runChunks": [add_chunk(payload.run_chunk(run)) for run in range(latest)],
        "caseChunks": [add_chunk(chunk) for chunk in payload.case_chunks()],
        "operatorChunks": [add_chunk(table) if table else None for table in tables],
        "comparisonChunk": add_chunk(comparison_tables(history, payload.states))
        if latest
        else None,
        "badges": [[badge.path, badge.message] for badge in backend_badges],
    }
    for badge in backend_badges:
        files[badge.path] = render("e2e.dashboard", "badge.svg", mark=MARK, **vars(badge))
    files["index.html"] = render(
        "e2e.dashboard", "index.html", mark=MARK, index=index, badges=backend_badges, **_assets()
    )
    write_folder(site, files)


def _assets() -> dict[str, str]:
    static = resources.files("e2e.dashboard") / "static"
    views = sorted(file.name for file in static.iterdir() if file.name.startswith("view-"))
    scripts = [*(f"{name}.js" for name in _SHARED_SCRIPTS), *views, "main.js"]
    return {
        "script": "\n".join((static / name).read_text(encoding="utf-8") for name in scripts),
        "style": (static / "style.css").read_text(encoding="utf-8"),
    }
