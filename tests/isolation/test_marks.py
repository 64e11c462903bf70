"""Each of pytest's marks on a case is honoured or refused."""

import pytest

from e2e.errors import UserError
from e2e.isolation.marks import marked_tags, reason_to_skip

mark = pytest.mark


def marked(*marks, **names):
    exec("def case(): ...", names)
    for each in marks:
        each(names["case"])
    return names["case"]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (marked(mark.skipif("sys.platform == 'no such'")), None),
        (marked(mark.skipif("os.sep and platform.system()")), "os.sep and platform.system()"),
        (marked(mark.skipif(condition="OLD", reason="old"), OLD=True), "old"),
        (marked(mark.skipif("OLD", reason="old"), OLD=False), None),
        (marked(mark.skipif(False, True, reason="either")), "either"),
        (marked(mark.skipif(reason="always")), "always"),
        (marked(pytestmark=mark.skip("the file")), "the file"),
        (marked(pytestmark=[mark.skipif(False, reason="no")]), None),
    ],
)
def test_a_case_is_skipped_when_pytest_would_skip_a_test(function, reason):
    assert reason_to_skip("A", function) == reason


@pytest.mark.filterwarnings("ignore::pytest.PytestUnknownMarkWarning")
def test_a_plain_mark_is_a_tag():
    function = marked(mark.slow, mark.skipif(False, reason="no"), pytestmark=mark.big)
    assert marked_tags("A", function) == ["slow", "big"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (mark.xfail, "mark `xfail`; record the failure"),
        (mark.parametrize("x", [1]), "use the option `params`"),
        (mark.usefixtures("tmp_path"), "mark `usefixtures`"),
        (mark.skipif("config.option.x"), "cannot evaluate .*NameError"),
        (mark.skipif(conditon=False), "skipif has no argument `conditon`"),
    ],
)
def test_a_mark_that_cannot_be_met_is_refused(given, message):
    with pytest.raises(UserError, match=f"A: .*{message}"):
        marked_tags("A", marked(given))
