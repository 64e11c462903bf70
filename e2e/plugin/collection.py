"""The side of the plugin that collects and runs: each xdist worker, or pytest itself without."""

import functools
import hashlib
import itertools
import sys
import zlib
from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pytest

from e2e.errors import HarnessError, UserError
from e2e.isolation import memory
from e2e.isolation.listing import CATALOGUE, CHECKPOINT, CaseInfo, resolved, without_cases
from e2e.isolation.supervisor import Supervisor
from e2e.plugin import summary
from e2e.plugin.batches import form_batches
from e2e.plugin.beside_tests import is_test_file, ordinary_tests
from e2e.plugin.items import CaseFile, CaseItem, Context, short_path
from e2e.plugin.notices import CHANNEL
from e2e.plugin.reporting import Collected, Reporting
from e2e.plugin.settings import Settings, check_names, check_readers
from e2e.recording.judging import BundleJudge
from e2e.results.lines import to_line
from e2e.text import listed

_USUAL_SECONDS = 120


class Collection:
    def __init__(
        self, config: pytest.Config, settings: Settings, reporting: Reporting | None
    ) -> None:
        self._config = config
        self._settings = settings
        self._reporting = reporting
        self._context: Context | None = None
        self._skipped: dict[Path, str] = {}
        self._files: dict[Path, list[CaseInfo]] = {}
        self._collected = Collected()
        # pytest would leave out folders with names such as `build`, and refuse a path with `[`.
        self._takes_over = config.option.e2e_run or config.option.upstream is not None

    # Not first: xdist's controller ends this hook before it gets here, and so starts no server.
    def pytest_collection(self, session: pytest.Session) -> None:
        config, settings = self._config, self._settings
        workers = getattr(config, "workerinput", {}).get("workercount", 1)
        available = memory.available_gb()
        limit = memory.limit_gb(settings.project.memory_limit_gb, workers, available)
        self._collected.memory = summary.memory(limit, workers, available)
        bundle = config.option.judge
        supervisor = (functools.partial(BundleJudge, bundle) if bundle else Supervisor)(
            settings.backends,
            limit,
            config.option.static_shapes,
            store=settings.store,
            files=settings.files,
        )
        config.add_cleanup(supervisor.close)
        if self._takes_over:
            config.args = []
        try:
            described = {ref.name: supervisor.describe(ref) for ref in settings.backends}
            check_readers(config.option, settings.files, described)
            wanted = replace(settings.wanted, onnx=any(d.reads_onnx for d in described.values()))
            cases = supervisor.list_cases(settings.files, self._skipped.__setitem__, wanted)
            if not self._skipped:  # Or the case may be in a file that is skipped.
                check_names(config.option, settings, cases)
        except (UserError, HarnessError, OSError) as error:
            self._collected.problem = str(error)
            return
        self._context = Context(settings, supervisor, described, config.option)
        self._collected.toolchains = {name: each.toolchain for name, each in described.items()}
        self._collected.setups = {name: each.setup for name, each in described.items()}
        self._collected.cases = {case.name: case.tier for case in cases}
        self._collected.skipped = {short_path(file): why for file, why in self._skipped.items()}
        self._collected.warnings = list(
            ()
            if config.option.operator
            else without_cases(settings.named, cases, self._skipped, config.option.tier)
        )
        if self._takes_over and (others := ordinary_tests(settings.files, config)):
            self._collected.warnings.append(
                f"warning: the ordinary tests in {listed([*map(short_path, others)], 3)} were not "
                'run; `pytest` runs both kinds, with pytest_plugins = ["e2e.plugin"] in conftest.py'
            )
        for case in cases:
            if self._context.backends_of(case) and (not case.downloads or self._asks_for(case)):
                self._files.setdefault(case.file, []).append(case)
        for tag in {tag for case in cases for tag in case.tags}:
            config.addinivalue_line("markers", f"{tag}: a tag of cases")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, pytest.Session) and self._takes_over:
            report.result += [self._node(collector, f) for f in (*self._files, *self._skipped)]
        elif isinstance(collector, CaseFile) and report.skipped:
            report.longrepr = (str(collector.path), 1, report.longrepr[2])  # Not our line.
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        others = yield
        if resolved(file_path) not in self._settings.files:
            return others
        own: list[pytest.Collector] = (
            [self._node(parent.session, file_path)] if self._context else []
        )
        return [*others, *own] if is_test_file(file_path, self._config) else own

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> list[pytest.Item] | None:
        """A case may have the name of a test."""
        registry = sys.modules.get("e2e.authoring.registry")
        is_case = registry and any(case.definition is obj for case in registry.CASES.values())
        return [] if is_case else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        for tag in item.info.tags if isinstance(item, CaseItem) else ():
            item.add_marker(tag)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        items.sort(key=_slowness, reverse=True)  # Before other plugins, which may reorder.
        yield
        option = self._config.option
        self._keep(items, {item for item in items if self._is_named(item)})
        if option.only is not None:
            wanted = set(option.only)
            self._keep(items, {item for item in items if item.name in wanted})
        cases = [item for item in items if isinstance(item, CaseItem)]
        names = "\n".join(sorted(item.name for item in cases))
        context, chosen = self._context, itertools.chain(*self._files.values())
        in_tier = sum(len(context.backends_of(case)) for case in chosen) if context else 0
        self._collected.selected = len(cases)
        self._collected.selection = hashlib.sha256(names.encode()).hexdigest()[:16]
        self._collected.partial = self._settings.narrowed or len(cases) < in_tier
        if option.shard:
            ordinary = set(items).difference(cases) if option.shard[0] == 1 else set()
            split = _shard_by_name if option.shard_by_name else _shard
            self._keep(items, {*split(cases, *option.shard), *ordinary})
        self._collected.planned = sum(isinstance(item, CaseItem) for item in items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not (self._config.option.no_pack or self._config.option.keep_ir):
            workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
            self._collected.batches = form_batches(session.items, workers)
        if self._reporting is None:
            self._config.workerinput[CHANNEL].send(asdict(self._collected))  # type: ignore[attr-defined]
        else:
            self._reporting.begin(self._collected)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "setup" and isinstance(item, CaseItem) and item.record:
            # xdist sends a report's attributes along, from other machines too.
            report.e2e_record = to_line(item.record)
            if report.skipped:
                report.longrepr = (str(item.path), item.info.line, report.longrepr[2])
        return report

    def _asks_for(self, checkpoint: CaseInfo) -> bool:
        option = self._config.option
        named = [*option.e2e_cases, *(test for _, test in self._settings.single)]
        return (
            option.checkpoints
            or CHECKPOINT in f"{option.markexpr} {option.keyword}".lower()
            or checkpoint.file in self._settings.named
            or checkpoint.name in {name.partition("[")[0] for name in named}
        )

    def _is_named(self, item: pytest.Item) -> bool:
        if not isinstance(item, CaseItem):
            return True
        cases = self._config.option.e2e_cases
        tests = [test for file, test in self._settings.single if file == item.info.file]
        return (not cases or item.info.name in cases) and (
            not tests or item.info.name in tests or item.name in tests
        )

    def _node(self, session: pytest.Session, path: Path) -> CaseFile:
        # Under the session, so that `-k` does not match the names of the folders above it, and
        # with an ID that is the same wherever the package is installed.
        file = resolved(path)
        return CaseFile.from_parent(
            session,
            path=path,
            nodeid=self._node_id(file),
            cases=self._files.get(file, []),
            skipped=self._skipped.get(file),
            context=self._context,
        )

    def _keep(self, items: list[pytest.Item], kept: set[Any]) -> None:
        self._config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]

    def _node_id(self, file: Path) -> str:
        for root in (CATALOGUE.parents[1] if CATALOGUE in file.parents else None, self._root()):
            if root and file.is_relative_to(root):
                return file.relative_to(root).as_posix()
        return file.as_posix()

    def _root(self) -> Path:
        return self._config.rootpath.resolve()


def _slowness(item: pytest.Item) -> tuple[float, bool]:
    """Long cases go first, so that no worker is left alone with one at the end."""
    if not isinstance(item, CaseItem):
        return 0, False
    return max(item.info.timeout_seconds, _USUAL_SECONDS), item.info.area == "training"


def _shard(items: Sequence[CaseItem], index: int, count: int) -> set[CaseItem]:
    """Cases are dealt out like cards, area by area, so that each shard gets its share of each."""
    cards = {item: (item.info.area, item.info.program or item.info.name) for item in items}
    hand = set(sorted(set(cards.values()))[index - 1 :: count])
    return {item for item in items if cards[item] in hand}


def _shard_by_name(items: Sequence[CaseItem], index: int, count: int) -> set[CaseItem]:
    """Less even, but a case stays in its shard under a toolchain that has other cases."""
    names = {item: item.info.program or item.info.name for item in items}
    return {item for item in items if zlib.crc32(names[item].encode()) % count == index - 1}
