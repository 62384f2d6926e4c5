from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from fixmine.assets._runtime import yield_alerts
from fixmine.assets._runtime.context import BuildContext
from fixmine.corpus._publishing import unpublished_ledger
from fixmine.pipelines.graph import definitions
from fixmine.records import LedgerRow
from fixmine.settings import Repository, Settings
from support import tasks

OUTCOMES = {"+": ("published", None), "-": ("error", "environment"), ".": ("skipped", "no-tests")}


def ledger(signs, repo="acme/billing"):
    """A row for each sign, oldest first."""
    return [
        LedgerRow(repo, tasks.sha(n), *OUTCOMES[sign], "", "bugfix", tasks.START + timedelta(days=n), "")
        for n, sign in enumerate(signs)
    ]


@pytest.mark.parametrize(
    ("signs", "drop", "warns"),
    [
        ("+++-" * 5 + "-" * 10, 0.5, True),
        ("+--" * 20 + "-" * 20, 0.5, True),
        ("+" * 20 + "+--" * 4, 0.5, True),
        ("+" * 20 + "+--" * 4, 0.9, False),
        ("+++" + "-" * 10, 0.5, False),
        ("+" * 20 + "---", 0.5, False),
        ("+" * 20 + "." * 30, 0.5, False),
        ("+--" * 20 + "-" * 8, 0.5, False),
        ("-" * 50, 0.5, False),
        ("+" * 50, 0, False),
    ],
)
def test_collapse_is_a_large_fall_on_enough_candidates(signs, drop, warns):
    rows = [*ledger(signs), *ledger("+" * 50, "acme/other")]
    found = yield_alerts.collapse_warnings(reversed(rows), drop)
    assert ["acme/billing" in line and "`environment`" in line for line in found] == [True] * warns


def test_a_version_is_stale_after_stale_days():
    def after(days):
        return yield_alerts.age_warning("v3", tasks.START, tasks.START + timedelta(days=days), 30)

    assert after(30) is None
    assert "v3, is 31 days old" in after(31)


def test_checks_warn_of_a_collapse_that_made_no_version_and_fail_no_run(tmp_path):
    repository = Repository(url="/billing", name="acme/billing")
    build = BuildContext(Settings(store=str(tmp_path / "store"), repository=[repository]))
    job = definitions(build).resolve_job_def("check_corpus")

    def failing():
        result = job.execute_in_process()
        evaluations = result.get_asset_check_evaluations()
        assert result.success
        assert [each.severity for each in evaluations] == [dg.AssetCheckSeverity.WARN] * 2
        return [each.check_name for each in evaluations if not each.passed]

    assert failing() == ["recent_version"]
    tasks.build(build.store, build.cache, tasks.make_tasks(build.cache, range(10)))
    assert failing() == []
    unpublished_ledger.record(build.store, build.cache, ledger("." * 10 + "-" * 10))
    assert failing() == ["steady_yield"]


def test_the_checks_run_daily_when_nothing_else_does():
    defs = definitions(BuildContext(Settings()))
    sensor = defs.resolve_sensor_def("daily_checks")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
    cursor, requested = None, []
    with dg.DagsterInstance.ephemeral() as instance:
        for hours in (1, 23, 25, 26, 49):
            now = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(hours=hours)
            result = dg.evaluate_automation_conditions(defs, instance, sensor.asset_selection, now, cursor)
            cursor = result.cursor
            requested.append({each.key.name for each in result.results if not each.true_subset.is_empty})
    both = {"steady_yield", "recent_version"}
    assert requested == [set(), set(), both, set(), both]
