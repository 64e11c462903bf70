from tests.commands.test_users_files import RUN


def test_a_cause_with_options_holds_only_in_a_run_with_them(toy):
    assert toy(f"{RUN} --static-shapes --results=run.jsonl") == 1
    assert toy("update run.jsonl") == 0
    assert (toy(f"{RUN} --static-shapes"), toy(RUN)) == (0, 1)
