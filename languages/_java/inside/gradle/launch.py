"""Run Gradle with our init script, answer what the script asks, and return what it said."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from .. import files, jvm
from ..build import Recording
from ..settings import Settings
from . import tasks
from .tasks import Event

# Those in Gradle's home win over the project's.
_PROPERTIES = {
    "daemon": "false",
    "parallel": "false",
    "caching": "false",
    "configuration-cache": "false",
    "unsafe.configuration-cache": "false",
    "unsafe.isolated-projects": "false",
    "vfs.watch": "false",
    "welcome": "never",
    # The lock has every hash, and no signatures.
    "dependency.verification": "off",
    "java.installations.auto-download": "false",
    "java.installations.auto-detect": "false",
}


@dataclass
class Journal:
    events: list[Event] = field(default_factory=list)
    log: str = ""

    def of(self, kind: str) -> list[Event]:
        return [each for each in self.events if each["event"] == kind]

    def error(self) -> str:
        """What Gradle says went wrong first. Nothing, if it says no such thing."""
        found = re.search(r"(?s)\* What went wrong:\n(.*?)(?:\n\* \w|\Z)", self.log)
        return " ".join(found[1].replace("> ", "").split())[:1200] if found else ""

    def failures(self, root: str) -> dict[str, str]:
        """By its folder, why each project was not built."""
        own = {each["directory"]: each["answer"] for each in self.of("compile") if each["answer"]}
        first = next(iter(own.values()), "") or self.error() or self.log[-600:] or "Gradle gave no message"
        modules, built = self.of("module"), {each["directory"] for each in self.of("built")}
        tested = [each["directory"] for each in modules if each["hasTests"]] if modules else [root]
        return {folder: own.get(folder, first) for folder in tested if folder not in built}


def prepare_home(home: str, settings: Settings, repository: str | None, properties: str = "") -> None:
    """With a `repository`, Gradle takes every artifact from that folder. `properties` are the user's."""
    own = {
        **_PROPERTIES,
        "jvmargs": " ".join([*jvm.quick_start(settings), "-Xmx1g", "-Dfile.encoding=UTF-8"]),
    }
    lines = [properties, *(f"org.gradle.{name}={value}" for name, value in own.items())]
    files.write(f"{home}/gradle.properties", "\n".join(lines).encode())
    job = {"repository": repository, "leftOut": settings.left_out}
    files.write(f"{home}/fixmine.json", json.dumps(job).encode())
    # Scripts run in the order of their names, and the user's must set their mirrors first.
    files.write(f"{home}/init.d/zz-fixmine.gradle", files.read(f"{settings.extension}/init.gradle"))


def is_public(url: str) -> bool:
    """Whether it is in a domain of Maven's or Gradle's makers, as `mavenCentral()` and `gradlePluginPortal()` are."""
    return bool(re.fullmatch(r"https://[\w-]+\.(maven|maven\.apache|gradle)\.org(/[\w/-]*)?", url))


def is_below(url: str, trusted: Sequence[str]) -> bool:
    if re.search(r"[\\\s]|/\.\.(/|$)", unquote(url)):
        return False
    plain = re.sub(r"://[^/]*@", "://", url)
    return any(f"{plain}/".startswith(f"{each.rstrip('/')}/") for each in trusted)


def run(
    settings: Settings,
    home: str,
    arguments: Sequence[str],
    directory: str,
    recording: Recording | None = None,
    trusted: Sequence[str] = (),
) -> Journal:
    """`trusted` are the addresses below which a repository may be asked."""
    journal = Journal()

    def answer(event: Event) -> Any:
        if event["event"] == "repository":
            return is_public(event["url"]) or is_below(event["url"], trusted)
        if event["event"] == "compile" and event["sources"] and recording:
            return recording.compile(tasks.compilation(event))
        return list(map(tasks.notation, tasks.missing_junit(event))) if event["event"] == "test" else ""

    with tempfile.TemporaryDirectory(prefix=".", dir="/tmp") as folder:
        variables = {
            **os.environ,
            "JAVA_HOME": settings.java_home,
            "GRADLE_USER_HOME": home,
            "GRADLE_OPTS": " ".join(jvm.quick_start(settings)),
            "FIXMINE_GRADLE": folder,
        }
        command = [
            "gradle",
            "--no-daemon",
            "--console=plain",
            "--continue",
            "--max-workers=1",
            "--rerun-tasks",
        ]
        command += ["--project-cache-dir", f"{folder}/cache", *arguments]
        with (
            open(_pipe(f"{folder}/requests"), "rb") as requests,
            open(_pipe(f"{folder}/answers"), "wb", buffering=0) as answers,
            open(f"{folder}/log", "wb") as log,
            subprocess.Popen(
                command, cwd=directory, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ) as gradle,
        ):
            try:
                while gradle.poll() is None:
                    if select.select([requests], [], [], 0.05)[0]:
                        journal.events.append(event := json.loads(requests.readline()))
                        event["answer"] = answer(event)
                        answers.write(json.dumps(event["answer"]).encode() + b"\n")
            finally:
                gradle.kill()
                # Even with no daemon, the build has a JVM of its own, which ends some time after the command.
                for each in journal.of("started")[:1]:
                    with suppress(ProcessLookupError):
                        os.kill(int(each["process"]), signal.SIGKILL)
        journal.log = files.read(f"{folder}/log")[-20000:].decode(errors="replace")
    shutil.rmtree(f"{home}/daemon", ignore_errors=True)
    return journal


def _pipe(path: str) -> int:
    """Open at both ends, so that neither side waits for the other to open it."""
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)
