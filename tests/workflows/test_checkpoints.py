"""A shard of nightly.yml against a Hugging Face Hub on loopback, which has one small model."""

import hashlib

import pytest

from e2e.cases.architectures._build import TEXT, build
from e2e.results.file import read_run
from tests.workflows.index import QuietHandler, serve

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "c0ffee" * 6 + "0123"
ONE_CHECKPOINT = {
    "line: [torch-release, torch-nightly]": "line: [torch-release]",
    "shard: [1, 2, 3, 4, 5, 6]": "shard: [1]",
    "--checkpoints -n auto": "--checkpoints --case Checkpoint_minilm",
    "refbackend --backend iree-llvm-cpu --backend iree-llvm-cpu-o3": "torch-export",
}


@pytest.fixture
def hub(tmp_path):
    settings = {**TEXT, "num_hidden_layers": 1, "vocab_size": 14_000}
    build("bert", settings).save_pretrained(tmp_path / "model")

    class Hub(QuietHandler):
        is_busy, tokens = False, set()

        def do_HEAD(self):
            Hub.tokens.add(self.headers["Authorization"])
            file = tmp_path / "model" / self.path.rpartition("/")[2]
            content = file.read_bytes() if file.is_file() and not Hub.is_busy else b""
            self.send_response(429 if Hub.is_busy else 200 if content else 404)
            if not Hub.is_busy:
                self.send_header("X-Repo-Commit", REVISION)
                self.send_header("ETag", hashlib.sha256(content).hexdigest())
                self.send_header("X-Error-Code", "" if content else "EntryNotFound")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    server, Hub.url = serve(Hub)
    yield Hub
    server.shutdown()


def test_a_checkpoint_comes_with_the_token_and_then_from_the_cache(github, hub):
    service = github("nightly.yml", ONE_CHECKPOINT, cases=["architectures/checkpoints.py"])
    service.secrets["HF_TOKEN"] = "made-up"
    service.index.variables["HF_ENDPOINT"] = hub.url.rstrip("/")
    for hub.is_busy in (False, True):
        night = service.start("nightly.yml").run(without=["internals *", "fuzz *", "publish"])
        assert not night.failed, night.log
        run = read_run(night.artifacts / "shard-torch-release-1/torch-release/1.jsonl")
        assert [result.outcome for result in run.results] == ["pass"], run
        assert run.results[0].used[f"checkpoint {MINILM}"] == REVISION
    assert "Bearer made-up" in hub.tokens
