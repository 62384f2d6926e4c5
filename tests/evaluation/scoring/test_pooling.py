"""Several results folders of one agent, as attempts of one run."""

import shutil

import pytest

from support.results import LETTERS, rows_of, runs_in, task_id, write_results

AGENT = {"name": "a", "model": "large", "command": "agent --key hunter2"}
BUDGET = {"seconds": 600, "max_cost_usd": None, "attempts": 1}


@pytest.fixture
def folder(tmp_path):
    def write(name, verdicts, run=(), **columns):
        return write_results(tmp_path / name, rows_of("a", verdicts, **columns), **dict(run))

    return write


def ran(date, agent=AGENT, budget=BUDGET, **more):
    return {"agents": [agent], "budget": budget, "date": date, **more}


def letters(run):
    short = {verdict: letter for letter, verdict in LETTERS.items()}
    tasks = (run.tasks[task_id(number)] for number in range(len(run.tasks)))
    return " ".join("".join(short[each.verdict] for each in task.attempts) for task in tasks)


def test_folders_are_runs_unless_they_are_pooled(folder):
    folders = (
        folder("mon", "r f", ran("mon")),
        folder("tue", "rf ff rr", ran("tue", budget=BUDGET | {"attempts": 2})),
    )
    assert [run.name for run in runs_in(*folders)] == ["a (mon)", "a (tue)"]
    [run] = runs_in(*folders, pool=True)
    assert (run.name, letters(run), run.sources, run.notes) == ("a", "rrf fff rr", folders, ())
    found = [(each.folder.name, each.attempt) for each in run.tasks[task_id(0)].attempts]
    assert found == [("mon", 1), ("tue", 1), ("tue", 2)]


@pytest.mark.parametrize(
    ("other", "key"),
    [
        (ran("tue", AGENT | {"model": "small"}), "in model"),
        (ran("tue", AGENT | {"command": "other"}), "in command"),
        (ran("tue", AGENT | {"files": {"AGENTS.md": "0"}}), "in files"),
        (ran("tue", budget=BUDGET | {"seconds": 60}), "in budget.seconds"),
        (ran("tue", budget=BUDGET | {"max_cost_usd": 2}), "in budget.max_cost_usd"),
        ({}, "in budget.seconds, command, model"),
    ],
)
def test_another_setup_or_budget_stays_another_run(folder, other, key):
    folders = folder("mon", "r", ran("mon")), folder("tue", "f", other), folder("wed", "r", ran("wed"))
    runs = runs_in(*folders, pool=True)
    assert [(run.name, letters(run)) for run in runs] == [("a (mon)", "rr"), ("a (tue)", "f")]
    assert {run.notes for run in runs} == {
        (f"not pooled with the other results of that name, which differ {key}",)
    }


@pytest.mark.parametrize("run", [ran("mon"), {"predictions_sha256": "1"}, {}], ids=["run", "grade", "bare"])
def test_a_folder_given_twice_or_copied_counts_once(folder, tmp_path, run):
    first = folder("mon", "rf rr m", run)
    copy = shutil.copytree(first, tmp_path / "copy")
    [pooled] = runs_in(first, copy, first, first / "results.parquet", pool=True)
    assert letters(pooled) == "rf rr m"
    assert "12 attempts that other results also hold counted once" in pooled.notes


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param(
            ("r f", ran("mon")), ("r f", ran("tue")), "rr ff", id="the same verdicts on another day"
        ),
        pytest.param(("r i", ran("mon")), ("r f", ran("mon")), "r f", id="a copy from before a resume"),
        pytest.param(
            ("r f", {"predictions_sha256": "1"}),
            (
                "r r",
                {
                    "predictions_sha256": "2",
                    "gradings": [{"predictions_sha256": each, "replaced": {"a": 0}} for each in "12"],
                },
            ),
            "r r",
            id="a copy from before a regrading",
        ),
        pytest.param(("r m m", {}), ("m f m", {}), "r f m", id="work that was divided"),
    ],
)
def test_each_attempt_counts_once_as_it_last_ended(folder, first, second, expected):
    folders = folder("one", *first), folder("two", *second)
    assert {letters(*runs_in(*order, pool=True)) for order in (folders, folders[::-1])} == {expected}


@pytest.mark.parametrize(
    ("run", "column", "values"), [(ran("mon"), "seconds", (1, 2)), ({}, "model_patch", "xy")]
)
def test_attempts_that_only_ended_alike_are_two(folder, run, column, values):
    folders = (folder(str(value), "r", run, **{column: value}) for value in values)
    assert letters(*runs_in(*folders, pool=True)) == "rr"


def test_attempts_at_an_older_form_of_a_task_are_left_out(folder):
    new = folder("new", "r r", ran("tue", pin="v10@1"), task_hash=lambda number: f"hash {number}")
    old = folder("old", "f f", ran("mon", pin="v9@1"), task_hash="hash 0")
    [run] = runs_in(new, old, pool=True)
    assert (letters(run), run.conditions.pin) == ("fr r", "v10@1")
    assert run.notes == (
        "the task_hash of 1 task differs, and only attempts at the newest form count",
        "pooled across versions: v10@1, v9@1",
    )


def test_predictions_from_elsewhere_are_pooled_with_a_note(folder):
    [run] = runs_in(folder("one", "r"), folder("two", "f"), pool=True)
    assert run.notes == ("pooled by name alone, as its results record no model, command or budget",)
