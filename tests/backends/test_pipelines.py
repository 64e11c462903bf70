"""Whose passes `refbackend` runs, and how a build without a version is named."""

import sys
from pathlib import Path

import pytest

from e2e import loaded_versions
from e2e.backend.discovery import choose_backends
from e2e.config import Config
from e2e.errors import UserError
from e2e.toolchains.environment import Environment
from e2e.toolchains.spec import Spec
from tests import builds


def runtime():
    return choose_backends(["refbackend"], Config())[0].load().runtime


def test_the_pinned_wheel_gets_our_copy_and_no_caution():
    assert list(runtime().setup()) == ["pipeline"]
    assert runtime().setup()["pipeline"].startswith("torch-e2e's copy")


def test_a_checkout_gives_its_passes_to_a_wheel(tmp_path, monkeypatch):
    builds.add_pipeline(tmp_path / "projects/pt1/python", "canonicalize,convert-cf-to-llvm")
    side = Environment(Spec("current", checkout=tmp_path))
    assert side.shell("e2e run") == f"TORCH_E2E_CHECKOUT={tmp_path} e2e run"
    monkeypatch.setenv("TORCH_E2E_CHECKOUT", side.variables()["TORCH_E2E_CHECKOUT"])
    assert "canonicalize,convert-cf-to-llvm" in runtime().pipeline()
    assert runtime().setup()["pipeline"].startswith("the checkout's")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "names no torch-mlir checkout"),
        ("import absent_library", "does not load .*absent_library"),
        ("class RefBackendLinalgOnTensorsBackend:\n def compile(*_): ...", "runs no pipeline"),
    ],
)
def test_a_checkout_that_cannot_be_read_is_named(tmp_path, monkeypatch, source, cause):
    if source:
        builds.add_pipeline(tmp_path / "projects/pt1/python").write_text(source)
    monkeypatch.setenv("TORCH_E2E_CHECKOUT", str(tmp_path))
    with pytest.raises(UserError, match=cause):
        runtime()


def test_builds_are_told_apart_by_commit_or_content(tmp_path, monkeypatch):
    def version(folder, code):
        Path(tmp_path, folder, "built").mkdir(parents=True)
        Path(tmp_path, folder, "built/__init__.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / folder)
        try:
            return loaded_versions({"built": "built"})["built"]
        finally:
            del sys.modules["built"]

    assert version("a", "x = 1") == version("b", "x = 1") != version("c", "x = 2")
    assert version("d", "x = 1").startswith("local+")
    assert version("e", "__version__ = '2.15.0a0+git1a2b3c4'") == "2.15.0a0+git1a2b3c4"
