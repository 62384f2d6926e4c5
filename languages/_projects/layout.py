"""Find the project that each file of a repository is in, and the config's keys for it."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from fixmine._file_kinds.browser_tests import BrowserTests
from fixmine._file_kinds.import_graph import TreeFiles
from fixmine._file_kinds.kinds import Kinds
from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._custom.ecosystem import LANGUAGES
from fixmine.languages._custom.manifests import manifests
from fixmine.languages._javascript.declarations import runners, workspaces
from fixmine.languages._javascript.language import TEST_CALL
from fixmine.languages._outlines import outline
from fixmine.languages._projects.inside.scopes import is_within
from fixmine.languages._projects.locks import COMPOSITE
from fixmine.languages._python.declarations.declared_requirements import for_running
from fixmine.languages._python.declarations.lock_files import LOCK_FILES
from fixmine.languages._python.declarations.packaging_files import Folder, dig, strings
from fixmine.languages._python.declarations.requirements import name_of, parse
from fixmine.languages._python.projects import Projects
from fixmine.languages._registry import ecosystems, language_named
from fixmine.languages._tree_paths import above, joined
from fixmine.paths import classify, is_test_module, matches

# The test files of each ecosystem. pytest's plugins also collect documents.
TEST_FILES = {"python": r".*\.(py|txt|md|rst|ya?ml|ipynb)", "node": r".*\.([cm]?[jt]sx?|vue|svelte)"}
_CODE = {**TEST_FILES, "python": r".*\.py[ix]?"}
_BUILT_IN = {*_CODE, "custom", COMPOSITE}
_DATA = re.compile(r"(?i)(^|/)(_*(test)?fixtures_*|test[_-]?data|node_modules|vendor)/")
_SHARED_MANIFEST = re.compile(
    r"(.*/)?(package|deno|bun|yarn|pnpm|pyproject|requirements|uv|poetry)[^/]*", re.I
)


@dataclass(frozen=True, order=True)
class Project:
    """A folder, and the name of its ecosystem or else of its unsupported language."""

    folder: str
    language: str

    @property
    def is_supported(self) -> bool:
        return self.language in ecosystems()

    @property
    def is_sample(self) -> bool:
        """Whether it is among the examples or the docs."""
        return classify(joined(self.folder, "main.py")) == "other"


class Layout:
    """The projects of one commit."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._python = Projects(subject)
        self._tables = sorted(subject.overrides.projects or (), key=lambda table: len(table.path))
        self._found: dict[tuple[str, str], Project | None] = {}

    def project_of(self, path: str) -> Project | None:
        """None for a file in no language, unless the config gives its folder commands of its own."""
        # A plugin may go by any part of a file's name.
        kind = posixpath.splitext(path)[1] if _BUILT_IN.issuperset(ecosystems()) else path
        key = posixpath.dirname(path), kind
        if key not in self._found:
            self._found[key] = self._find(path)
        return self._found[key]

    def project_around(self, path: str, language: str) -> Project:
        """The project of this language that a file is in, whatever the file's own language."""
        directory = posixpath.dirname(path)
        if language == "custom":
            return Project(self._key_folders(directory).get("junit", ""), language)
        if language == "python":
            folder = self._python.owner(path)
        elif language == "node":
            folder = workspaces.package_of(self._subject, path) or ""
        elif project_of := language_named(language).project_of:
            folder = project_of(self._subject, path)
        else:
            folder = self._foreign_root(path) or ""
        # A table makes its folder a project, whether or not a manifest is there.
        tables = (table.path for table in self._tables if is_within(path, table.path))
        return Project(max([folder, *tables], key=len), language)

    def by_project(self, paths: Iterable[str]) -> dict[Project, tuple[str, ...]]:
        found: dict[Project, list[str]] = {}
        for path in paths:
            if project := self.project_of(path):
                found.setdefault(project, []).append(path)
        return {project: tuple(found[project]) for project in sorted(found)}

    def holds_tests(self, path: str) -> bool:
        """Whether a test file has tests of its own, and is not a helper or data."""
        project = self.project_of(path)
        if project is None or _DATA.search(path) or path not in self._subject.tree.entries:
            return False
        if project.language == "node":
            # Mocha and node:test take any name in a folder called `test`.
            return is_test_module(path) or bool(re.search(TEST_CALL, self._subject.text(path)))
        if project.language == "python":
            return is_test_module(path)
        if is_test_module(path):
            return True
        if project.language != "custom" and (parsed := outline(path, self._subject.text(path))):
            return parsed.holds_tests
        return _language(path) is not None and self._foreign_root(path) is not None

    def existing_tests(self, project: Project) -> tuple[str, ...]:
        """All of a project's files that hold tests, apart from browser tests."""
        inside = (path for path in sorted(self._subject.tree.entries) if is_within(path, project.folder))
        own = (path for path in inside if classify(path) == "test" and self.project_of(path) == project)
        browser = BrowserTests(Kinds(TreeFiles(self._subject.tree)))
        return tuple(path for path in own if self.holds_tests(path) and not browser.tool_of(path))

    def subject_of(self, project: Project, sources: Iterable[str], tests: Iterable[str]) -> Subject:
        """The change as one project sees it."""
        keys = self._subject.overrides.at(project.folder)
        folders = self._key_folders(project.folder)
        if project.language == "python":
            # In a folder that also has Node packages, these commands are theirs.
            theirs = [key for key in ("build", "test") if self._has_node(folders.get(key, ""))]
            keys = keys.updated(dict.fromkeys(theirs))
        elif project.language == "custom" and project.folder:
            start = f"cd ./{shlex.quote(project.folder)} || exit\n"
            commands = {key: getattr(keys, key) for key in ("install", "build", "test")}
            keys = keys.updated(
                {key: start + command for key, command in commands.items() if command}
                | {"junit": posixpath.join(project.folder, keys.junit or "")}
            )
        return replace(
            self._subject, sources=tuple(sources), tests=tuple(tests), overrides=keys, key_folders=folders
        )

    def why_unsupported(self, project: Project, tests: Iterable[str]) -> str:
        """What keeps a project's tests from being run, as far as its files show. Empty if nothing does."""
        if not project.is_supported:
            table = (
                f"[[repository.project]] with the path {project.folder}"
                if project.folder
                else "[[repository]]"
            )
            return (
                f"its language is not supported; to run its tests, set `conda`, `test` and `junit` in {table}"
            )
        if project.language == "node":
            try:
                runners.plan_for(workspaces.find(self.subject_of(project, (), tests)))
            except Dropped as failure:
                return failure.detail
        return ""

    def share_install(self, first: Project, second: Project) -> bool:
        """Whether one lock serves both: they are in one workspace, or one requires the other, with the same keys."""
        keys = self._subject.overrides.at
        if first.language != second.language or keys(first.folder) != keys(second.folder):
            return False
        if first.language == "node":
            return len({workspaces.root_of(self._subject, each.folder) for each in (first, second)}) == 1
        if first.language != "python":
            return False
        one, other = (Folder(self._subject, each.folder) for each in (first, second))
        if self._uv_root(one.path) == self._uv_root(other.path):
            return True
        if any(map(one.has, LOCK_FILES)) and any(map(other.has, LOCK_FILES)):
            return False
        return _requires(one, other) or _requires(other, one)

    def _find(self, path: str) -> Project | None:
        keys = self._subject.overrides.at
        if keys(posixpath.dirname(path)).junit:
            language: str | None = "custom"
        else:
            language = next((name for name in ecosystems() if self._is_in(name, path)), _language(path))
        project = self.project_around(path, language) if language else None
        # The table of "." is for the root's project alone, so it is not among those of the file's folder.
        return Project(project.folder, "custom") if project and keys(project.folder).junit else project

    def _is_in(self, language: str, path: str) -> bool:
        """A plugin is asked whether it would claim the file as a test."""
        if language in _CODE:
            return bool(re.fullmatch(_CODE[language], path))
        alone = replace(self._subject, sources=(), tests=(path,))
        return language not in _BUILT_IN and ecosystems()[language].claims(alone)

    def _key_folders(self, folder: str) -> dict[str, str]:
        tables = (t for t in self._tables if t.path == folder or (t.path and is_within(folder, t.path)))
        return {key: table.path for table in tables for key in table.model_fields_set - {"path"}}

    def _has_node(self, folder: str) -> bool:
        return any(
            is_within(path, folder) and posixpath.basename(path) == "package.json" and not _DATA.search(path)
            for path in self._subject.tree.entries
        )

    @cached_property
    def _foreign_roots(self) -> set[str]:
        paths = (path for path in manifests(self._subject.tree) if not _SHARED_MANIFEST.fullmatch(path))
        return set(map(posixpath.dirname, paths))

    def _foreign_root(self, path: str) -> str | None:
        """The nearest folder with a manifest such as go.mod or pom.xml."""
        return next((folder for folder in above(path) if folder in self._foreign_roots), None)

    def _uv_root(self, path: str) -> str:
        for parent in above(path):
            workspace = dig(Folder(self._subject, parent).pyproject, "tool", "uv", "workspace")
            inner = posixpath.relpath(path, parent or ".")
            members, excluded = (strings(dig(workspace, key)) for key in ("members", "exclude"))
            if matches(inner, members) and not matches(inner, excluded):
                return parent
        return path


def _language(path: str) -> str | None:
    """Shell scripts are tools of whatever project they are in."""
    found = LANGUAGES.get(posixpath.splitext(path)[1][1:].lower())
    return None if found == "shell" else found


def _requires(user: Folder, used: Folder) -> bool:
    if not used.name:
        return False
    if used.name in map(name_of, filter(None, map(parse, for_running(user).requires))):
        return True
    name = "[-_.]".join(map(re.escape, used.name.split("-")))
    listed = re.compile(rf"""(?im)(^|["'\s]){name}\s*(["'\[<>=~;]|$)""")
    return any(listed.search(user.text(file)) for file in ("setup.py", "setup.cfg", "requirements.txt"))
