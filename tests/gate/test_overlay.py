import os
import shutil

from e2e.cache import hashing
from e2e.cache.fingerprint import fingerprint
from e2e.libraries import is_library
from e2e.toolchains import pip
from e2e.toolchains.overlay import overlay_for
from e2e.toolchains.spec import parse_spec
from tests.gate import toys


def test_an_overlay_holds_what_is_lacking_and_is_kept_while_intact(tmp_path, monkeypatch):
    toys.wheel(tmp_path, "2.0", requires=["toylib", "pytest"])
    toys.wheel(tmp_path, "1.0", name="toylib")
    spec = parse_spec(f"toycc==2.0 -f {tmp_path}")
    overlay = overlay_for(spec)
    held = {path.name for path in overlay.glob("*.dist-info")}
    assert held == {"toycc-2.0.dist-info", "toylib-1.0.dist-info"}
    assert is_library(str(overlay / "toylib.py"))  # As it is on the side that has it installed.

    with monkeypatch.context() as patch:
        patch.delattr(pip, "_pip")
        assert overlay_for(spec) == overlay

    (overlay / "toycc/back.py").unlink()
    assert (overlay_for(spec) / "toycc/back.py").exists()


def test_a_wheel_rebuilt_under_one_name_gets_a_new_overlay(tmp_path):
    for code in ("BUILD = 1", "BUILD = 2"):
        overlay = overlay_for(parse_spec(str(toys.wheel(tmp_path, "1.0", code))))
        assert (overlay / "toycc/back.py").read_text() == code


def test_a_fingerprint_follows_content_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "_SETTLED_NS", 0)  # So that the hashes are remembered.
    package = toys.write(tmp_path / "a", toys.compiler("1.0")) / "toycc"
    first = fingerprint([package])
    copy = shutil.copytree(package, tmp_path / "b/toycc")
    toys.write(copy, {"__pycache__/front.pyc": ""})
    assert fingerprint([copy]) == first

    front = package / "front.py"
    before = front.stat()
    while front.stat().st_ctime_ns == before.st_ctime_ns:  # The clock of files is coarse.
        toys.write(tmp_path / "a", toys.compiler("1.1"))
        os.utime(front, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint([package]) != first
