"""A SPEC: the way a user names a toolchain."""

import importlib.metadata
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from e2e.errors import UserError

# pip's options that say where releases come from. Others could write outside the overlay.
_FLAGS = ("--pre", "--no-index")
_SOURCES = ("-f", "--find-links", "-i", "--index-url", "--extra-index-url")
# Where a space does not end a requirement. A lone `~` starts a path.
_CONTINUES, _UNFINISHED = (*"<>=!,@()[]", "~="), tuple("<>=,@([")
_HASH = re.compile(r"\s--hash[= ]\s*\w+:\w+")
_FORMS = "a SPEC is `current`, pip requirements, a wheel, a directory or a Python interpreter"


@dataclass(frozen=True)
class Spec:
    """With only `text` set, this is the current environment."""

    text: str
    """As the user gave it; the text of a requirements file is put on one line."""
    requirements: tuple[Requirement, ...] = ()
    pip_options: tuple[str, ...] = ()
    wheels: tuple[Path, ...] = ()
    directory: Path | None = None
    python: Path | None = None
    checkout: Path | None = None
    """The sources of its torch-mlir, for the passes that a wheel does not bring."""


def parse_spec(text: str) -> Spec:
    if text == "current":
        return Spec(text)
    if text.strip() and os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111
        # Unlike pathlib's, these do not raise on a list of pins too long to be a file name.
        return _from_path(text)
    if re.fullmatch(r"python[\d.]*", text):
        if found := shutil.which(text):
            return Spec(text, python=Path(found).absolute())
        raise UserError(f"there is no {text} on PATH")

    requirements, options, wheels = [], [], []
    words = _words(text)
    for word in words:
        if word in _FLAGS or ("=" in word and word.partition("=")[0] in _SOURCES):
            options.append(word)
        elif word in _SOURCES:
            if (source := next(words, None)) is None:
                raise UserError(f"{word} needs a location")
            options += [word, source]
        elif word.startswith("-"):
            allowed = ", ".join(_FLAGS + _SOURCES)
            raise UserError(f"a SPEC cannot hold the option {word}, only {allowed}")
        elif word.endswith(".whl") and "://" not in word:
            wheels.append(_wheel(word))
        else:
            requirements.append(_requirement(word))
    if not requirements and not wheels:
        raise UserError(f"it names no package; {_FORMS}")
    if hashed := _HASH.search(text):
        print("warning: the versions in a SPEC are used, but not its hashes", file=sys.stderr)
    if hashed or "\n" in text or "#" in text:
        text = shlex.join(_words(text))
    return Spec(text, tuple(requirements), tuple(options), tuple(wheels))


def _from_path(text: str) -> Spec:
    # Links stay as they are: a virtual environment's interpreter is a link to another's.
    path = Path(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100
    if (path / "pyvenv.cfg").is_file():
        raise UserError(f"{text} is a virtual environment: give {Path(text, 'bin', 'python')}")
    if path.is_dir():
        if os.pathsep in str(path):
            raise UserError(f"a directory with `{os.pathsep}` in its name cannot be imported from")
        is_build_of_iree = (path / "tools/iree-compile").is_file()
        return Spec(text, directory=path / "tools" if is_build_of_iree else path)
    if path.suffix == ".whl":
        return Spec(text, wheels=(_wheel(text),))
    if os.access(path, os.X_OK):
        return Spec(text, python=path)
    raise UserError(f'{text} is not a wheel or a program; for a file of pins, give "$(cat FILE)"')


def _words(text: str) -> Iterator[str]:
    """Takes the text of a requirements file too: comments, continued lines, markers, spaces."""
    lines = [re.sub(r"(^|\s)#.*", "", line) for line in text.removeprefix("\ufeff").splitlines()]
    for line in re.sub(r"\\[ \t]*(\n|$)", " ", "\n".join(lines)).splitlines():
        line = _HASH.sub("", line).strip()
        if re.match(r"""[^'"]*;""", line):
            yield line
            continue
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise UserError(f"cannot split it into words: {error}") from None
        joined: list[str] = []
        for word in words:
            if joined and (word.startswith(_CONTINUES) or joined[-1].endswith(_UNFINISHED)):
                joined[-1] += word
            else:
                joined.append(word)
        yield from joined


def _wheel(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not path.is_file():
        raise UserError(f"there is no file {text}")
    try:
        parse_wheel_filename(path.name)
    except InvalidWheelFilename as error:
        raise UserError(str(error)) from None
    return path


def _requirement(word: str) -> Requirement:
    try:
        requirement = Requirement(word)
    except InvalidRequirement:
        raise UserError(f"{word} is not an existing path or a requirement; {_FORMS}") from None
    if not requirement.specifier and not requirement.url:
        # A mistyped directory must not be fetched from the index and run.
        try:
            importlib.metadata.distribution(requirement.name)
        except importlib.metadata.PackageNotFoundError:
            raise UserError(
                f"{word} is not an existing path or an installed package; "
                f"for a package, give a version, as in {word}==1.0"
            ) from None
    return requirement
