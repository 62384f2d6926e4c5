import pytest

from fixmine.cache import Cache
from fixmine.validation.gates.content import check_content, has_content
from support.tasks import make_task


def reasons(tmp_path, statement):
    task = make_task(Cache(str(tmp_path)), 1, problem_statement=statement)
    return [(finding.reason, finding.grave) for finding in check_content(task).findings]


@pytest.mark.parametrize(
    "statement",
    [
        *("", "fix", "WIP", "Fix bug", "update core.py", "address review comments", "fix tests", "PAY-1234"),
        *("PAY-12: fix the bug", "bugfix/empty-input-crash", "fix-empty-input", "fix(parser): minor fixes"),
        *(
            "Merge branch 'empty-input' into main",
            "wip\n\nfix again\n\nmake tests pass",
            "修复bug",
            "バグ修正",
        ),
    ],
)
def test_a_statement_that_fits_any_change_is_refused(tmp_path, statement):
    assert reasons(tmp_path, statement) == [("underspecified", True)]


@pytest.mark.parametrize(
    "statement",
    [
        *(
            "Fix crash on empty input",
            "total() skips the first price",
            "Fix memory leak",
            "total([]) should be 0",
        ),
        *(
            "PAY-12: refunds round down",
            "修复空输入时崩溃",
            "空の入力で落ちる",
            "Падает округление",
            "Rundung ist falsch",
        ),
    ],
)
def test_a_short_but_specific_one_passes(tmp_path, statement):
    assert reasons(tmp_path, statement) == []


def test_a_quoted_sign_is_an_example_and_a_quoted_name_is_not():
    assert has_content("feat(joinURL): handle segments with `../`")
    assert not has_content("feat: `joinRelativeURL`")
