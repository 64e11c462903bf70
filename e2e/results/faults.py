"""The records of distinct faults, which causes of any backend refer to by name."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from e2e.config import parse_toml, read_text
from e2e.errors import UserError
from e2e.results.records import Fault

FOLDER = "faults"
"""Within a folder of expectations."""


def load_faults(expectations: Path) -> Mapping[str, Fault]:
    """From every file of the folder; each of its tables is one record."""
    faults: dict[str, Fault] = {}
    for path in sorted((expectations / FOLDER).glob("*.toml")):
        for name, table in parse_toml(read_text(path), path).items():
            if name in faults:
                raise UserError(f"{path}: there is another record called [{name}]")
            faults[name] = _record(name, table, f"{path}: in [{name}]")
    return faults


def _record(name: str, table: object, where: str) -> Fault:
    keys = [key for key in Fault.__dataclass_fields__ if key != "name"]
    if not isinstance(table, dict):
        raise UserError(f"{where}: a record is a table, with the keys {', '.join(keys)}")
    if unknown := sorted(table.keys() - keys):
        raise UserError(f"{where}: unknown key `{unknown[0]}`; there are: {', '.join(keys)}")
    try:
        return msgspec.convert({**table, "name": name}, Fault)
    except msgspec.ValidationError as error:
        raise UserError(f"{where}: {error}") from None
