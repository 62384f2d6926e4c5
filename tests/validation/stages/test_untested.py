"""Which fixes with no test a store keeps, and for how long. No environment is built."""

from dataclasses import replace
from datetime import timedelta

import pytest
from click.testing import CliRunner

from fixmine import snapshots
from fixmine.cache import Cache
from fixmine.cli.main import fixmine as cli
from fixmine.corpus._audits import untested
from fixmine.corpus._audits.files import AuditFiles
from fixmine.corpus._audits.findings import Audit
from fixmine.corpus._publishing import withdrawal
from fixmine.corpus._publishing.draft import assemble
from fixmine.corpus.store import Store
from fixmine.errors import Dropped, FixmineError, InputError
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._projects.parts import parts_without_tests
from fixmine.mining._git.mirror import Mirror
from fixmine.records import AWAITS_TESTS, Candidate, Window
from fixmine.settings import Overrides, Repository, Settings
from fixmine.validation._diagnosis.remedies import remedy_for
from fixmine.validation._stages.runner import StageRunner
from fixmine.validation._stages.select import pending_candidates
from fixmine.validation._stages.trial import sample_tests
from fixmine.validation._stages.untested import store_untested, without_excluded
from fixmine.validation.gates._untested import fit_to_keep
from support.repos import Repo
from support.single_fix import BASE
from support.tasks import START, Files, build, diff, make_task, sha


class Shop:
    """A repository and its store. `build` mines and keeps, with a made-up task in place of each prepared one."""

    def __init__(self, folder):
        self.repo, self.store, self.cache = Repo(folder / "shop"), Store(folder / "store"), Cache()
        self.review = folder / "review.toml"
        self.repo.commit("Start", BASE | {f"{name}.py": f"{name} = 0\n" for name in "abcde"})

    def fix(self, name, message=None, tested=False, **options):
        tests = {f"tests/test_{name}.py": f"def test_{name}(): ...\n"} if tested else {}
        return self.repo.commit(message or f"Fix {name}", {f"{name}.py": f"{name} = 1\n", **tests}, **options)

    def build(self, on=True, window=None, **tables):
        source, cache, latest = Repository(url=str(self.repo.path)), self.cache, self.store.latest()
        self.settings = settings = Settings(review=str(self.review), audit={"write_tests": on}, **tables)
        published, kept = (
            latest.published_tasks() if latest else [],
            untested.kept_recipes(self.store, "shop"),
        )
        with Mirror.sync(source) as mirror:
            found = pending_candidates(
                mirror, source, window or Window(), published, StageRunner(settings, cache), kept
            )
        found = without_excluded(found, self.store, cache, settings)
        self.prepared = [cache.need("candidate", key, Candidate) for key in found.tasks]
        keys = tuple(cache.add("task", self.task_of(each)) for each in self.prepared)
        self.result = store_untested(replace(found, tasks=keys), self.store, cache, settings)
        self.rows = {row.fix_commit: row for row in self.result.ledger}
        return {
            commit: "waiting" if row.detail == AWAITS_TESTS else row.reason or row.outcome
            for commit, row in self.rows.items()
        }

    def task_of(self, candidate):
        names = ("instance_id", "fix_commit", "patch_id", "test_patch", "merged_at")
        return make_task(self.cache, 1, "shop", **{name: getattr(candidate, name) for name in names})

    def waiting(self):
        return {fix.fix_commit for fix in untested.untested_fixes(self.store)}


@pytest.fixture
def shop(home, tmp_path):
    return Shop(tmp_path)


@pytest.mark.slow
def test_only_a_bug_fix_that_passes_the_other_filters_is_kept_and_only_when_asked(shop):
    wanted = {
        shop.fix("a"): "waiting",
        shop.fix("b", "Add b"): "no-tests",
        shop.fix("c", author="renovate"): "bot",
        shop.repo.commit("Use a compiled pattern", {"b.py": "b = 2\n"}): "no-tests",
        shop.repo.commit("Fix much", {"d.py": "d = 1\n" * 20}): "too-large",
        shop.repo.commit("Add much", {"e.py": "e = 1\n" * 20}): "no-tests",
    }
    assert set(shop.build(on=False).values()) == {"no-tests", "bot"}
    assert shop.store.files.walk("") == []
    assert shop.build(mining={"max_lines": 10}) == wanted
    assert shop.result.tasks == ()
    assert shop.waiting() == {next(iter(wanted))}
    assert "fixmine audit" in remedy_for(shop.rows[next(iter(wanted))])


@pytest.mark.slow
def test_the_limit_counts_them_apart_and_a_copy_with_tests_wins(shop):
    tested, older, newer = shop.fix("a", tested=True), shop.fix("b"), shop.fix("c")
    assert shop.build(window=Window(limit=1)) == {tested: "candidate", older: "no-tests", newer: "waiting"}
    assert shop.build(window=Window(commits=(older,))) == {older: "waiting"}
    shop.repo.commit("Tidy", {"c.py": "c = 0\n# again\n"})
    copy = shop.repo.commit("Fix c", {"c.py": "c = 1\n# again\n", "tests/test_c.py": "def test_c(): ...\n"})
    rows = shop.build()
    assert (rows[copy], rows[newer]) == ("candidate", "duplicate")
    assert newer not in shop.waiting()


@pytest.mark.slow
def test_a_kept_fix_is_prepared_again_only_if_it_would_differ_and_goes_when_it_is_reverted(shop):
    commit = shop.fix("a")
    shop.build()
    for on in (True, False):
        assert (shop.build(on), shop.prepared) == ({commit: "waiting"}, [])
    shop.store.files.clear("untested/shop/objects")
    for tables in ({}, {"limits": {"seconds": 9}}):
        shop.build(**tables)
        assert len(shop.prepared) == 1
    shop.repo.now += timedelta(days=400)
    shop.repo.git("revert", "--no-edit", commit)
    assert shop.build(on=False)[commit] == "reverted"
    assert shop.store.files.walk("untested/shop") == []


@pytest.mark.slow
def test_a_task_that_an_audit_made_stays_until_it_is_rejected_or_reverted(shop):
    commit = shop.fix("a")
    shop.build()
    [fix] = untested.untested_fixes(shop.store)
    build(shop.store, shop.cache, [replace(fix, flags=("only-model-tests",), code_version=1)])
    assert shop.waiting() == set()
    for on in (True, False):
        assert (shop.build(on, limits={"seconds": 9}), shop.prepared) == ({commit: "published"}, [])
        draft = assemble(shop.store, shop.cache, [shop.result], shop.settings)
        assert (draft.tasks, [each for each in draft.warnings if "older" in each]) == (1, [])
    shop.review.write_text(f'[[task]]\nid = "{commit}"\ndecision = "reject"\n')
    assert shop.build(on=False) == {commit: "review"}
    shop.review.unlink()
    shop.repo.git("revert", "--no-edit", commit)
    assert shop.build()[commit] == "reverted"


@pytest.mark.slow
def test_a_fix_that_is_rejected_withdrawn_too_old_or_dropped_no_longer_waits(shop):
    old = shop.fix("a")
    shop.repo.now += timedelta(days=20)
    rejected, withdrawn, last = (shop.fix(name) for name in "bcd")
    shop.build()
    fixes = {fix.fix_commit: fix for fix in untested.untested_fixes(shop.store)}
    name = fixes[rejected].instance_id
    AuditFiles(shop.store, name).save_audit(Audit(name, "rejected", fixes[rejected].problem_statement, ""))
    with pytest.raises(InputError, match="no such fix"):
        withdrawal.plan_fixes(shop.store, ["shop-1"])
    argv = ["withdraw", "--task", fixes[withdrawn].instance_id, "--yes", "--store", shop.store.url]
    assert CliRunner().invoke(cli, argv).exit_code == 0
    assert (shop.waiting(), len(untested.kept_fixes(shop.store))) == ({old, last}, 3)
    assert untested.untested_object(shop.store, fixes[last], fixes[withdrawn].snapshot_id)
    rows = shop.build(corpus={"max_age_days": 10})
    assert rows == {old: "too-old", rejected: "audit", withdrawn: "withdrawn", last: "waiting"}
    assert shop.prepared == []
    untested.record_settings(shop.store, Settings(corpus={"drop_repositories": ["shop"]}))
    assert shop.waiting() == set()


def test_a_damaged_object_is_refused(home, tmp_path):
    store, fix = Store(tmp_path), make_task(Cache(), 1, "shop")
    untested.keep(store, Cache(), fix)
    store.files.write(f"untested/shop/objects/{fix.snapshot_id}", b"other")
    with pytest.raises(FixmineError, match="is damaged"):
        untested.untested_object(store, fix, fix.snapshot_id)


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (["def total(prices):", "    return sum(prices)"], None),
        (["def amount(prices):", "    return sum(prices[1:])"], "cosmetic"),
        (["def total(prices):", f"    return pay(prices, 'ghp_{sha('token')[:36]}')"], "secret"),
    ],
)
def test_the_gates_before_the_store(home, after, reason):
    cache, before = Cache(), BASE["shop.py"]
    snapshot = cache.add_blob(snapshots.pack(Files({"shop.py": before.encode()})))
    patch = diff("shop.py", before.splitlines(), after)
    fix = make_task(cache, 1, patch=patch, test_patch="", snapshot_id=snapshot)
    try:
        fit_to_keep(fix, Settings(gates={"secret": "off"}), None, cache)
        found = None
    except Dropped as why:
        found = why.reason
    assert found == reason


def test_the_tests_of_the_project_that_a_fix_is_in_stand_in_for_its_own():
    files = {
        **{f"{name}/pyproject.toml": f'[project]\nname = "{name}"\n' for name in ("api", "jobs", "bare")},
        **{f"{name}/{name}/rates.py": "" for name in ("api", "jobs", "bare")},
        **{f"api/tests/test_{name}.py": "" for name in ("a", "b", "c", "d", "rates")},
        "api/tests/test_totals.py": "from api import rates\n",
        "jobs/tests/test_rates.py": "",
    }
    tree = Files({path: text.encode() for path, text in files.items()})
    [part] = parts_without_tests(Subject(tree, START, "1", ("api/api/rates.py",), (), Overrides()))
    assert sample_tests(part.subject) == [
        f"api/tests/test_{name}.py" for name in ("rates", "totals", "a", "b")
    ]
    with pytest.raises(Dropped, match="has no tests"):
        parts_without_tests(Subject(tree, START, "1", ("bare/bare/rates.py",), (), Overrides()))
