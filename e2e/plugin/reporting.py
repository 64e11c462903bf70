"""The side of the plugin that the user sees: the header, the results file and the summary."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from e2e.plugin import summary
from e2e.plugin.items import rerun_options
from e2e.plugin.settings import Settings
from e2e.results.file import Writer, fault_from_json, now, result_from_json
from e2e.results.records import Header

CHANNEL = "e2e_channel"


@dataclass
class Collected:
    """What a collecting process found. Only it knows: an xdist controller imports no toolchain."""

    problem: str = ""
    toolchains: dict[str, dict[str, str]] = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)
    """The tier of every case loaded."""
    selected: int = 0
    selection: str = ""
    partial: bool = False
    planned: int = 0


class Reporting:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._started = now()
        self._collected: Collected | None = None
        self._writer: Writer | None = None
        self._counts: dict[str, Counter[str]] = {ref.name: Counter() for ref in settings.backends}
        self._ended: set[tuple[str, str]] = set()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        # xdist crashes on any argument that names a file here, unless it is asked to copy files.
        if not self._config.option.rsyncdir and not self._config.getini("rsyncdirs"):
            patch = pytest.MonkeyPatch()
            patch.setattr("xdist.workermanage.make_reltoroot", lambda _, args: args, raising=False)
            self._config.add_cleanup(patch.undo)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[CHANNEL] = node.gateway.newchannel()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        self.begin(Collected(**node.workerinput[CHANNEL].receive()))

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
        if option.results and collected.selected and not option.collectonly:
            try:
                self._writer = Writer(Path(option.results), self._header(collected))
            except OSError as error:
                raise pytest.UsageError(f"cannot write {option.results}: {error}") from None
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and not (option.collectonly and option.verbose < 0):
            terminal.ensure_newline()
            for line in summary.header(self._settings, collected.toolchains):
                terminal.write_line(line)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (sent := getattr(report, "e2e_record", None)) is None:
            return
        is_result = sent["kind"] == "result"
        record = result_from_json(sent) if is_result else fault_from_json(sent)
        if (record.case, record.backend) in self._ended:
            return  # Another plugin repeats tests; a results file has one line for each.
        self._ended.add((record.case, record.backend))
        self._counts[record.backend].update(summary.columns(record))
        if self._writer:
            self._writer.add(record)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        collected = self._collected
        if self._writer and collected:
            if len(self._ended) == collected.planned:
                self._writer.end()
            self._writer.close()
        # More shards than cases leaves some shards empty, which is no mistake.
        empty = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if empty and collected and collected.selected:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        if self._collected is None:
            return
        if self._ended:
            terminalreporter.section("outcomes")
            for line in summary.table(self._counts):
                terminalreporter.write_line(line)
        for line in summary.stale(self._settings, self._collected.cases):
            terminalreporter.write_line(line, yellow=True)
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and not self._collected.selected:
            text = summary.nothing_selected(self._config.option, self._collected.cases)
            terminalreporter.write_line(f"ERROR: {text}", red=True)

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
        )
