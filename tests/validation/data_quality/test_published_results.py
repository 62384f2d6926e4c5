"""The suite and its results, as files of a version."""

import json
import re
from dataclasses import replace

import pytest

from fixmine.cache import Cache
from fixmine.corpus._publishing import withdrawal
from fixmine.corpus._publishing.publish import publish
from fixmine.corpus.manifest import REPORT, SUITE_FILE, SUITE_RESULTS_FILE
from fixmine.corpus.store import Problem, Store
from fixmine.exports.writer import pull
from fixmine.validation._data_quality.expectations import EXPECTATIONS, check
from support.tasks import build, draft_of, make_task, make_tasks, provenance

pytestmark = pytest.mark.slow

FILES = (SUITE_FILE, SUITE_RESULTS_FILE)
# Tasks from day 365 on are the holdout.
BY_TIME = {"by": "time", "cutoff": "2026-01-01"}


def check_and_publish(folder, holdout):
    """A version with two working tasks. It is published even if it fails, which a build would not do."""
    store, cache = Store(folder), Cache()
    draft = draft_of(store, cache, [*make_tasks(cache, range(2)), *holdout], split=BY_TIME)
    assert draft.splits == {"working": 2, "holdout": len(holdout)}
    check(store, cache, draft)
    return publish(store, cache, draft, provenance())


def read(version, path):
    with version.open(path) as file:
        return file.read().decode()


@pytest.fixture
def version(tmp_path):
    return check_and_publish(tmp_path / "store", make_tasks(Cache(), [400]))


def test_great_expectations_loads_both_files_and_the_report_shows_them(version):
    import great_expectations as gx
    from great_expectations.core import ExpectationSuiteValidationResultSchema

    suite = gx.ExpectationSuite(**json.loads(read(version, SUITE_FILE)))
    results = ExpectationSuiteValidationResultSchema().loads(read(version, SUITE_RESULTS_FILE))
    assert [each.meta["name"] for each in suite.expectations] == list(EXPECTATIONS)
    assert [each.expectation_config.meta["name"] for each in results.results] == list(EXPECTATIONS)
    assert (results.success, results.suite_name) == (True, suite.name)
    assert results.results[-1].result == {"element_count": 3, "unexpected_count": 0}
    report = read(version, REPORT)
    assert f"{len(EXPECTATIONS)} of {len(EXPECTATIONS)} expectations passed" in report
    assert re.findall(r'<tr><th scope="row"><code>(.*?)</code>', report) == list(EXPECTATIONS)


@pytest.mark.parametrize("passing", [True, False])
def test_the_files_depend_on_no_value_of_the_holdout(tmp_path, passing):
    one, other = make_task(Cache(), 400), make_task(Cache(), 900, "acme/shop", changed_line_coverage=0.625)
    if not passing:
        one = replace(one, base_commit="one-secret", changed_line_coverage=7.5)
        other = replace(other, base_commit="other-secret", changed_line_coverage=-3.25)
    first, second = check_and_publish(tmp_path / "a", [one]), check_and_publish(tmp_path / "b", [other])
    assert [read(first, path) for path in FILES] == [read(second, path) for path in FILES]
    assert json.loads(read(first, SUITE_RESULTS_FILE))["success"] == passing
    assert (">failed<" in read(first, REPORT)) != passing
    for path in (*FILES, REPORT):
        assert not re.search(f"{one.instance_id}|{one.patch_id}|{one.base_commit}", read(first, path))


def test_the_files_are_verified_and_withdrawn_like_any_other(version):
    store = Store(version.store_url)
    assert version.verify() == []
    assert build(store, Cache(), make_tasks(Cache(), [0, 1, 400]), split=BY_TIME).pin == version.pin
    store.files.remove(f"v1/{SUITE_FILE}")
    store.files.write(f"v1/{SUITE_RESULTS_FILE}", b"{}")
    damage = {Problem(f"v1/{SUITE_FILE}", "missing"), Problem(f"v1/{SUITE_RESULTS_FILE}", "changed")}
    assert set(version.verify()) == damage
    store.files.write("v1/expectations/mine.json", b"{}")
    withdrawal.withdraw(store, withdrawal.plan(store, "v1", "a licence forbids it"))
    assert store.files.walk("v1/expectations") == ["v1/expectations/mine.json"]


def test_a_pulled_split_has_the_files_if_its_reader_may_read_them(version, tmp_path):
    def pulled_files(name, **options):
        copy = Store(pull(version, tmp_path / name, **options).store)
        assert copy.version(version.pin).verify() == []
        return {path.removeprefix("v1/") for path in copy.files.walk("v1/expectations")}

    assert pulled_files("working") == pulled_files("holdout", split="holdout") == set(FILES)
    assert pulled_files("selection", only=[make_task(Cache(), 0).instance_id]) == set()
    Store(version.store_url).files.clear("v1/expectations")
    assert pulled_files("runner") == set()


def test_results_are_published_only_with_the_draft_that_they_are_about(tmp_path):
    store, cache = Store(tmp_path / "store"), Cache()
    check(store, cache, draft_of(store, cache, make_tasks(cache, [1])))
    version = build(store, cache, make_tasks(cache, [2]))
    assert set(FILES).isdisjoint(version.manifest.files)
    assert "Data quality" not in read(version, REPORT)
