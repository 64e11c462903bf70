"""Folders of cases whose modules have the same names."""

from tests.as_user import e2e, results_in, write

MODEL = """
    import torch
    from e2e import function_case
    import helper
    from tools.names import NAME

    assert (helper.NAME, NAME) == ("{name}", "{name}")

    @function_case(lambda tu: tu.rand(3))
    def Early_{name}(x):
        return x * (helper.FACTOR if torch.compiler.is_exporting() else 2)

    @function_case(lambda tu: tu.rand(3))
    def Late_{name}(x):
        import helper, late
        assert (helper.NAME, late.NAME) == ("{name}", "{name}")
        return x + 1
"""


def test_each_case_gets_the_modules_of_its_own_folder(tmp_path):
    def helper(folder, name, factor):
        write(tmp_path / folder / "helper.py", f"NAME, FACTOR = {name!r}, {factor}")

    def outcomes():
        options = ["--backend=torch-export", "--cache-dir=cache", "--results=r.jsonl"]
        status, printed = e2e(tmp_path, "run", "a/model.py", "b", "model.py", *options)
        assert status == 1, printed
        return {r.case: (r.outcome, *r.cached) for r in results_in(tmp_path / "r.jsonl").values()}

    for folder, name, factor in (("a", "a", 2), ("b", "b", 2), (".", "here", 5)):
        write(tmp_path / folder / "model.py", MODEL.format(name=name))
        helper(folder, name, factor)
        for file in ("late.py", "tools/names.py"):
            write(tmp_path / folder / file, f"NAME = {name!r}")
    passing = dict.fromkeys(["Early_a", "Late_a", "Early_b", "Late_b", "Late_here"], ("pass",))
    assert outcomes() == passing | {"Early_here": ("mismatch",)}

    # The cache tells the helpers apart too.
    helper("b", "b", 7)
    found = outcomes()
    assert (found["Early_a"], found["Early_b"]) == (("pass", "export"), ("mismatch",))
