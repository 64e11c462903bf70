"""The side of the plugin that the user sees: the header, the results file and the summary."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from e2e.errors import UserError
from e2e.files import naming
from e2e.plugin import summary
from e2e.plugin.items import rerun_options
from e2e.plugin.notices import CHANNEL, notify
from e2e.plugin.settings import Settings
from e2e.results.file import RESULTS, Writer, now
from e2e.results.lines import from_line
from e2e.results.records import End, Header, Outcome, Record, Result, Skip


@dataclass
class Collected:
    """What a collecting process found. Only it knows: an xdist controller imports no toolchain."""

    problem: str = ""
    toolchains: dict[str, dict[str, str]] = field(default_factory=dict)
    setups: dict[str, dict[str, str]] = field(default_factory=dict)
    memory: str = ""
    """What the header says of it."""
    cases: dict[str, str] = field(default_factory=dict)
    """The tier of every case loaded."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The files that skip themselves, each with its reason."""
    warnings: list[str] = field(default_factory=list)
    selected: int = 0
    selection: str = ""
    partial: bool = False
    planned: int = 0
    batches: list[tuple[int, int]] = field(default_factory=list)
    """Where each starts and ends among the tests."""

    @property
    def is_run(self) -> bool:
        """Whether there is something to report, if only that all the files are skipped."""
        return bool(self.selected or (self.skipped and not self.cases))


def clear_results(config: pytest.Config) -> None:
    """Before anything can go wrong, so that an earlier run is never taken for this one."""
    if not config.option.results or config.option.collectonly:
        return
    path = Path(config.option.results)
    claim = contextlib.ExitStack()
    config.add_cleanup(claim.close)
    try:
        claim.enter_context(RESULTS.claimed(path))
        RESULTS.empty(path)
    except OSError as error:
        raise UserError(str(error)) from None


class Reporting:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._started = now()
        self._collected: Collected | None = None
        self._writer: Writer | None = None
        self._unwritten = ""
        """Why the results file stops early."""
        self._counts: dict[str, Counter[str]] = {ref.name: Counter() for ref in settings.backends}
        self._ended: set[tuple[str, str]] = set()
        self._skips: list[Skip] = []
        self._qualified: list[Result] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        # xdist crashes on any argument that names a file here, unless it is asked to copy files.
        if not self._config.option.rsyncdir and not self._config.getini("rsyncdirs"):
            patch = pytest.MonkeyPatch()
            patch.setattr("xdist.workermanage.make_reltoroot", lambda _, args: args, raising=False)
            self._config.add_cleanup(patch.undo)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, log: Any) -> Any:
        from e2e.plugin.scheduling import BatchScheduling

        if self._config.option.dist != "load":
            return None
        return BatchScheduling(self._config, log, lambda: (self._collected or Collected()).batches)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[CHANNEL] = node.gateway.newchannel()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        channel = node.workerinput[CHANNEL]
        self.begin(Collected(**channel.receive()))
        channel.setcallback(functools.partial(notify, self._config))

    def begin(self, collected: Collected) -> None:
        if collected.problem:
            raise pytest.UsageError(collected.problem)
        if self._collected:
            if collected.toolchains != self._collected.toolchains:
                raise pytest.UsageError(
                    "the workers have different toolchains: "
                    f"{self._collected.toolchains} and {collected.toolchains}"
                )
            return
        self._collected = collected
        option = self._config.option
        if option.results and collected.is_run and not option.collectonly:
            try:
                self._writer = Writer(Path(option.results), self._header(collected))
            except OSError as error:
                raise pytest.UsageError(f"cannot write {option.results}: {error}") from None
        for path, reason in collected.skipped.items():
            for backend in collected.toolchains:
                self._add(Skip("", backend, reason, path))
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and not (option.collectonly and option.verbose < 0):
            terminal.ensure_newline()
            for line in summary.header(self._settings, collected.toolchains):
                terminal.write_line(line)
            for line in (*summary.devices(collected.setups), collected.memory):
                terminal.write_line(line)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (sent := getattr(report, "e2e_record", None)) is None:
            return
        record = from_line(sent)
        assert isinstance(record, Record)
        if (record.case, record.backend) in self._ended:
            return  # Another plugin repeats tests; a results file has one line for each.
        self._ended.add((record.case, record.backend))
        self._counts[record.backend].update(summary.columns(record))
        self._add(record)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        collected = self._collected
        if self._writer and collected:
            with self._writing():
                if len(self._ended) == collected.planned:
                    self._writer.end(End(now(), skipped=sum(bool(s.case) for s in self._skips)))
                self._writer.close()
        if self._unwritten:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        # More shards than cases leaves some shards empty, which is no mistake.
        empty = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if empty and collected and collected.is_run:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        if self._collected is None:
            return
        if self._ended:
            terminalreporter.section("outcomes")
            for line in summary.table(self._counts):
                terminalreporter.write_line(line)
        notes = [*summary.unjudged(self._qualified), *summary.weak(self._qualified)]
        notes += [*summary.only_packed(self._qualified), *summary.remarks(self._qualified)]
        notes += [*summary.skipped(self._skips), *self._collected.warnings]
        if not self._collected.skipped:
            notes += summary.stale(self._settings, self._collected.cases)
        for line in notes:
            terminalreporter.write_line(line, yellow=True)
        if self._unwritten:
            terminalreporter.write_line(f"ERROR: {self._unwritten}", red=True)
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and not self._collected.is_run:
            text = summary.nothing_selected(self._config.option, self._collected.cases)
            terminalreporter.write_line(f"ERROR: {text}", red=True)

    def _add(self, record: Record) -> None:
        if isinstance(record, Skip):
            self._skips.append(record)
        elif isinstance(record, Result) and record.outcome is Outcome.PASS:
            qualified = record.unjudged or record.remarks or summary.is_weak(record)
            qualified = qualified or summary.failed_packed(record)
            self._qualified += [record] if qualified else []
        if self._writer:
            with self._writing():
                self._writer.add(record)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """If the disk fills up, the run goes on, so that its verdicts are still shown."""
        try:
            with naming(Path(self._config.option.results)):
                yield
        except OSError as error:
            writer, self._writer, self._unwritten = self._writer, None, str(error)
            if writer:
                with contextlib.suppress(OSError):
                    writer.close()

    def _header(self, collected: Collected) -> Header:
        option = self._config.option
        return Header(
            started=self._started,
            toolchain=summary.merged(collected.toolchains),
            backends={name: list(tools) for name, tools in collected.toolchains.items()},
            tier=option.tier,
            options=rerun_options(self._config),
            expectations=option.expectations,
            partial=collected.partial,
            shard=option.shard,
            selection=collected.selection,
            planned=collected.planned,
            setups=collected.setups,
        )
