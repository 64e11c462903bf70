import pytest

from e2e.cli import COMMANDS, main


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("error", "said"), [(MemoryError, "error: out of memory"), (KeyError, "harness error")]
)
def test_no_exception_exits_as_a_verdict(monkeypatch, capsys, command, error, said):
    def fail(_):
        raise error

    monkeypatch.setattr(f"e2e.commands.{command}.configure", lambda parser: None)
    monkeypatch.setattr(f"e2e.commands.{command}.run", fail)
    assert main([command]) == 2
    assert f"e2e {command}: {said}" in capsys.readouterr().err
