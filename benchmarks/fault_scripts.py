"""Does `run.sh` show each recorded wrong answer, with the compiler's own tools?

    python -m benchmarks.fault_scripts [--backend NAME]... [-o DIR] [FAULT...]

One case of each record is written out as by `e2e script`. If the record has a first bad release,
the script is also run on the release before that, where it must exit with 0.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.recorded import own_causes, tests_of
from e2e.results.records import Outcome
from e2e.toolchains.environment import prepare
from e2e.toolchains.releases import releases_between
from e2e.toolchains.spec import parse_spec

BACKENDS = ["iree-llvm-cpu", "iree-llvm-cpu-o3"]
LEAST_SHARE = 0.9


def status_before(first_bad: str, folder: Path) -> tuple[str, int]:
    package, version = first_bad.split()
    earlier = releases_between(package, "3.0.0", version, None, [])[:-1]
    release = next(each for each in reversed(earlier) if not each.version.is_prerelease)
    variables = prepare(parse_spec(release.spec)).variables()
    ran = subprocess.run(["sh", folder / "run.sh"], env=variables, capture_output=True)
    return f"{package} {release.version}", ran.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--backend", action="append", help=f"default: {' and '.join(BACKENDS)}")
    parser.add_argument("-o", dest="output", type=Path, help="keep the files in this new folder")
    args = parser.parse_args()
    shown, mended = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for backend in args.backend or BACKENDS:
            causes = {
                name: wrong
                for name, own in own_causes(backend).items()
                if (wrong := [known for known in own if known.outcomes == [Outcome.MISMATCH]])
                and name in (args.faults or [name])
            }
            for name, test in tests_of(backend, causes, args.output or Path(scratch)):
                ran = test.try_shell(test.commands())
                shown.append(test.result.outcome is Outcome.MISMATCH and ran.shows(test.result))
                row = f"{name} | {backend} | {'shown' if shown[-1] else 'NOT shown'}"
                if first_bad := causes[name][0].fault.first_bad_release:
                    release, status = status_before(first_bad, test.folder)
                    mended.append(status == 0)
                    row += f" | exits with {status} on {release}"
                print(row, flush=True)
    print(f"{sum(shown)} of {len(shown)} are shown by their run.sh")
    print(f"{sum(mended)} of {len(mended)} exit with 0 on the release before their first bad one")
    return int(sum(shown) < LEAST_SHARE * max(len(shown), 1) or not all(mended))


if __name__ == "__main__":
    raise SystemExit(main())
