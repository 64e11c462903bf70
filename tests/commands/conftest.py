import contextlib
import sys

import pytest

from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.gate.runner import Runner
from e2e.isolation.process import WorkerProcess
from e2e.toolchains.environment import Environment
from e2e.toolchains.inventory import take_inventory
from tests.as_user import install_backends, write
from tests.gate import toys

# It exports nothing, so that a case takes milliseconds.
BACKEND = """
    import toycc.front

    class Doubling:
        def toolchain(self):
            return {"toycc": toycc.front.VERSION}

        def compile(self, program):
            program.artifact("toy.ir").write_text("module {}")
            program.artifact("passes").mkdir()
            program.artifact("passes/1.ir").write_text("module {}")
            print("compiled")
            self.state = program.state
            return self

        def call(self, entry, args):
            return [2 * result for result in entry.function(*args)], args
"""
SLOW = [
    "torch._dynamo",
    "e2e.fuzz.generator",
    "e2e.inspection.worker.observing",
    "e2e.inspection.worker.survey",
    "e2e.reduce.worker.backends",
    "e2e.sketch.worker.lifting",
]
CASES = """
    from e2e import function_case

    @function_case(lambda tu: tu.rand(2))
    def Wrong(x):
        return x.exp()
"""


@pytest.fixture(scope="session")
def toy_home(tmp_path_factory):
    """Has `cases.py`, the backend `toy` in `site`, and two releases of its compiler in `wheels`."""
    home = tmp_path_factory.mktemp("toy")
    install_backends(home, BACKEND, toy="theirs:Doubling")
    toys.write(home / "site", toys.metadata("toycc", "1", toys.compiler("1")))
    for version in ("2", "3"):
        toys.wheel(home / "wheels", version)
    write(home / "cases.py", CASES)
    return home


@pytest.fixture(scope="session")
def _toy_process(toy_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(toy_home / "site")
        process = WorkerProcess(choose_backends(["toy"], Config()), 4, preloaded=SLOW)
    with contextlib.closing(process):
        yield process


@pytest.fixture
def toy(toy_home, _toy_process, tmp_path, monkeypatch):
    """Lets commands run in this process, on one fork server, so that torch is imported once."""
    from e2e.cli import main

    class Ended(int):
        def wait(self, _):
            return int(self)

    def started(environment, module, arguments, log, errors, really=Environment.started):
        if module != "e2e":
            return really(environment, module, arguments, log, errors)
        errors.touch()
        return contextlib.nullcontext(Ended(main(arguments)))

    def probe_once(environments, backends):
        if (key := repr(environments)) not in probed:
            probed[key] = take_inventory(environments, backends)
        return probed[key]

    probed = {}
    for module in ("gate", "bisect"):
        monkeypatch.setattr(f"e2e.gate.{module}.take_inventory", probe_once)
    monkeypatch.syspath_prepend(toy_home / "site")
    monkeypatch.setenv("PYTHONPATH", str(toy_home / "site"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_CONSTRAINT", raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(_toy_process, "close", _toy_process.discard)
    monkeypatch.setattr("e2e.isolation.supervisor.WorkerProcess", lambda *_, **__: _toy_process)
    monkeypatch.setattr(Environment, "started", started)
    monkeypatch.setattr(Runner, "_check_toolchain", lambda *_: None)
    for command in ("reduce", "fuzz"):
        monkeypatch.setattr(f"e2e.commands.{command}.others_to_ask", lambda _: [])
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return lambda line: main([word.format(home=toy_home) for word in line.split()])
