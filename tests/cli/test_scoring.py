"""`grade --only` and `score`, with a grader that runs nothing: the real fix resolves, and all else fails."""

import json
import tomllib
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from fixmine.cache import Cache, digest
from fixmine.cli import grading, scores
from fixmine.corpus.store import Store
from fixmine.errors import InputError
from fixmine.validation import campaign
from fixmine.validation.submissions import Verdict
from support.results import rows_of, write_results
from support.tasks import build, make_tasks

pytestmark = pytest.mark.slow


def run(command, line):
    return CliRunner().invoke(command, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    def grade_patches(version, task, patches, installer, keep):
        for place, patch in enumerate(patches):
            keep(place, Verdict(task.instance_id, "resolved" if patch == task.patch else "failed", ""))

    monkeypatch.setattr(campaign, "grade_patches", grade_patches)
    monkeypatch.setattr(campaign, "open_runtime", lambda *_: SimpleNamespace(name="sandbox", enforced={}))
    monkeypatch.setattr(campaign, "Installer", lambda runtime, cache: SimpleNamespace(runtime=runtime))
    made = make_tasks(Cache(), range(5))
    build(Store(tmp_path / "corpus-store"), Cache(), made, split={"holdout": 0})
    for name, chosen in (("three", made[:3]), ("two", made[:2]), ("last", made[4:])):
        pq.write_table(pa.table({"instance_id": [task.instance_id for task in chosen]}), f"{name}.parquet")
    given = [(made[0], made[0].patch), (made[1], ""), (made[3], made[3].patch)]
    lines = [{"instance_id": t.instance_id, "model_patch": p, "cost": 0.5, "duration": 30} for t, p in given]
    (tmp_path / "agent.json").write_text(json.dumps(lines))
    return made


def test_a_selection_is_graded_and_scored_with_no_store(tasks, tmp_path):
    done = run(grading.grade, "v1 --predictions agent.json --only three.parquet --out out --jobs 1")
    assert "warning: 1 prediction left out as not in three.parquet" in done.stderr
    assert "fixmine score out" in done.stdout
    rows = {row["instance_id"]: row for row in pq.read_table("out/results.parquet").to_pylist()}
    columns = ("verdict", "cost_usd", "seconds", "fix_commit")
    assert {name: tuple(row[column] for column in columns) for name, row in rows.items()} == {
        tasks[0].instance_id: ("resolved", 0.5, 30, tasks[0].fix_commit),
        tasks[1].instance_id: ("failed", 0.5, 30, tasks[1].fix_commit),
        tasks[2].instance_id: ("missing", None, None, tasks[2].fix_commit),
    }
    found = json.loads(run(scores.score, "out --store nowhere --cutoff 2025/01/02 --json").stdout)
    [agent] = found["runs"]
    assert (agent["overall"]["tasks"], agent["cost_usd"]["per_resolved"], found["notes"]) == (3, 1, [])
    assert (agent["strata"][0]["values"], agent["cutoff"]["before"]["tasks"]) == (
        ["acme/billing", "bugfix"],
        2,
    )


@pytest.mark.parametrize("source", ["agent.json", "gold"])
def test_a_resumed_run_needs_the_same_selection(tasks, source):
    start = f"v1 --predictions {source} --out out --jobs 1 --json"
    for _ in range(2):
        assert json.loads(run(grading.grade, f"{start} --only three.parquet").stdout)["tasks"] == 3
    for other in ("--only two.parquet", ""):
        with pytest.raises(InputError, match=r"other tasks \(--only\)"):
            run(grading.grade, f"{start} {other}")


def test_predictions_that_all_miss_the_selection_are_refused(tasks):
    with pytest.raises(InputError, match="no prediction is for a task that --only names"):
        run(grading.grade, "v1 --predictions agent.json --only last.parquet --out out")


def test_results_stay_out_of_a_version(tasks):
    with pytest.raises(InputError, match="store's own files"):
        run(grading.grade, "v1 --predictions gold --out corpus-store/v1/working/results")


def test_cost_and_time_are_no_part_of_what_names_a_built_in_run(tasks):
    """A folder that was begun before predictions had those must still resume."""
    given = [{"instance_id": t.instance_id, "model": "empty", "attempt": 1, "patch": ""} for t in tasks]
    planned = campaign.plan(Store("corpus-store").latest(), "empty", None)
    assert planned.sha256 == digest(sorted(given, key=lambda each: each["instance_id"]))


def test_the_terminal_gives_the_answer_and_entries_to_paste(tmp_path):
    write_results(tmp_path / "a", rows_of("old", "rr ff " + "ff " * 6, cost_usd=0.25))
    write_results(tmp_path / "b", rows_of("new", "rr ff " + "rr " * 6))
    text = run(
        scores.score, "b/results.parquet a --baseline old --by Repository,difficulty --k 2 --out o"
    ).stdout
    assert "new is better than old: +75.0 points" in text
    assert "$4.00  $2.00" in text
    pasted = tomllib.loads(text[text.index("# Solved by every") : text.index("new is better")])
    assert pasted == tomllib.loads((tmp_path / "o/suggested-reviews.toml").read_text())
    assert len(pasted["task"]) == 2
    assert json.loads((tmp_path / "o/scores.json").read_text())["comparisons"][0]["winner"] == "new"
    assert "new is better than old" in (tmp_path / "o/report.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nowhere", "cannot read nowhere"),
        ("a/run.json", "not a Parquet table"),
        ("begun", "did not finish"),
        ("two.parquet", "no verdict column"),
        ("a --by colour", "choose from repo, change_type"),
        ("a --k 0", "not a number of attempts"),
        ("a --cutoff 01/02/2025", "YYYY-MM-DD"),
        ("a --baseline b", "choose from 'a'"),
        ("a --html a/results.parquet", "is not a page"),
        ("a --out corpus-store/v1", "store's own files"),
        ("a --out corpus-store/v1/working/scores", "store's own files"),
        ("a --html corpus-store/objects/working/scores.html", "store's own files"),
        ("a --out a/run.json", "not a folder"),
    ],
)
def test_bad_input_is_named(tasks, tmp_path, line, message):
    write_results(tmp_path / "a", rows_of("a", "r"))
    (write_results(tmp_path / "begun", []) / "results.parquet").unlink()
    with pytest.raises(InputError, match=message):
        run(scores.score, line)
