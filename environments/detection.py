"""What a commit's environment would be, in the config's own keys. Nothing is fetched or run."""

from dataclasses import dataclass, field
from datetime import datetime

from fixmine.environments.ecosystems.contract import Subject
from fixmine.environments.ecosystems.node import ecosystem as node
from fixmine.environments.ecosystems.node import runners, workspace
from fixmine.environments.ecosystems.python import declared, versions
from fixmine.environments.ecosystems.python.pins import LOCK_FILES
from fixmine.environments.ecosystems.python.projects import Projects
from fixmine.errors import Dropped
from fixmine.paths import classify
from fixmine.settings import Overrides
from fixmine.snapshots import Tree


@dataclass
class Detected:
    """`keys` are values for a repository's table; `facts` are what no key sets."""

    keys: dict[str, object] = field(default_factory=dict)
    facts: list[str] = field(default_factory=list)


def detect(tree: Tree, date: datetime) -> Detected:
    detected = Detected()
    tests = [path for path in sorted(tree.entries) if classify(path) == "test"]
    for suffixes, look in {(".py",): _python, (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"): _node}.items():
        if own := tuple(path for path in tests if path.endswith(suffixes)):
            try:
                look(Subject(tree, date, "", (), own, Overrides()), detected)
            except Dropped as why:
                detected.facts.append(f"No environment: {why.detail}")
    if not detected.facts:
        detected.facts.append(
            "No Python or Node tests. For another language, set `conda`, `test` and `junit`"
        )
    return detected


def _python(subject: Subject, detected: Detected) -> None:
    folders = Projects(subject).tested()
    python = versions.choices(folders[0])[0]
    found = declared.sources(folders[0], declared.for_running(folders[0]), python)
    detected.keys |= {"python": python, **{key: value for key, value in vars(found).items() if value}}
    lock = next((name for name in LOCK_FILES if folders[0].has(name)), "each change's date")
    places = ", ".join(folder.path or "." for folder in folders[:10])
    detected.facts.append(f"Python in {places}, tested with pytest; versions from {lock}")


def _node(subject: Subject, detected: Detected) -> None:
    described = node.describe(subject.tree, subject.date)
    if not described:
        return
    detected.keys["node"] = described["node"]
    members = f"; workspaces: {described['workspaces']}" if "workspaces" in described else ""
    detected.facts.append(f"Node in {described.get('directory', '.')}, with {described['manager']}{members}")
    found = workspace.find(subject)
    plan = runners.plan(subject, found.root, found.tested(), [found.path(each) for each in found.members])
    detected.keys["test"] = runners.summary(plan)
    if plan["build"] and all(step["directory"] == found.root for step in plan["build"]):
        detected.keys["build"] = " && ".join(step["command"] for step in plan["build"])
