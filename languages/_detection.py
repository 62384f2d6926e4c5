"""Detect a commit's environment, as values for the config. Nothing is fetched or run."""

from datetime import datetime

from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Detected, Subject
from fixmine.languages._registry import ecosystems
from fixmine.paths import classify
from fixmine.settings import Overrides
from fixmine.snapshots import Tree

_NOTHING = "No Python or Node tests. For another language, set `conda`, `test` and `junit`"


def detect(tree: Tree, date: datetime) -> Detected:
    """Ask every ecosystem what it would choose for the commit's tests."""
    tests = tuple(path for path in sorted(tree.entries) if classify(path) == "test")
    subject = Subject(tree, date, "", (), tests, Overrides())
    keys: dict[str, object] = {}
    facts: list[str] = []
    for ecosystem in ecosystems().values():
        try:
            found = ecosystem.detect(subject)
        except Dropped as why:
            found = Detected(facts=[f"No environment: {why.detail}"])
        keys |= found.keys
        facts += found.facts
    return Detected(keys, facts or [_NOTHING])
