"""platforms.yml, as its runner for this kind of machine runs it."""

from e2e.results.file import read_run


def test_the_smoke_tier_passes_on_an_install_without_extras(github):
    only_this = {"[ubuntu-latest, ubuntu-24.04-arm, macos-latest]": "[this]"}
    run = github("platforms.yml", only_this).start("platforms.yml").run()
    assert not run.failed, run.log
    results = read_run(run.artifacts / "smoke-this/smoke.jsonl").results
    assert "iree-llvm-cpu-o3" in {result.backend for result in results if result.outcome == "pass"}
