"""The published version."""

import platform
from importlib.metadata import version

import dagster as dg

from fixmine.assets import clearance
from fixmine.assets.build import Build
from fixmine.assets.faults import discreet
from fixmine.corpus import recent
from fixmine.corpus.draft import Draft, looked_at
from fixmine.corpus.publish import Provenance, publish

_TOOLS = ("fixmine", "dagster", "great-expectations", "pyarrow", "GitPython", "py-rattler")


@dg.asset(group_name="corpus", kinds={"parquet"})
@discreet
def corpus(build: dg.ResourceParam[Build], splits: Draft) -> dg.Output[str]:
    """A new, immutable version, if any task changed. The value is the latest version's pin, if there is one."""
    clearance.require(build, splits)
    tools = {"python": platform.python_version(), **{tool: version(tool) for tool in _TOOLS}}
    enforced = build.workshop.enforced if splits.added or splits.replaced else {}
    latest = publish(build.store, build.cache, splits, Provenance(build.settings, tools, enforced))
    recent.keep(build.store, build.cache, looked_at(build.cache, splits))
    pin = latest.pin if latest else ""
    return dg.Output(
        pin, metadata={"version": pin, "new": pin != (splits.parent or ""), "tasks": splits.tasks}
    )
