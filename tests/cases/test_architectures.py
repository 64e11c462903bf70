"""The cases that need the extra `models`. The full tier runs them on the compilers."""

import sys

import pytest

from tests.as_user import e2e, results_in
from tests.in_process import catalogue, run_here


def test_there_are_forty_architectures_and_six_checkpoints():
    infos = [info for _, info in catalogue().values() if info.area == "architectures"]
    built = [catalogue()[info.name][0].factory for info in infos if not info.downloads]
    kinds = {getattr(factory, "keywords", {}).get("kind") for factory in built} - {None}
    assert len(kinds) >= 40
    assert sum(info.downloads for info in infos) >= 6
    assert {info.tier for info in infos} == {"full"}


def test_without_the_extra_a_case_skips_and_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(pytest.skip.Exception, match=r"pip install 'torch-e2e\[models\]'"):
        run_here(catalogue()["Encoder_bert"][0], tmp_path)


def test_checkpoints_run_only_if_asked_for_and_skip_without_the_network(tmp_path):
    area = catalogue()["Encoder_bert"][1].file.parent
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    run = ["run", area, "--tier=full", "--backend=torch-export", "--no-cache"]
    chosen = ["-k", "Decoder_gpt2 or minilm"]

    _, listed = e2e(tmp_path, *run, *chosen, "--collect-only", "-q", **offline)
    assert ("Decoder_gpt2" in listed, "Checkpoint_minilm" in listed) == (True, False)

    status, printed = e2e(tmp_path, *run, *chosen, "--checkpoints", "--results=r.jsonl", **offline)
    assert status == 0, printed
    assert "cannot download sentence-transformers/all-MiniLM-L6-v2" in printed
    (decoder,) = results_in(tmp_path / "r.jsonl").values()
    assert (decoder.case, decoder.outcome, decoder.entries) == ("Decoder_gpt2", "pass", 2)
