"""Build the project offline with Maven, and make a plan of what it did."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .. import files
from ..build import Recording
from ..plan import Compilation, Copy, Plan, is_within
from ..settings import Settings
from . import launch, surefire
from .launch import Event, Journal

LEFT_OUT_FILE = "left-out"
_COPIES = ("maven-resources-plugin:resources", "maven-resources-plugin:testResources")
_TESTS = "maven-surefire-plugin:test"
_PROCESSORS = re.compile(r"(maven-)?(apt|processor|querydsl)-(maven-)?plugin:")
_NOT_RESOURCES = ("**/.gitignore", "**/.gitattributes", "**/.cvsignore", "**/.DS_Store", "**/*~")


def record(settings: Settings, recording: Recording, earlier: Plan | None) -> Plan:
    """A patch cannot have a goal left out by breaking it: only those that failed for the base may be."""
    # What Maven copies from a repository inside the checkout must outlast the home folder.
    copies = f"-Dmaven.repo.local={settings.state_folder(recording.checkout)}/repository"
    arguments = [*offline(settings.repository), copies, *settings.arguments, "test"]
    journal, dropped = launch.build(
        settings, recording, arguments, {}, lambda goal: not earlier or goal in earlier.left_out
    )
    left_out = earlier.left_out if earlier else list(dropped)
    if left_out and not earlier:
        files.write(
            f"{settings.state_folder(recording.checkout)}/{LEFT_OUT_FILE}", "\n".join(left_out).encode()
        )
    return plan_of(journal, recording.steps, settings, recording.checkout, left_out)


def offline(repository: str) -> list[str]:
    """Maven reads the locked artifacts where they are, and writes to the home folder."""
    return ["--offline", f"-Dmaven.repo.local.tail={repository}", "-Daether.offline.protocols=file"]


def plan_of(
    journal: Journal, steps: Sequence[Compilation], settings: Settings, checkout: str, left_out: list[str]
) -> Plan:
    root = os.path.normpath(os.path.join(checkout, settings.directory))
    goals, failures = journal.of("goal"), journal.failures(root)
    tests = (goal for goal in goals if goal["goal"] == _TESTS)
    suites = (surefire.suite(goal, steps, settings.repository, settings.runner) for goal in tests)
    inputs = [*_poms(checkout), f"{root}/.mvn", *failures]
    inputs += [path for goal in goals for path in _inputs(goal, steps, checkout)]
    processed = [f"{goal['directory']}/src/main" for goal in goals if _PROCESSORS.match(goal["goal"])]
    processed += [root for step in steps if "-proc:only" in step.options for root in step.roots]
    return Plan(
        copies=[copy for goal in goals if goal["goal"] in _COPIES for copy in _copies(goal)],
        suites=list(filter(None, suites)),
        inputs=sorted(set(inputs)),
        failures=failures,
        left_out=left_out,
        processed=processed,
    )


def _poms(checkout: str) -> Iterator[str]:
    """A parent need not be in the build, and Lombok reads its settings from any folder above a source."""
    for path in files.below(checkout):
        is_own = not re.search(r"/(target|src/(test|it))/", path.removeprefix(checkout))
        if is_own and os.path.basename(path) in ("pom.xml", "lombok.config"):
            yield path


def _copies(goal: Event) -> Iterator[Copy]:
    given = surefire.Configuration(goal["settings"])
    if given.is_on("skip"):
        return
    for directory, target, includes, excludes, is_filtered in goal["more"]["resources"]:
        yield Copy(
            os.path.normpath(os.path.join(goal["directory"], directory)),
            os.path.normpath(os.path.join(given.text("outputDirectory"), target or "")),
            includes,
            [*excludes, *(_NOT_RESOURCES if given.is_on("addDefaultExcludes", True) else ())],
            is_filtered,
        )


def _inputs(goal: Event, steps: Sequence[Compilation], checkout: str) -> Iterator[str]:
    """What a goal may have read. Generators name their folders in their settings, or keep to `src`."""
    folder, name = goal["directory"], goal["goal"]
    if name.startswith("maven-compiler-plugin:"):
        # With no source in it yet, javac was not called.
        compiled = {root for step in steps for root in (*step.roots, step.generated)}
        yield from (root for root in goal["more"]["roots"] if root not in compiled)
    elif name in _COPIES:
        yield from (os.path.join(folder, each) for each in goal["more"]["filters"])
    elif name != _TESTS:
        yield from (f"{folder}/src/main", f"{folder}/src/test")
        for text in _texts(goal["settings"]):
            path = os.path.normpath(os.path.join(folder, text))
            is_own = is_within(path, checkout) and not is_within(path, goal["more"]["build"])
            if is_own and not is_within(folder, path) and "\0" not in path and os.path.exists(path):
                yield path


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for _, each in value if isinstance(value, list) else ():
        yield from _texts(each)
