"""Detect a commit's environment, as values for the config. Nothing is fetched or run."""

from datetime import datetime

from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Detected, Subject
from fixmine.languages._projects.parts import Part, projects_in
from fixmine.languages._registry import ecosystem
from fixmine.paths import classify
from fixmine.settings import Overrides
from fixmine.snapshots import Tree

_NOTHING = "No tests in a supported language. For another, set `conda`, `test` and `junit`"


def detect(tree: Tree, date: datetime) -> Detected:
    """What would be chosen for each project that has tests. A lone one in the root needs no table of its own."""
    tests = tuple(path for path in sorted(tree.entries) if classify(path) == "test")
    try:
        parts = projects_in(Subject(tree, date, "", (), tests, Overrides())) if tests else []
    except Dropped:
        parts = []
    found = [(part.folder or ".", _detect(part)) for part in parts]
    facts = list(dict.fromkeys(fact for _, each in found for fact in each.facts)) or [_NOTHING]
    if [folder for folder, _ in found] == ["."]:
        return Detected(found[0][1].keys, facts)
    projects: dict[str, dict[str, object]] = {}
    for folder, each in found:
        if each.keys:
            projects.setdefault(folder, {}).update(each.keys)
    return Detected({}, facts, projects)


def _detect(part: Part) -> Detected:
    if part.blocker:
        return Detected(facts=[f"No environment for {part.name}: {part.blocker}"])
    try:
        return ecosystem(part.ecosystem).detect(part.subject)
    except Dropped as why:
        return Detected(facts=[f"No environment for {part.name}: {why.detail}"])
