"""What the gate asks of `e2e run`, and makes of its end. A script stands in for the interpreter."""

import argparse
import json
import sys
from pathlib import Path

import pytest

from e2e.errors import UserError
from e2e.gate.runner import Runner
from e2e.gate.selection import Selection, add_selection
from e2e.toolchains.environment import Environment
from e2e.toolchains.inventory import Inventory, Loaded
from e2e.toolchains.spec import Spec

SCRIPT = """#!{python} -S
import json, sys
options = dict(word.split("=", 1) for word in sys.argv if "=" in word)
only = open(options["--only"]).read() if "--only" in options else None
json.dump([sys.argv, only], open("asked.json", "w"))
header = dict(kind="run", format=1, started="2026-01-01", toolchain=dict(toycc={version!r}))
json.dump(header, open(options["--results"], "w"))
print("last words", file=sys.stderr)
sys.exit({status})
"""


def runner(*arguments, status=0, version="1.0"):
    python = Path("python").absolute()
    python.write_text(SCRIPT.format(python=sys.executable, status=status, version=version))
    python.chmod(0o755)
    parser = argparse.ArgumentParser()
    add_selection(parser)
    args, rest = parser.parse_known_args(arguments)
    args.rest = rest
    inventory = Inventory(Environment(Spec("", python=python)), {"toy": Loaded({"toycc": "1.0"})})
    return Runner("the base", inventory, ["toy"], Selection.from_args(args), Path("base"))


def asked():
    words, only = json.loads(Path("asked.json").read_text())
    return set(words), only


def test_a_rerun_takes_the_tests_named_and_nothing_from_the_cache():
    side = runner("--upstream", "checkout", "--shard", "1/2", "--cache-dir=here")
    always = {"--upstream=checkout", "--with-catalogue", "--cache-dir=here", "--backend=toy"}
    side.run(Path("results.jsonl"))
    words, only = asked()
    assert words >= {*always, "--shard=1/2", "--shard-by-name"}
    assert "--no-cache" not in words
    assert only is None

    side.rerun({("A", "toy")})
    words, only = asked()
    assert words >= {*always, "--no-cache"}
    assert "--shard=1/2" not in words
    assert only == "A[toy]\n"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"status": 5}, "the selection matches no case"),
        ({"status": 3}, "stopped with status 3: last words"),
        ({"version": "0.9"}, "the run loaded toycc 0.9, not 1.0"),
    ],
)
def test_a_run_that_cannot_be_trusted_is_an_error(fields, cause):
    with pytest.raises(UserError, match=cause):
        runner(**fields).run(Path("results.jsonl"))
