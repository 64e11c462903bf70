"""A run's options, checked before anything slow starts."""

import fnmatch
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from e2e.backend.description import Description
from e2e.backend.discovery import DEFAULT_BACKENDS, ONNX_BACKENDS, BackendRef, choose_backends
from e2e.backend.expectation_paths import read_expectations
from e2e.cache.store import Store
from e2e.config import Config, load_config
from e2e.errors import UserError
from e2e.isolation import upstream
from e2e.isolation.listing import (
    CATALOGUE,
    ONNX_PREFIXES,
    CaseInfo,
    Wanted,
    case_files,
    case_named,
    is_model,
    is_onnx,
    resolved,
)
from e2e.libraries import is_installed
from e2e.plugin.beside_tests import case_files_in, is_test_file
from e2e.plugin.options import add_options
from e2e.results.expectations import Expectations
from e2e.results.patterns import SWEEP


@dataclass(frozen=True)
class Settings:
    files: Sequence[Path]
    named: Sequence[Path]
    """The files and folders that the user gave."""
    single: Sequence[tuple[Path, str]]
    """Arguments of the form `FILE::CASE` or `FILE::CASE[BACKEND]`."""
    backends: Sequence[BackendRef]
    expectations: Mapping[tuple[str, bool], Expectations]
    """By backend, and by whether they are for the catalogue or for the user's own cases."""
    project: Config
    narrowed: bool
    """Whether the paths name only some of the catalogue, or single tests."""
    store: Store | None
    wanted: Wanted


def read_settings(config: pytest.Config) -> Settings | None:
    """None if the run has no case files."""
    folder = config.invocation_params.dir
    given = config.option.file_or_dir if config.option.e2e_run else config.args
    paths = [resolved(folder / argument.partition("::")[0]) for argument in given]
    if not config.option.e2e_run:
        paths = [found for path in paths for found in _cases_at(path, config)]
        if not paths and config.option.upstream is None:
            _refuse_idle_options(config.option)
            return None
    option = config.option
    option.tier = option.tier or ("full" if option.operator else "default")
    _refuse_unmet_options(option)
    named = paths if option.file_or_dir else []
    if option.upstream is not None:
        others = named or ([CATALOGUE] if option.with_catalogue else [])
        paths = [*others, *upstream.suite_files(folder / option.upstream)]
    files = case_files(paths or [CATALOGUE], option.tier)
    files = [file for file in files if file in named or not _ignored(file, option, folder)]
    if not files:
        raise UserError(f"no case files in {', '.join(given) or 'the catalogue'}")

    project = load_config(folder)
    names = dict.fromkeys(name for file in files for name in backends_for(file, option))
    backends = choose_backends([*names, *option.sweep], project)
    backends = [replace(ref, elsewhere=option.elsewhere) for ref in backends]
    chosen = Path(config.option.expectations) if config.option.expectations else None
    kinds = {file.is_relative_to(CATALOGUE) for file in files}
    expectations = {
        (backend.name, catalogue): read_expectations(backend, chosen, project, catalogue)
        for backend in backends
        for catalogue in kinds
    }
    parts = (argument.partition("::") for argument in given if "::" in argument)
    single = [(resolved(folder / file), test) for file, _, test in parts]
    if not option.e2e_run:  # pytest itself knows the tests of such a file.
        single = [(file, test) for file, test in single if not is_test_file(file, config)]
    narrowed = bool(single) or (
        True in kinds and not set(case_files([CATALOGUE], option.tier)) <= set(files)
    )
    wanted = _wanted(option, single, backends)
    # These leave families unmade, so the listing does not show what is missing.
    chosen_few = bool(option.keyword or option.e2e_cases or option.only)
    narrowed |= bool(option.operator) or (
        chosen_few and (option.tier == "full" or bool(option.sweep))
    )
    files = [file for file in files if wanted.needs(file)]
    cache = Path(option.cache_dir) if option.cache_dir else None
    idle = option.no_cache or option.collectonly
    store = None if idle else Store.open(cache, project.cache_limit_gb, option.cache_scope)
    return Settings(files, named, single, backends, expectations, project, narrowed, store, wanted)


def backends_for(file: Path, option: Namespace) -> Sequence[str]:
    chosen: Sequence[str] = option.backend or ()
    return chosen or (ONNX_BACKENDS if is_onnx(file) else DEFAULT_BACKENDS)


def _wanted(
    option: Namespace, single: Sequence[tuple[Path, str]], backends: Sequence[BackendRef]
) -> Wanted:
    tests = [*option.e2e_cases, *(option.only or ())]
    if single and len(single) == len(option.file_or_dir):
        tests += [test for _, test in single]
    everything = [""] if option.tier == "full" else [SWEEP] * bool(option.sweep)
    names = sorted({test.partition("[")[0] for test in tests}) or everything
    words = " ".join(ref.name for ref in backends)
    return Wanted(names, option.keyword, words, option.operator)


def check_names(option: Namespace, settings: Settings, cases: Sequence[CaseInfo]) -> None:
    """Each case that is asked for by its exact name must be there to run."""
    single = [(file, test) for file, test in settings.single if file in settings.files]
    for name in (*option.e2e_cases, *(test.partition("[")[0] for _, test in single)):
        case = case_named(name, cases)
        if not (case.in_tier(option.tier) or (option.sweep and name.startswith(SWEEP))):
            raise UserError(f"{name} needs --tier {case.tier}")
    for file, test in single:
        name = test.partition("[")[0]
        tests = [name, *(f"{name}[{backend.name}]" for backend in settings.backends)]
        if case_named(name, cases).file != file or test not in tests:
            raise UserError(f"{file} has no test {test} on the backends of this run")


def check_readers(
    option: Namespace, files: Sequence[Path], backends: Mapping[str, Description]
) -> None:
    """A model that is asked for by name must run on some backend."""
    generated = [name for name in option.e2e_cases if name.startswith(ONNX_PREFIXES)]
    models = [*generated, *filter(is_onnx, files)]
    if models and not any(each.reads_onnx for each in backends.values()):
        raise UserError(
            f"{models[0]} is an ONNX model, which {' and '.join(backends)} cannot read; "
            f"try --backend {ONNX_BACKENDS[0]}"
        )


def _refuse_idle_options(option: Namespace) -> None:
    parser = ArgumentParser()
    actions: list[Action] = []
    add_options(lambda *names, **how: actions.append(parser.add_argument(*names, **how)))
    for action in actions:
        if getattr(option, action.dest) != action.default:
            raise UserError(f"{action.option_strings[0]} is for cases, and this run names none")


def _refuse_unmet_options(option: Namespace) -> None:
    if option.checkpoints and option.tier != "full":
        raise UserError("--checkpoints needs --tier full")
    if getattr(option, "runxfail", False):
        raise UserError(
            "--runxfail would show known failures as passes; to see them fail, give "
            "--expectations an empty folder"
        )
    if getattr(option, "trace", False):
        raise UserError("--trace cannot step through a case, which runs in another process")


def _ignored(file: Path, option: Namespace, folder: Path) -> bool:
    """By pytest's `--ignore` and `--ignore-glob`, as we find the case files and not pytest."""
    patterns = [str(folder.resolve() / pattern) for pattern in option.ignore_glob or ()]
    return any(
        file.is_relative_to((folder / path).resolve()) for path in option.ignore or ()
    ) or any(
        fnmatch.fnmatch(str(each), pattern)
        for each in (file, *file.parents)
        for pattern in patterns
    )


def _cases_at(path: Path, config: pytest.Config) -> list[Path]:
    """Under plain pytest: the catalogue, a named file that is no test file, and what has cases."""
    is_tests = is_test_file(path, config) or path.name == "conftest.py"
    if is_model(path) or path.is_relative_to(CATALOGUE) or (path.suffix == ".py" and not is_tests):
        return [path]
    if CATALOGUE.is_relative_to(path) and not is_installed(CATALOGUE):
        return [CATALOGUE]
    return list(case_files_in(path, config))
