"""Reviewers' answers: how they are saved, and which attempts they reach."""

from datetime import timedelta

import pytest

from fixmine.errors import FixmineError, InputError
from fixmine.evaluation._patch_reviews import read_answers, save_answer
from support.results import answer, rows_of, runs_in, write_results
from support.tasks import START


def choices(*folders):
    return [{name: each.choice for name, each in said.items()} for said in read_answers(folders).values()]


def attempts_of(run):
    return [each for task in run.tasks.values() for each in task.attempts]


def test_a_reviewers_last_answer_counts_even_if_the_clock_went_back(tmp_path):
    save_answer([tmp_path], answer("ana", 0, "accept", time=START))
    save_answer([tmp_path], answer("ana", 0, "reject", time=START - timedelta(hours=1)))
    save_answer([tmp_path], answer("bo", 0, "needs-changes"))
    assert choices(tmp_path) == [{"ana": "reject", "bo": "needs-changes"}]


def test_an_answer_that_reached_one_folder_of_two_counts(tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
    save_answer(folders, answer("ana", 0, "accept", time=START))
    save_answer(folders[:1], answer("ana", 0, "reject"))
    assert choices(*folders) == choices(*folders[::-1]) == [{"ana": "reject"}]


def test_a_torn_line_loses_nothing_before_or_after_it(tmp_path):
    folder = write_results(tmp_path / "a", rows_of("a", "r r r", model_patch="patch"))
    note = "two\nlines\u2028and half a pair \udce9"
    save_answer([folder], answer("ana", 0, "accept", note=note))
    save_answer([folder], answer("ana", 1, "accept", note="é" * 40))
    path = folder / "reviews/ana.jsonl"
    path.write_bytes(path.read_bytes().rpartition("é".encode())[0][:-1])
    save_answer([folder], answer("ana", 2, "reject"))
    first, last = (said["ana"] for said in read_answers([folder]).values())
    assert (first.note, last.choice) == ("two\nlines\u2028and half a pair \\udce9", "reject")
    assert runs_in(folder)[0].notes == (
        "1 line of reviews/ana.jsonl left out, as cut short or not an answer",
    )


@pytest.mark.parametrize("name", ["../../up", "/etc/x", "..", ".hidden", "a\\b", "Zoë O'Neil", "𠮷" * 60])
def test_any_name_stays_in_the_reviews_folder(tmp_path, name):
    folder = tmp_path / "deep/results"
    folder.mkdir(parents=True)
    save_answer([folder], answer(name, 0, "accept"))
    [written] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.parent == folder / "reviews" and not written.name.startswith(".")
    assert choices(folder) == [{name: "accept"}]


def test_names_that_share_a_file_stay_two_reviewers(tmp_path):
    save_answer([tmp_path], answer("a/b", 0, "accept"))
    save_answer([tmp_path], answer("a b", 0, "reject"))
    assert choices(tmp_path) == [{"a/b": "accept", "a b": "reject"}]


@pytest.mark.parametrize("name", ["", "  ", "a\0b", "\x1b[2J", "x" * 61, "\udce9"])
def test_a_name_that_cannot_be_shown_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a reviewer"):
        save_answer([tmp_path], answer(name, 0, "accept"))


def test_an_answer_is_not_written_through_a_link(tmp_path):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews/ana.jsonl").symlink_to(tmp_path / "other")
    with pytest.raises(FixmineError, match="cannot save the answer"):
        save_answer([tmp_path], answer("ana", 0, "accept"))
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("said", "accepted"),
    [
        ([], None),
        (["accept"], True),
        (["needs-changes"], False),
        (["accept", "reject"], False),
        (["accept", "reject", "accept"], True),
    ],
)
def test_a_patch_is_accepted_if_most_of_its_reviewers_say_so(tmp_path, said, accepted):
    folder = write_results(tmp_path / "a", rows_of("a", "r", model_patch="patch"))
    for number, choice in enumerate(said):
        save_answer([folder], answer(f"reviewer {number}", 0, choice))
    [attempt] = attempts_of(runs_in(folder)[0])
    assert (attempt.accepted, [each.choice for each in attempt.answers]) == (accepted, said)


def test_an_answer_holds_for_the_same_patch_to_the_same_task_and_for_no_other(tmp_path):
    columns = {"a": {}, "same": {}, "patch": {"model_patch": "other"}, "task": {"task_hash": "other"}}
    folders = [
        write_results(tmp_path / name, rows_of(name, "r", **{"model_patch": "patch", **changed}))
        for name, changed in columns.items()
    ]
    save_answer(folders[:1], answer("ana", 0, "accept"))
    assert [attempts_of(run)[0].accepted for run in runs_in(*folders)] == [True, True, None, None]
    assert attempts_of(runs_in(folders[0] / "results.parquet")[0])[0].accepted
