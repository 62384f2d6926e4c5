"""Build the project offline with Gradle, and make a plan of what it did."""

import glob
import hashlib
import os
import re
import shutil
import string
from collections.abc import Iterator

from .. import files
from ..build import Recording
from ..plan import Copy, Plan, is_within
from ..settings import Settings
from . import launch, tasks
from .launch import Journal

# In the state's folder. An agent's Gradle uses it too.
HOME = "gradle"
BUILD_FILES = re.compile(
    r"(.*/)?([^/]*\.(gradle|gradle\.kts|lockfile|versions\.toml)|gradle\.properties|(buildSrc|build-logic)/.*)"
)
_NOT_RESOURCES = ["**/.gitignore", "**/.gitattributes", "**/.cvsignore", "**/.DS_Store", "**/*~"]


def record(settings: Settings, recording: Recording, earlier: Plan | None) -> Plan:
    checkout = recording.checkout
    root = os.path.normpath(os.path.join(checkout, settings.directory))
    home = f"{settings.state_folder(checkout)}/{HOME}"
    launch.prepare_home(home, settings, settings.repository)
    _serve_wrapper(root, home)
    journal = launch.run(settings, home, [*settings.arguments, "test"], root, recording)
    # Gradle can make these again, and they would add some 200 MB to each task.
    files.remove(glob.glob(f"{glob.escape(home)}/caches/*/generated-gradle-jars/*.jar"))
    failures = journal.failures(root)
    return Plan(
        copies=[
            Copy(folder, task["target"], [], _NOT_RESOURCES, task["isFiltered"])
            for task in journal.of("task")
            for folder in task.get("resources", ())
        ],
        suites=[
            tasks.suite(task, settings.repository, settings.runner)
            for task in journal.of("test")
            if tasks.uses_junit(task) and task["classes"]
        ],
        inputs=sorted({*_inputs(journal, checkout), *failures}),
        failures=failures,
    )


def _inputs(journal: Journal, checkout: str) -> Iterator[str]:
    built = [each["build"] for each in journal.of("module")]

    def is_own(path: str, *others: str) -> bool:
        return is_within(path, checkout) and not any(is_within(path, each) for each in (*built, *others))

    for path in filter(is_own, files.below(checkout)):
        if BUILD_FILES.fullmatch(path.removeprefix(checkout)) or path.endswith("/lombok.config"):
            yield path
    # Gradle compiles these itself.
    yield from filter(is_own, (each["directory"] for each in journal.of("included")))
    for task in journal.of("compile"):
        # With no source in them yet, javac was not called.
        yield from () if task["sources"] else filter(is_own, task["roots"])
    for task in journal.of("task"):
        yield from (path for path in task["inputs"] if is_own(path, *task.get("resources", ())))
        if "resources" not in task:
            # A generator may read a new file, or one that it does not declare.
            yield from (f"{task['directory']}/src/main", f"{task['directory']}/src/test")


def _serve_wrapper(root: str, home: str) -> None:
    """Put the toolchain's Gradle where `./gradlew` would have downloaded one."""
    text = files.read(f"{root}/gradle/wrapper/gradle-wrapper.properties").decode(errors="replace")
    found = re.search(r"(?m)^distributionUrl\s*=\s*(\S*/(\w[\w.-]*)\.zip)\s*$", text.replace("\\", ""))
    if not found or not (program := shutil.which("gradle")):
        return
    # The wrapper writes the MD5 of the URL in base 36.
    number, name = int(hashlib.md5(found[1].encode(), usedforsecurity=False).hexdigest(), 16), ""
    while number:
        number, digit = divmod(number, 36)
        name = (string.digits + string.ascii_lowercase)[digit] + name
    folder = f"{home}/wrapper/dists/{found[2]}/{name}"
    if not os.path.exists(folder):
        files.write(f"{folder}/{found[2]}.zip.ok", b"")
        os.symlink(os.path.dirname(os.path.dirname(os.path.realpath(program))), f"{folder}/gradle")
