"""The fewest flags that show a failure."""

from hypothesis import given
from hypothesis import strategies as st

from e2e.backend import flags
from e2e.backend.discovery import BackendRef
from tests.as_user import e2e, write
from tests.reduce.trials import write_case

FLAGS = ("-a", "-b", "-c", "-d", "-e")


@given(st.lists(st.sets(st.sampled_from([*FLAGS, "driver = threads"])), min_size=1, max_size=3))
def test_no_smaller_set_shows_it(ways):
    settings = ("target", "gpu"), ("driver", "threads")

    def fails_on(backend):
        assert dict(backend.settings)["target"] == "gpu"
        return any(way <= set(flags.choices(backend)) for way in ways)

    found = flags.fewest(BackendRef("v", "", "b", FLAGS, settings=settings), fails_on)
    assert fails_on(found)
    assert len(flags.choices(found)) == min(map(len, ways))


def test_the_script_and_the_commands_carry_only_the_guilty_flag(tmp_path):
    """The flag is meant to change answers, so no release of IREE will mend this."""
    guilty = "--iree-input-demote-i64-to-i32"
    given = ["--iree-opt-level=O1", guilty, "--iree-opt-strip-assertions"]
    variant = f'base = "iree-llvm-cpu"\ndriver = "local-task"\nflags = {given}'
    write(tmp_path / "pyproject.toml", f"[tool.e2e.backends.mine]\n{variant}")
    source = """
        @function_case(lambda tu: torch.tensor([3]))
        def Double(n):
            return n + n
    """
    file = write_case(tmp_path, "Double", source).file
    status, printed = e2e(tmp_path, "reduce", "Double", file, "--backend=mine", "-o", "out")
    assert status == 0, printed
    assert f"flags needed: {guilty}\n" in printed
    assert f"at fault: IREE with `{guilty}`" in printed
    script, report = ((tmp_path / "out" / name).read_text() for name in ("repro.py", "report.md"))
    assert guilty in script
    assert guilty in (tmp_path / "out/run.sh").read_text()
    for innocent in ("opt-level", "strip-assertions", "local-task"):
        assert innocent not in script + report
