"""Read the settings of one execution of Surefire as a suite."""

import fnmatch
import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from .. import files
from ..plan import Compilation, Suite
from . import artifacts

_INCLUDES = ("**/Test*.java", "**/*Test.java", "**/*Tests.java", "**/*TestCase.java")
_EXCLUDES = ("**/*$*",)
# The scopes that `classpathDependencyScopeExclude` leaves out.
_SCOPES = {
    "compile": ("compile", "provided", "system"),
    "runtime": ("compile", "runtime"),
    "compile+runtime": ("compile", "provided", "system", "runtime"),
}


class Configuration:
    """A goal's settings, as the extension writes them: text, nothing, or pairs of a name and such a value."""

    def __init__(self, pairs: Any) -> None:
        self._values = dict(pairs or ())

    def text(self, name: str) -> str:
        value = self._values.get(name)
        return value.strip() if isinstance(value, str) else ""

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.text(name).lower() == "true" if self.text(name) else default

    def items(self, name: str) -> list[str]:
        """From elements, or from text with commas."""
        value = self._values.get(name) or ()
        texts = [value] if isinstance(value, str) else [each for _, each in value if isinstance(each, str)]
        return [item for text in texts for item in _split(text)]

    def table(self, name: str) -> dict[str, str]:
        """From `<key>value</key>`, or from `<property>` with a name and a value."""
        value, found = self._values.get(name), {}
        for key, each in value if isinstance(value, list) else ():
            if isinstance(each, list):
                key, each = dict(each).get("name"), dict(each).get("value")
            if isinstance(key, str) and isinstance(each, str):
                found[key] = each
        return found


def _split(text: str) -> list[str]:
    return [
        item.strip() for item in re.findall(r"\s*%regex\[.*?\](?=\s*(?:,|$))|[^,]+", text) if item.strip()
    ]


def missing_junit(goal: dict[str, Any]) -> list[str]:
    more = goal["more"]
    versions = {name: version for name, version, _, _ in more["artifacts"]}
    return artifacts.missing_junit(versions, goal["version"], more["pluginDependencies"])


def suite(goal: dict[str, Any], steps: Sequence[Compilation], repository: str, runner: str) -> Suite | None:
    """None, if the project skips these tests."""
    given, more, folder = Configuration(goal["settings"]), goal["more"], goal["directory"]
    if any(map(given.is_on, ("skip", "skipTests", "skipExec"))):
        return None

    def path(name: str) -> str:
        return os.path.normpath(os.path.join(folder, _first_fork(given.text(name))))

    def listed_in(name: str) -> list[str]:
        lines = files.read(path(name)).decode(errors="replace").splitlines()
        return [item for line in lines if not line.startswith("#") for item in _split(line)]

    classes, main = path("testClassesDirectory"), path("classesDirectory")
    class_path = [classes, main, *_libraries(given, more["artifacts"])]
    class_path += [os.path.join(folder, each) for each in given.items("additionalClasspathElements")]
    class_path += [f"{repository}/{artifacts.path_of(each)}" for each in missing_junit(goal)]
    # Our runner needs more of JUnit 4 than these have, and a later one runs their tests.
    if any(
        name == "junit:junit" and artifacts.numbers(version) < (4, 8)
        for name, version, *_ in more["artifacts"]
    ):
        class_path.insert(2, f"{runner}/junit4.jar:{runner}/hamcrest.jar")
    late = more["properties"] | more["userProperties"]
    line = re.sub(
        r"[@$]\{([^}]*)\}", lambda found: late.get(found[1], ""), _first_fork(given.text("argLine"))
    )
    options = [*(["-ea"] if given.is_on("enableAssertions", True) else []), *_words(line)]
    module, module_path = _module_of(main, steps) if given.is_on("useModulePath", True) else ("", [])
    if module:
        options += ["--module-path", os.pathsep.join(module_path), "--patch-module", f"{module}={classes}"]
        options += ["--add-modules", "ALL-MODULE-PATH", "--add-reads", f"{module}=ALL-UNNAMED"]
        class_path = [each for each in class_path if each not in (classes, *module_path)]
    properties = _properties(files.read(path("systemPropertiesFile")).decode("latin-1"))
    properties |= given.table("systemProperties") | given.table("systemPropertyVariables")
    properties = {name: _first_fork(value) for name, value in properties.items()}
    # Ours are among the user's, and are no concern of the tests.
    properties |= {k: v for k, v in more["userProperties"].items() if not k.startswith(("maven.", "aether."))}
    includes = given.items("test") or [*given.items("includes"), *listed_in("includesFile")]
    excludes = [] if given.items("test") else [*given.items("excludes"), *listed_in("excludesFile")]
    return Suite(
        classes=classes,
        directory=path("workingDirectory"),
        class_path=class_path,
        includes=_patterns([each for each in includes if each[0] != "!"] or _INCLUDES),
        excludes=_patterns(
            [*(excludes or _EXCLUDES), *(each[1:] for each in includes if each[0] == "!")], False
        ),
        jvm_options=options,
        module=module,
        properties={"basedir": folder, "localRepository": repository, **properties},
        variables=given.table("environmentVariables"),
        tags=given.items("groups"),
        excluded_tags=given.items("excludedGroups"),
        engines=given.items("includeJUnit5Engines"),
        excluded_engines=given.items("excludeJUnit5Engines"),
        parameters=_properties(given.table("properties").get("configurationParameters", "")),
        forks_each_class=not given.is_on("reuseForks", True)
        or given.text("forkMode") in ("always", "pertest"),
    )


def _libraries(given: Configuration, resolved: Sequence[Sequence[str]]) -> list[str]:
    scopes = _SCOPES.get(given.text("classpathDependencyScopeExclude"), ())
    unwanted = [":".join(each.split(":")[:2]) for each in given.items("classpathDependencyExcludes")]
    return [
        file
        for name, _, scope, file in resolved
        if scope not in scopes and not any(fnmatch.fnmatchcase(name, each) for each in unwanted)
    ]


def _module_of(main: str, steps: Sequence[Compilation]) -> tuple[str, list[str]]:
    """The name of the module whose classes are in this folder, and its module path. Nothing, if it is none."""
    for step in (each for each in steps if each.output == main):
        text = b"".join(files.read(path) for path in step.sources if path.endswith("/module-info.java"))
        code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text.decode(errors="replace"))
        if named := re.search(r"\bmodule\s+([\w.]+)\s*\{", code):
            options = step.options
            paths = options[options.index("--module-path") + 1] if "--module-path" in options else ""
            return named[1], list(dict.fromkeys([main, *filter(None, paths.split(os.pathsep))]))
    return "", []


def _patterns(written: Sequence[str], takes_methods: bool = True) -> list[str]:
    """As patterns for class files. One that names methods takes their whole class, and excludes nothing."""
    found = []
    for each in written:
        if each.startswith("%regex["):
            found.append(each)
        elif takes_methods or "#" not in each:
            name = re.sub(r"\.(java|class|\*)$", "", each.partition("#")[0]).replace(".", "/") or "*"
            found.append(f"{'' if name.startswith('**/') else '**/'}{name.removeprefix('/')}.class")
    return found


def _properties(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^[ \t]*([^#!=:\s]+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", text))


def _first_fork(text: str) -> str:
    return re.sub(r"\$\{surefire\.(fork|thread)Number\}", "1", text)


def _words(line: str) -> list[str]:
    """Quotes group words, and a backslash is a character like any other."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        return line.split()
