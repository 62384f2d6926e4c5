"""Restating from the store alone, with real builds and the real gates."""

import shutil
from dataclasses import replace

import pytest

from fixmine._storage.review_file import change_entry
from fixmine.cache import Cache
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Audit, Author, Repair, fingerprint
from fixmine.corpus._review.labels import approval_of
from fixmine.corpus.store import Store
from fixmine.records import DroppedTest
from support.tasks import build

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]

CONFIG = (
    "split = {holdout = 0}\nvalidation = {repeats = 1, suspect_repeats = 2}\nstrength = {wrong_patches = 1}\n"
)
STATEMENT = "Double a price properly\n\n`double` should multiply any amount by two, and it adds two."


@pytest.fixture(scope="module")
def built(module_cli, module_home):
    """A folder with a config, and a store of one task. Its repository, `shop`, is deleted."""
    module_cli.fix(repo := module_cli.project("shop"))
    (module_cli.path / "fixmine.toml").write_text(CONFIG)
    assert module_cli("build", "shop").status == 0
    shutil.rmtree(repo.path)
    return module_cli.path


def test_decisions_are_applied_with_the_repository_deleted_and_a_build_agrees(cli, built):
    shutil.copytree(built, cli.path, dirs_exist_ok=True)
    store, file = Store(cli.path / "corpus-store"), cli.path / "fixmine-review.toml"

    def row():
        [task] = store.latest().tasks("working")
        return task

    def run(*arguments, status=0):
        ran = cli(*arguments, "--json")
        assert ran.status == status, ran.err
        return ran.json

    def build_changes():
        before = store.latest().pin
        return run("build", "shop")["test_runs"], store.latest().pin != before

    mined = row()
    commit = mined.fix_commit

    change_entry(file, "shop", commit, {"statement": "wip"})
    [refused] = run("review", "v1", "--apply", status=1)["not_applied"]
    assert (refused["reason"], store.names(), "wip" in file.read_text()) == ("underspecified", ["v1"], True)

    change_entry(file, "shop", commit, {"statement": STATEMENT, "tags": ["ours"]})
    assert run("review", "v1", "--apply")["version"] == "v2"
    restated = row()
    assert restated.problem_statement.startswith(f"{STATEMENT}\n\nExpected behaviour:")
    assert restated.review == "restated, tagged"

    assert cli.fix(cli.project("shop")) == commit
    assert build_changes() == (0, False)
    run("build", "shop", "--store", "afresh")
    assert list(Store(cli.path / "afresh").latest().tasks("working")) == [restated]

    change_entry(file, "shop", commit, {"approved": approval_of(restated)})
    assert (build_changes(), row().trust) == ((0, True), "reviewed")

    file.write_text("")
    assert (run("review", "latest", "--apply")["test_runs"], row()) == (0, mined)

    # A test that a gate dropped for the old statement is graded again.
    old_test = DroppedTest(mined.PASS_TO_PASS[0], "it depends on a private name")
    settings = store.latest().manifest.settings
    tables = {name: settings[name] for name in ("split", "validation", "strength")}
    build(store, Cache(), [replace(mined, PASS_TO_PASS=(), dropped_tests=(old_test,))], **tables)
    change_entry(file, "shop", commit, {"statement": f"{STATEMENT} Always."})
    run("review", "latest", "--apply")
    assert (row().PASS_TO_PASS, row().dropped_tests) == (mined.PASS_TO_PASS, ())


def test_a_build_applies_the_review_file_to_a_task_with_only_model_tests(cli, built):
    shutil.copytree(built, cli.path, dirs_exist_ok=True)
    cli.fix(repo := cli.project("shop"))
    store, file = Store(cli.path / "corpus-store"), cli.path / "fixmine-review.toml"
    [task] = store.latest().tasks("working")
    # What an audit makes of a fix with no test.
    commit = repo.commit("Fix the rate", {"rate.py": "RATE = 2\n"})
    name, repair = f"shop-{commit[:12]}", Repair(Author("a", None, "1"), "", None, (), task.test_patch)
    written = replace(
        task,
        instance_id=name,
        fix_commit=commit,
        patch_id=commit,
        trust="audited",
        test_patch="",
        added_test_patch=task.test_patch,
        flags=("model-tests", "only-model-tests"),
    )
    AuditFiles(store, name, "working").save_audit(Audit(name, "audited", "", fingerprint(written), repair))
    build(store, Cache(), [written], split={"holdout": 0})

    def after_build(**values):
        change_entry(file, "shop", commit, values)
        ran = cli("build", "shop")
        assert ran.status == 0, ran.err
        return store.latest().task(name)

    row = after_build(statement=STATEMENT, tags=["ours"])
    assert row.problem_statement.startswith(STATEMENT)
    assert (row.added_test_patch, row.review, row.trust) == (task.test_patch, "restated, tagged", "checked")
    assert {"model-statement", "only-model-tests"} & set(row.flags) == {"only-model-tests"}
    change_entry(file, "shop", commit, {"statement": None, "decision": "reject"})
    assert (cli("review", "latest", "--apply").status, store.latest().task(name)) == (0, None)
    row = after_build(decision=None)
    assert (row.task_hash, row.trust, row.tags) == (written.task_hash, "audited", ("ours",))
