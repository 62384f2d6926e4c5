"""Tell tests from source by name: the runners' conventions, and whole path parts.

Where the files are at hand, `fixmine._file_kinds.kinds` corrects this by what the project ships and imports.
The grader's program imports this module, so it uses the standard library alone.
"""

import fnmatch
import re
from collections.abc import Sequence
from typing import Literal

Kind = Literal["test", "source", "other"]

_SCRIPT = r"[cm]?[jt]sx?"
_TEST_MODULE = re.compile(
    rf"(test_.*|.*_tests?|tests?|unittest_.*)\.py"
    r"|.*_(unit)?test\.(go|rb|exs|dart|cc?|cpp|rs|cljs?)|.*_spec\.(rb|lua|cr)|.*[a-z0-9]Tests\.(cs|fs|vb|swift)|.*\.(bats|feature)"
    rf"|(.*[._-]test|.*[._]spec|.*\.(e2e-spec|e2e|cy|test-d)|test)\.{_SCRIPT}"
)
_TEST_SUPPORT = re.compile(
    rf"conftest\.py|.*\.(snap|ambr)|(setupTests|(jest|vitest)\.setup)\.{_SCRIPT}|test_.*\.pyi"
)
_TEST_FOLDER = re.compile(
    r"(?i:_?tests|(unit|integration|functional|e2e)_?tests?|.+[_-]tests|tests[_-].+"
    r"|test[_-]?(data|cases|files|fixtures|suite|resources|assets)"
    r"|__(tests?|specs?|mocks|snapshots|fixtures|testfixtures)__|cypress|step_definitions)"
    r"|\w*[a-z0-9]((UI)?Tests|Test(Cases|Data|Files|Fixtures))|.+\.(\w*Tests|(Unit|Integration)?Test|Specs)(\.\w+)*"
    r"|(android|common|functional|integration|js|jvm|unit)Test"
)
# Inside a package these names mean helpers that ship: django/test, numpy/testing, openapi/spec.
_TOP_TEST_FOLDERS = {"test", "testing", "spec", "specs", "e2e", "fixtures", "snapshots"}
_WORKSPACES = {"packages", "apps", "libs", "services", "plugins", "projects", "modules", "crates"}

_TOP_OTHER_FOLDERS = {
    *("doc", "docs", "documentation", "man", "licenses", "ci"),
    *("example", "examples", "samples", "bench", "benchmark", "benchmarks"),
}
# Any of these may also be the name of a package or a web app.
_TOP_OTHER_UNLESS_CODE = {"news", "changes", "changelog", "requirements", "website", "demo", "demos"}
_OTHER_FOLDER = re.compile(
    r"\..+|newsfragments|changelog\.d|news\.d|changelogs|releasenotes|docs_src|node_modules"
)
_PROSE_SUFFIX = re.compile(r"\.(md|mdx|markdown|rst|adoc|asciidoc|rdoc)$", re.I)
_NOTICE = re.compile(
    r"(readme|changes|change_?log|history|news|releases?|authors|contributors|contributing|licen[cs]e|copying"
    r"|notice|codeowners|citation|todo|thanks)(-[\w-]+)?(\.(txt|cff))?",
    re.I,
)
_TOOLING = re.compile(
    r"\..+|.*[.-]lock(\.(json|ya?ml))?|bun\.lockb|npm-shrinkwrap\.json|pylock\..*toml|go\.(mod|sum|work)"
    r"|pyproject\.toml|setup\.cfg|(tox|pytest|mypy)\.(ini|toml)|(ruff|uv|hatch)\.toml|noxfile\.py|Pipfile"
    r"|MANIFEST\.in|(.*[_-])?(requirements|constraints)([_.-].*)?\.(txt|in)|package\.json"
    r"|[jt]sconfig.*\.json|pnpm-workspace\.yaml|(Docker|Make|Jenkins|[Jj]ust)file(\.(?!py$).*)?"
    rf"|docker-compose.*\.ya?ml|(jest|vitest|eslint|prettier|playwright|karma)\.conf(ig)?\.({_SCRIPT}|json)"
)
_CODE = re.compile(rf".*\.(py[ix]?|pxd|{_SCRIPT}|vue|svelte|go|rs|[ch](pp|c)?|java|rb|sql|lark|g4|proto)")
_CI = re.compile(
    r"\.(github/(workflows|actions)|gitlab/ci|circleci|buildkite|woodpecker|teamcity|azure-pipelines|ci)/.*|ci/.*"
    r"|(.*/)?([^/]*\.gitlab-ci\.ya?ml|Jenkinsfile[^/]*)"
    r"|\.?(travis|drone|woodpecker|cirrus|appveyor|(azure|bitbucket)-pipelines|cloudbuild|buildspec)\.ya?ml"
)
_TOP_TOOLING = re.compile(rf"setup\.py|.*\.config\.{_SCRIPT}")
_TEMPLATE_FOLDERS = {"templates", "template", "prompts"}


def matches(path: str, globs: Sequence[str]) -> bool:
    """Whether a glob names this path or a folder above it. `*` crosses folders; `**/` may match none."""
    patterns = {
        form.removeprefix("./").strip("/") for glob in globs for form in (glob, glob.replace("**/", ""))
    }
    return any(
        fnmatch.fnmatchcase(path, pattern) or fnmatch.fnmatchcase(path, pattern + "/*")
        for pattern in patterns
    )


def classify(path: str, tests: Sequence[str] = (), sources: Sequence[str] = ()) -> Kind:
    """What a path is. `tests` and `sources` are a repository's own globs, and win.

    Source is code or data that ships. Docs, changelogs, examples, CI, packaging and lock files are other.
    """
    if matches(path, sources):
        return "source"
    if matches(path, tests):
        return "test"
    *folders, name = path.split("/")
    if _is_test(folders, name):
        return "test"
    return "other" if _is_other(folders, name) else "source"


def is_test_module(path: str) -> bool:
    """Whether a runner would look for tests in this file, going by its name."""
    *folders, name = path.split("/")
    if {"__mocks__", "__fixtures__", "__snapshots__"} & set(folders):
        return False
    if "__tests__" in folders and re.fullmatch(rf".*\.{_SCRIPT}", name):
        return True
    return bool(_TEST_MODULE.fullmatch(name))


def is_code(path: str) -> bool:
    """Whether this file is in a programming language, going by its name."""
    return bool(_CODE.fullmatch(path))


def is_ci(path: str) -> bool:
    """Whether this file tells a CI service what to run."""
    return bool(_CI.fullmatch(path))


def is_housekeeping(path: str) -> bool:
    """Whether this is a README, a changelog, a licence, a tool's settings or the like."""
    name = path.rpartition("/")[2]
    return bool(_NOTICE.fullmatch(_PROSE_SUFFIX.sub("", name)) or _TOOLING.fullmatch(name))


def _within_project(folders: list[str]) -> list[str]:
    """The folders below a workspace member's own root."""
    return folders[2:] if len(folders) > 1 and folders[0] in _WORKSPACES else folders


def _is_test(folders: list[str], name: str) -> bool:
    if any(_TEST_FOLDER.fullmatch(folder) for folder in folders) or _TEST_SUPPORT.fullmatch(name):
        return True
    inner = _within_project(folders)
    if inner and inner[0].lower() in _TOP_TEST_FOLDERS:
        return True
    if name == "test.py":
        # No runner collects it by default, and in a package it ships: werkzeug/test.py, commands/test.py.
        return not inner or "test" in folders
    if _TEST_MODULE.fullmatch(name) or ("spec" in folders and name.endswith(".rb")):
        return True
    if "test" not in folders:
        return False
    above = folders[: folders.index("test")]
    return above[-1] == "src" or not name.endswith((".py", ".pyi")) or folders[-1] != "test"


def _is_other(folders: list[str], name: str) -> bool:
    inner = _within_project(folders)
    if any(_OTHER_FOLDER.fullmatch(folder) for folder in folders):
        return True
    if inner and inner[0].lower() in _TOP_OTHER_FOLDERS:
        return True
    if _TEMPLATE_FOLDERS & set(folders):
        return False
    if inner and inner[0].lower() in _TOP_OTHER_UNLESS_CODE and not name.endswith(".py"):
        return True
    if _PROSE_SUFFIX.search(name) or is_housekeeping(name):
        return True
    return bool(not inner and _TOP_TOOLING.fullmatch(name)) or not (folders or _CODE.fullmatch(name))
