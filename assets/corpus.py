"""The `corpus` asset: publish the draft as the store's next version."""

import platform
from importlib.metadata import version

import dagster as dg

from fixmine.assets._runtime import publish_guard
from fixmine.assets._runtime.context import BuildContext
from fixmine.assets._runtime.retries import redact_errors
from fixmine.corpus._publishing import unpublished_ledger
from fixmine.corpus._publishing.draft import Draft, build_ledger
from fixmine.corpus._publishing.provenance import Provenance
from fixmine.corpus._publishing.publish import publish

_TOOLS = ("fixmine", "dagster", "great-expectations", "pyarrow", "GitPython", "py-rattler")


@dg.asset(group_name="corpus", kinds={"parquet"})
@redact_errors
def corpus(build: dg.ResourceParam[BuildContext], splits: Draft) -> dg.Output[str]:
    """A new, immutable version, if any task changed. The value is the latest version's pin, if there is one."""
    publish_guard.assert_publishable(build, splits)
    tools = {"python": platform.python_version(), **{tool: version(tool) for tool in _TOOLS}}
    enforced = build.stage_runner.enforced if splits.added or splits.replaced else {}
    latest = publish(build.store, build.cache, splits, Provenance(build.settings, tools, enforced))
    unpublished_ledger.record(build.store, build.cache, build_ledger(build.cache, splits))
    pin = latest.pin if latest else ""
    return dg.Output(
        pin, metadata={"version": pin, "new": pin != (splits.parent or ""), "tasks": splits.tasks}
    )
