"""nightly.yml, night after night, with the real compilers on the smoke tier."""

import shutil
from datetime import UTC, datetime, timedelta

from e2e.results.file import read_run
from tests import builds
from tests.dashboard.runs import badge
from tests.workflows.actions import git
from tests.workflows.index import IREE_DAILIES, PYPI, TORCH_MLIR_DAILIES, TORCH_NIGHTLY, installed

SMALLER = {
    "--tier full --checkpoints": "--tier smoke",
    "shard: [1, 2, 3, 4, 5, 6]": "shard: [1, 2]",
    "TOTAL: 6": "TOTAL: 2",
    " --backend iree-llvm-cpu-o3": "",
    "[refbackend, iree-llvm-cpu, iree-llvm-cpu-o3]": "[refbackend]",
    "--minutes 30 -n auto": "--programs 2",
    " -n auto --no-cache": "",
    "pytest tests/torch_internals": "pytest tests/torch_internals/test_private_apis.py",
}
ONE_LINE = {
    "line: [torch-release, torch-nightly]": "line: [torch-release]",
    "judge torch-nightly ": "# ",
    "shard: [1, 2]": "shard: [1]",
    "TOTAL: 2": "TOTAL: 1",
}
IREE = ("iree-base-compiler", "iree-base-runtime")
BUG = {"torch_mlir/extras/fx_importer.py": builds.SWAP_BUG.format(old="add", new="sub")}


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y%m%d}"


def test_a_lost_shard_a_good_night_a_regression_and_a_dead_page(github):
    service = github("nightly.yml", SMALLER)
    index, badges = service.index, service.pages / "badges"
    first, second = (f"{days_ago(days)}.dev0" for days in (2, 1))
    index.release(TORCH_MLIR_DAILIES, "torch-mlir", first)
    for name in IREE:
        index.release(IREE_DAILIES, name, f"99.0.0rc{days_ago(1)}")
    index.release(TORCH_NIGHTLY, "torch", f"99.0.0.dev{days_ago(1)}+cpu")

    night = service.start("nightly.yml")
    night.run(lost=["shard torch-release 2"], without=["internals torch-release"])
    assert night.failed == ["shard torch-release 2", "publish"], night.log
    released, nightly = night.jobs["publish"].summary.split("# torch-nightly")
    assert "cut short" in released
    assert "## No regression" in nightly
    assert "cut short" in badge(badges / "refbackend.svg")[0]
    assert "programs" in night.jobs["fuzz refbackend"].summary
    pins = (night.artifacts / "pins-torch-release/newest.txt").read_text().split()
    assert f"torch=={installed('torch')}+cpu" in pins

    # A release in the middle of the night does not reach the shard that runs again.
    index.release(TORCH_MLIR_DAILIES, "torch-mlir", second, BUG)
    assert not night.run(without=["internals *"]).failed, night.log
    assert night.jobs["publish"].summary.count("## No regression") == 2
    assert (service.pages / "torch-nightly/index.html").is_file()
    header = read_run(night.artifacts / "shard-torch-release-2/torch-release/2.jsonl").header
    assert (header.tier, header.toolchain["torch-mlir"]) == ("smoke", first)

    service.change(".github/workflows/nightly.yml", ONE_LINE)
    night = service.start("nightly.yml").run(without=["internals *", "fuzz *"])
    assert night.failed == ["publish"], night.log
    summary = night.jobs["publish"].summary
    assert f"`torch-mlir`: `{first}` to `{second}`" in summary
    assert "`PassedTwice_basic[refbackend]`: new wrong answer" in summary
    assert "[iree-llvm-cpu]" not in summary
    assert "regressed" in badge(badges / "refbackend.svg")[0]

    shutil.rmtree(index.pages / TORCH_MLIR_DAILIES)
    index.release(PYPI, "torch-mlir", days_ago(20))
    night = service.start("nightly.yml").run(without=["internals *", "fuzz *"])
    assert night.failed == ["publish"], night.log
    assert "## No verdict" in night.jobs["publish"].summary
    assert "days old; check the pages in dailies.txt" in night.jobs["publish"].summary
    assert "no recent daily build" in badge(badges / "refbackend.svg")[0]

    git(service.remote, "switch", "nightly-results")
    assert [file.name for file in sorted(service.remote.glob("*.gz"))] == [
        f"{night}.jsonl.gz" for night in (1, 2, 3)
    ]
    git(service.remote, "switch", "torch-nightly-results")
    header = read_run(service.remote / "1.jsonl.gz").header
    assert (header.toolchain["torch"][:10], "torch" in header.dailies) == ("99.0.0.dev", True)
