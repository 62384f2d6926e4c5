"""What a build tool did to get from a project's files to its tests. Nothing here is particular to one tool.

Every path is absolute.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Compilation:
    """One call of javac."""

    sources: list[str]
    roots: list[str]
    output: str
    # Where annotation processors write sources.
    generated: str
    class_path: list[str]
    # All others, without those of linters.
    options: list[str]
    jvm_options: list[str]
    is_test: bool


@dataclass(frozen=True)
class Copy:
    """A folder of resources. With no `includes`, all its files count."""

    directory: str
    target: str
    includes: list[str]
    excludes: list[str]
    # Whether the build tool fills in their text.
    is_filtered: bool

    def takes(self, path: str) -> bool:
        inner = path[len(self.directory) + 1 :]
        return is_within(path, self.directory) and selected(inner, self.includes or ["**"], self.excludes)


@dataclass(frozen=True)
class Suite:
    """The tests of one module, and the JVM that runs them. `includes` and `excludes` match class files."""

    classes: str
    directory: str
    class_path: list[str]
    includes: list[str]
    excludes: list[str]
    jvm_options: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    # JUnit 5's tag expressions, or JUnit 4's categories.
    tags: list[str] = field(default_factory=list)
    excluded_tags: list[str] = field(default_factory=list)
    # For the JUnit Platform.
    engines: list[str] = field(default_factory=list)
    excluded_engines: list[str] = field(default_factory=list)
    parameters: dict[str, str] = field(default_factory=dict)
    forks_each_class: bool = False
    # The module that `jvm_options` patch the tests into, if any. Their packages must be opened to JUnit.
    module: str = ""


@dataclass(frozen=True)
class Plan:
    """All but the compilations, which the driver hears of as they are made."""

    copies: list[Copy]
    suites: list[Suite]
    # Files and folders that the build tool or its generators read. A change to one makes the tool run again.
    inputs: list[str]
    # By a module's folder, why it was not built.
    failures: dict[str, str]
    # The goals that had to be left out, beyond those of the lock.
    left_out: list[str] = field(default_factory=list)
    # Folders whose Java files are inputs too, since code is generated from them before they are compiled.
    processed: list[str] = field(default_factory=list)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Plan":
        copies, suites = (
            [Copy(**each) for each in fields["copies"]],
            [Suite(**each) for each in fields["suites"]],
        )
        return Plan(**{**fields, "copies": copies, "suites": suites})


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/")


def selected(path: str, includes: Iterable[str], excludes: Iterable[str]) -> bool:
    return any(_pattern(each).fullmatch(path) for each in includes) and not any(
        _pattern(each).fullmatch(path) for each in excludes
    )


@functools.cache
def _pattern(written: str) -> re.Pattern[str]:
    """One of Ant's, such as `**/*Test.class`, or a regular expression in `%regex[...]`."""
    if written.startswith("%regex["):
        return re.compile(written[7:-1])
    forms = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    text = f"{written}**" if written.endswith("/") else written
    parts = re.findall(r"\*\*/|\*\*|.", text.replace("\\", "/"))
    return re.compile("".join(forms.get(part) or re.escape(part) for part in parts))
