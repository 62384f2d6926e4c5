from fixmine.evaluation._decision import grid as grids
from fixmine.evaluation._decision.grid import Step, grid
from support.results import rows_of, runs_in, task_id, write_results


def test_each_attempt_has_its_own_texts_and_disagreements_come_first(tmp_path):
    folders = [
        write_results(
            tmp_path / name, rows_of(model, letters, detail=lambda number, at=name: f"{at} {number}")
        )
        for name, model, letters in (("one", "a", "r r f"), ("two", "a", "r"), ("three", "b", "r f f"))
    ]
    rows = grid(runs_in(*folders, pool=True), lambda *_: [])
    assert [row.task.instance_id for row in rows] == [task_id(1), task_id(2), task_id(0)]
    assert [[each.texts.detail for each in cell] for cell in rows[2].cells] == [
        ["one 0", "two 0"],
        ["three 0"],
    ]


def test_long_attempts_are_cut_to_fit_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "_PAGE_CHARACTERS", 40_000)
    folder = write_results(tmp_path / "results", rows_of("a", "r r", model_patch="+line\n" * 5000))
    steps = [Step("user", "first"), *[Step("result", "x" * 9000)] * 400, Step("agent", "last")]
    [[opened]] = grid(runs_in(folder), lambda *_: steps)[0].cells
    assert (opened.steps[0].text, opened.steps[-1].text) == ("first", "last")
    assert Step("left out", "352 steps") in opened.steps
    assert "more lines not shown" in opened.texts.patch
    assert len(opened.texts.patch) + sum(len(step.text) for step in opened.steps) < 20_000
