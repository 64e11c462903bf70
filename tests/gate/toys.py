"""A toy toolchain: real wheels, a real namespace package and a real backend, but no compiler."""

import zipfile

from e2e.results.records import Header, Outcome, Result, Run, Stage, Verdict

BACKEND = """
import toycc.back
import toycc.front


class Toy:
    def toolchain(self):
        return {"toycc": toycc.front.VERSION}

    def compile(self, program):
        raise NotImplementedError
"""


def metadata(name, version, files, requires=(), entry_points=""):
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": entry_points,
    }
    return {**files, f"{info}/RECORD": "".join(f"{f},,\n" for f in [*files, f"{info}/RECORD"])}


def compiler(version, back=""):
    return {"toycc/front.py": f"VERSION = {version!r}\n", "toycc/back.py": back}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def wheel(folder, version, back="", *, name="toycc", requires=(), tag="py3-none-any"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-{tag}.whl"
    code = compiler(version, back) if name == "toycc" else {f"{name}.py": back}
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in metadata(name, version, code, requires).items():
            archive.writestr(member, text)
    return path


def ending(outcome="pass", case="A", **fields):
    """As a run with no expectations records it."""
    if outcome == "pass":
        return Result(case, "toy", Outcome.PASS, **fields)
    fields = {"verdict": Verdict.UNEXPECTED, **fields}
    return Result(case, "toy", Outcome(outcome), Stage.RUN, f"some {outcome}", **fields)


def run_of(*results, **fields):
    return Run(Header("2026-01-01T00:00:00+00:00", {}), results, **fields)
