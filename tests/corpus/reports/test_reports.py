"""The two reports: as text, and in a real browser."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from fixmine.cache import Cache
from fixmine.corpus._reports import charts, overview, render
from fixmine.corpus.store import Store
from fixmine.evaluation._scoring.report import scores_report
from fixmine.evaluation._scoring.scoreboard import scoreboard
from fixmine.records import Demand
from support.browser import chromium
from support.results import rows_of, runs_in, task_id, write_results
from support.tasks import START, draft_of, make_task, make_tasks, row_of

PLANTED = (
    "</pre></script></style><script>window.ran = 1</script>"
    '"><img src="picture.png" onerror="window.ran = 1">{{ 7 * 7 }}' + "W" * 200
)
DEMAND = Demand("a.py::test_refund", 1, "`refund(7)` gives 4", "statement", "Halves round up.")
CUTOFF = {"by": "time", "cutoff": "2025-12-31"}


def test_the_holdout_changes_nothing_but_totals(store, cache):
    def page(days, **fields):
        held = make_tasks(cache, days, **fields)
        dropped = [row_of(make_task(cache, day + 50), "duplicate") for day in days]
        rows = [replace(row, detail=f"the same as {held[0].instance_id}") for row in dropped]
        draft = draft_of(store, cache, [*make_tasks(cache, range(3)), *held], rows, split=CUTOFF)
        assert draft.splits == {"working": 3, "holdout": 2}
        return render.report("v1", cache, replace(draft, canary=""))

    assert page([400, 401]) == page([900, 990], problem_statement="Other", tags=("a",), evidence=("b",))


def test_the_holdouts_quality_is_given_in_totals(store, cache):
    fields = {"wrong_patches_tried": 7, "wrong_patches_rejected": 6, "changed_line_coverage": 0.6}
    fields |= {"blind_attempts": 2, "blind_resolved": 2, "demands": (DEMAND,), "difficulty": "large"}
    held = make_tasks(cache, [400, 401], trust="reviewed", flags=("survivors",), **fields)
    page = render.report("v1", cache, draft_of(store, cache, [make_task(cache, 1), *held], split=CUTOFF))
    bars = re.findall(r"<bdi>([^<·]*)</bdi> <span[^>]*><span[^>]*>(\d) holdout", page)
    assert bars == [("large", "2"), ("reviewed", "2"), ("survivors", "2")]
    assert "The tests rejected 12 of 14 wrong patches" in page
    assert "Holdout tasks by the share of changed lines run. &lt;50%: 0. 50–74%: 2." in page
    assert "resolved 2 of the 2 measured holdout tasks" in page
    assert not [task for task in held if task.fix_commit[:7] in page] and "refund" not in page


def test_trust_and_flags_are_counted_and_no_demand_is_shown(store, cache):
    tasks = [
        *make_tasks(cache, range(3), demands=(DEMAND,), flags=("trivial",)),
        *make_tasks(cache, [3, 4], trust=None, flags=("untraced", "weak-grader")),
        make_task(cache, 5, flags=("no-todo",)),
    ]
    page = render.report("v1", cache, draft_of(store, cache, tasks, split=CUTOFF))
    bars = re.findall(r"<bdi>([^<·]*)</bdi> <span[^>]*><span[^>]*>(\d) working", page)
    assert bars == [
        ("small", "6"),
        *(("checked", "3"), ("none", "2"), ("checked, not traced", "1")),
        *(("trivial", "3"), ("untraced", "2"), ("weak-grader", "2"), ("no-todo", "1")),
    ]
    assert "leaves nothing to work out" in page
    assert "refund" not in page


def test_a_working_task_that_cites_a_commit_does_not_give_it_away(store, cache):
    held, backport = make_tasks(cache, [400, 401])
    cited = [held.instance_id, held.base_commit[:7].upper(), backport.fix_commit]
    task = make_task(
        cache, 1, problem_statement=f"Count to 1000000\n{' '.join(cited)}", evidence=tuple(cited)
    )
    draft = draft_of(store, cache, [task, held], [row_of(backport, "duplicate")], split=CUTOFF)
    page = render.report("v1", cache, replace(draft, warnings=(f"{held.instance_id} stays",))).lower()
    assert not [c for c in (held.fix_commit, held.base_commit, backport.fix_commit) if c[:7] in page]
    assert all(text.lower() in page for text in (task.instance_id, "1000000", draft.canary))


def test_evidence_does_not_name_a_holdouts_tests(store, cache):
    held = make_task(cache, 400, FAIL_TO_PASS=("a.py::test_x[1 (2)]", "a.py::test_y"))
    evidence = ("Dropped a.py::test_x[1 (2)] and a.py::test_y.", "Dropped a.py::test_yield.")
    draft = draft_of(store, cache, [make_task(cache, 1, evidence=evidence), held], split=CUTOFF)
    page = render.report("v1", cache, draft)
    assert "Dropped [test] and [test]." in page
    assert evidence[1] in page


def test_a_line_is_not_cut_inside_a_holdouts_test(store, cache):
    held = make_task(cache, 400, FAIL_TO_PASS=("a.py::test_refunds_round_half_even",))
    evidence = tuple(f"{'x' * length} {held.FAIL_TO_PASS[0]}, and more" for length in range(262, 284, 2))
    draft = draft_of(store, cache, [make_task(cache, 1, evidence=evidence), held], split=CUTOFF)
    assert "test_refunds" not in render.report("v1", cache, draft)


def test_a_working_task_that_follows_a_holdout_fix_does_not_show_its_base(store, cache):
    held = make_task(cache, 400)
    draft = draft_of(store, cache, [make_task(cache, 1, base_commit=held.fix_commit), held], split=CUTOFF)
    assert held.fix_commit[:7] not in render.report("v1", cache, draft) + render.card("v1", draft)


def test_the_card_and_the_report_carry_the_canary_and_are_the_same_each_time(store, cache):
    draft = draft_of(store, cache, make_tasks(cache, range(4)))
    for write in (lambda: render.card("v1", draft), lambda: render.report("v1", cache, draft)):
        assert draft.canary
        assert draft.canary in write() == write()


def test_a_large_corpus_is_cut_and_says_so(store, cache, monkeypatch):
    monkeypatch.setattr(overview, "MAX_TASKS", 3)
    monkeypatch.setattr(overview, "MAX_BARS", 1)
    busy, quiet = make_tasks(cache, range(10, 16), "busy"), make_tasks(cache, [1], "quiet")
    page = render.report("v1", cache, draft_of(store, cache, busy + quiet, split={"holdout": 0}))
    assert [task for task in busy + quiet if task.instance_id in page] == busy[-2:] + quiet
    assert "This lists 3 of 7" in page
    assert "1 more, together" in page


def test_a_corpus_with_no_working_task_has_a_report(store, cache):
    draft = draft_of(store, cache, make_tasks(cache, [400]), split=CUTOFF)
    assert "Every task is in the holdout" in render.report("v1", cache, draft)


@pytest.mark.parametrize(
    ("last", "period", "columns"),
    [((2020, 12), "month", 12), ((2021, 1), "quarter", 5), ((2025, 1), "year", 6), ((2050, 1), "4 years", 8)],
)
def test_dates_get_a_dozen_columns_at_most(last, period, columns):
    found, made = charts.timeline([datetime(2020, 1, 1, tzinfo=UTC), datetime(*last, 1, tzinfo=UTC)])
    assert (found, [column.count for column in made]) == (period, [1, *[0] * (columns - 2), 1])


def test_shares_fall_in_their_bands():
    assert [column.count for column in charts.shares([0, 0.49, 0.5, 0.75, 0.999, 1, None])] == [2, 1, 2, 1, 1]


def test_the_scores_name_working_tasks_alone(tmp_path):
    split = ["working", "holdout", None, "holdout"].__getitem__
    rows = rows_of("a", "r r r f", split=split) + rows_of("b", "r r r f", split="working")
    page = scores_report(scoreboard(runs_in(write_results(tmp_path / "out", rows))))
    assert set(re.findall(r"acme__billing-\w+", page)) == {task_id(0)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Both reports, with markup wherever a repository or a runner can put text."""
    folder = tmp_path_factory.mktemp("reports")
    cache = Cache(str(folder / "cache"))
    lists = dict.fromkeys(("evidence", "tags", "flags", "FAIL_TO_PASS"), (PLANTED,))
    tasks = [
        *make_tasks(cache, range(0, 330, 11), evidence=("They reject 9 of 10 wrong patches.",)),
        make_task(cache, 340, PLANTED, problem_statement=f"{PLANTED}\n{PLANTED}", **lists),
    ]
    draft = draft_of(Store(folder / "store"), cache, tasks, split={"holdout": 0})
    (folder / "corpus.html").write_text(render.report("v1", cache, draft), "utf-8")
    columns = {"repo": PLANTED, "cost_usd": 1.5, "merged_at": lambda n: START + timedelta(days=n)}
    rows = rows_of("a", "rr rf ff m", **columns) + rows_of(PLANTED, "rr rr ff pi", **columns)
    board = scoreboard(runs_in(write_results(folder / "out", rows, runtime=PLANTED)), cutoff=START)
    (folder / "scores.html").write_text(scores_report(board), "utf-8")
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.mark.slow
@pytest.mark.parametrize("name", ["corpus.html", "scores.html"])
def test_a_report_is_self_contained_keeps_text_as_text_and_fits_a_phone(browser, files, name):
    with browser.new_page() as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto((files / name).as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert PLANTED in page.inner_text("main")
        assert (page.evaluate("window.ran"), page.locator("img").count(), errors) == (None, 0, [])
        assert requests == [(files / name).as_uri()]
        for width in (320, 390, 880, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        # Had markup got through, the page's policy would stop it.
        with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
            page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", PLANTED)
        assert page.evaluate("window.ran") is None


@pytest.mark.slow
def test_search_finds_tasks_by_their_words_and_evidence(browser, files):
    with browser.new_page() as page:
        page.goto((files / "corpus.html").as_uri())
        shown = page.locator("#tasks tbody tr:visible")
        assert shown.count() == 25
        page.get_by_role("button", name="Show more").click()
        assert shown.count() == 31
        page.get_by_role("searchbox").fill("REJECT test_rate_209")
        assert (shown.count(), page.get_by_role("status").inner_text()) == (1, "Showing 1 of 1")
        shown.locator("summary").click()
        assert "They reject 9 of 10" in shown.inner_text()
        page.get_by_role("searchbox").fill("(.*")
        assert (shown.count(), page.get_by_role("status").inner_text()) == (0, "No task matches")
