"""gate.yml on pull requests, with the real torch-mlir on the smoke tier."""

from e2e.results.file import read_run
from tests import builds
from tests.workflows.actions import git
from tests.workflows.index import PYPI, installed

SMALLER = {
    "shard: [1, 2, 3, 4]": "shard: [1, 2]",
    "--accept-expected": "--accept-expected --tier smoke --backend refbackend",
    " -n auto": "",
    "pytest tests/torch_internals": "pytest tests/torch_internals/test_private_apis.py",
}
BUG = {"torch_mlir/extras/fx_importer.py": builds.SWAP_BUG.format(old="add", new="sub")}


def pull_request(service, branch, file, old, new):
    """Its run, on the merge of the change into main."""
    git(service.remote, "switch", "--create", f"{branch}-head", "main")
    service.change(file, {old: new})
    git(service.remote, "switch", "--create", branch, "main")
    git(service.remote, "merge", "--no-ff", "--message=Merge", f"{branch}-head")
    return service.start("gate.yml", branch)


def test_a_safe_bump_a_lost_shard_and_a_regression(github):
    service = github("gate.yml", SMALLER)
    service.index.release(PYPI, "torch-mlir", changes={})
    service.index.release(PYPI, "torch-mlir", "30000101", {"torch_mlir/fx.py": "# Harmless.\n"})
    service.index.release(PYPI, "torch-mlir", "30000201", BUG)

    def bump(version):
        return pull_request(service, version, "constraints.txt", installed("torch-mlir"), version)

    safe = bump("30000101").run(lost=["shard 2"])
    assert safe.failed == ["shard 2", "gate"], safe.log
    assert not safe.run().failed, safe.log
    assert f"torch-{installed('torch')}+cpu" in safe.jobs["shard 1"].log
    sides = {}
    for shard in (1, 2):
        assert safe.jobs[f"shard {shard}"].summary.startswith("## SAFE")
        for role in ("base", "candidate"):
            run = read_run(safe.artifacts / f"gate-{shard}/artifacts/gate/{role}.jsonl")
            sides.setdefault(run.header.toolchain["torch-mlir"], []).extend(run.results)
    assert list(sides) == [installed("torch-mlir"), "30000101"]
    base, candidate = (sorted(result.case for result in side) for side in sides.values())
    assert base == candidate == sorted(set(base))

    blocked = bump("30000201").run(without=["shard 1"])
    assert blocked.failed == ["shard 2", "gate"]
    summary = blocked.jobs["shard 2"].summary
    assert summary.startswith("## BLOCKED"), blocked.log
    assert "PassedTwice_basic" in summary


def test_a_pull_request_that_leaves_the_pins_alone_passes_at_once(github):
    run = pull_request(github("gate.yml", SMALLER), "docs", "README.md", "suite", "Suite").run()
    results = [job.result for job in run.jobs.values()]
    assert results == ["success", "skipped", "skipped", "success"], run.log
