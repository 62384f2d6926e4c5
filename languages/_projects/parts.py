"""Divide a change among the projects that it touches."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fixmine.environments.installer import Installer
from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Locked, Subject
from fixmine.languages._projects.combine import combine
from fixmine.languages._projects.inside.scopes import ANY_FILE, Scope, is_within
from fixmine.languages._projects.layout import TEST_FILES, Layout, Project
from fixmine.languages._projects.locks import COMPOSITE, Member, project_name
from fixmine.languages._registry import ecosystems, language_named
from fixmine.paths import classify

# Python's build compiles these into the package that its tests import.
_EXTENSIONS = ("c", "cpp", "rust")


@dataclass(frozen=True)
class Part:
    """One project's share of a change. `subject` has only its files, and the config's keys for its folder."""

    folder: str
    ecosystem: str
    subject: Subject
    # The projects that share its install, if there are several; `folder` holds them all.
    folders: tuple[str, ...] = ()
    # Projects whose tests its runner might find, and must leave alone.
    others: tuple[str, ...] = ()
    # The change edits its source and none of its tests, so `subject.tests` has those that it had already.
    is_source_only: bool = False
    # Why its tests cannot be run, where that is known without trying. Only `projects_in` gives such a part.
    blocker: str = ""
    # Sentences for the task's evidence.
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return project_name(self.folder, self.ecosystem)

    @property
    def scope(self) -> Scope:
        paths = language_named(self.ecosystem).paths
        own = f"(.*/)?({paths.code}|{paths.test_files})" if paths.code else ANY_FILE
        return Scope(self.folders or (self.folder,), TEST_FILES.get(self.ecosystem, own), self.others)


def parts_of(subject: Subject) -> list[Part]:
    """The part with most of the fix comes first. Raises `Dropped` if one of them cannot be graded."""
    layout = Layout(subject)
    sources = layout.by_project(subject.sources)
    tested, notes = _tested(subject, layout, sources)
    tests = dict(tested)
    for project in sources:
        if project in tested or any(_covers(each, project, layout) for each in tested):
            continue
        existing = () if project.is_sample else layout.existing_tests(project)
        if existing and not layout.why_unsupported(project, existing):
            tests[project] = existing
        elif existing:
            notes.append(f"The tests of {_name(project)} cannot be run, and the change edits none of them.")
    parts = [_part(group, tests, tested, layout) for group in _by_install(list(tests), layout)]
    parts = _with_files(parts, subject, layout)
    parts.sort(key=lambda part: (part.is_source_only, -len(part.subject.sources), part.folder))
    return [replace(parts[0], notes=tuple(notes)), *parts[1:]]


def parts_without_tests(subject: Subject) -> list[Part]:
    """As `parts_of`, for a change that edits no test. The tests that its projects already have stand in."""
    layout = Layout(subject)
    changed = list(layout.by_project(subject.sources))
    tests = [path for project in changed for path in layout.existing_tests(project)]
    if not tests:
        # They may be in a project around it, or beside it in a workspace.
        found = layout.by_project(path for path in subject.tree.entries if classify(path) == "test")
        near = (each for each in found if not changed or any(_covers(each, one, layout) for one in changed))
        tests = [path for project in near for path in layout.existing_tests(project)]
    if not tests:
        raise Dropped(
            "environment", "the code that it changes has no tests that could show that a runner works"
        )
    return parts_of(replace(subject, tests=tuple(sorted(tests))))


def projects_in(subject: Subject) -> list[Part]:
    """Every project of a tree that has tests, each with all of its test files. `subject.tests` has the tree's."""
    layout = Layout(subject)
    files = layout.by_project(subject.tests)
    found = [project for project, paths in files.items() if any(map(layout.holds_tests, paths))]
    if not found:
        return parts_of(subject)
    return [
        Part(
            project.folder,
            project.language,
            layout.subject_of(project, (), files[project]),
            others=tuple(each.folder for each in found if each != project and _meet(project, each, layout)),
            blocker=layout.why_unsupported(project, files[project]),
        )
        for project in [each for each in found if not each.is_sample] or found
    ]


def combined(parts: Sequence[Part], locks: Sequence[Locked], installer: Installer) -> Locked:
    """One lock that runs the tests of every part, each in its own environment."""
    notes = [note for part in parts for note in part.notes]
    if len(parts) == 1 and not parts[0].others:
        return Locked(locks[0].lock, (*locks[0].notes, *notes))
    pairs = list(zip(parts, locks, strict=True))
    notes += [f"It is tested in {' and '.join(part.name for part in parts)}."]
    notes += [f"In {part.name}: {note}" for part, locked in pairs for note in locked.notes]
    return Locked(combine([Member(part.folder, part.scope, each.lock) for part, each in pairs]), tuple(notes))


def _tested(
    subject: Subject, layout: Layout, sources: dict[Project, tuple[str, ...]]
) -> tuple[dict[Project, tuple[str, ...]], list[str]]:
    """The projects whose tests the change edits and that can run them, and a note on each that is left out."""
    edited = layout.by_project(filter(layout.holds_tests, subject.tests))
    edited = {project: paths for project, paths in edited.items() if not project.is_sample} or edited
    blocked = {
        project: why for project in edited if (why := layout.why_unsupported(project, edited[project]))
    }
    tested = {project: paths for project, paths in edited.items() if project not in blocked}
    for project, why in blocked.items():
        is_built_in = project.language in _EXTENSIONS and any(
            each.language == "python" and is_within(project.folder, each.folder) for each in tested
        )
        if len(edited) == 1 and project.is_supported:
            raise Dropped("environment", why)
        if not tested or (project in sources and not is_built_in):
            raise Dropped("environment", f"it changes {_name(project)}, whose tests cannot be run: {why}")
    notes = [f"Its tests in {_name(project)} cannot be run, and are not graded." for project in blocked]
    return tested or _by_support(subject, layout), notes


def _by_support(subject: Subject, layout: Layout) -> dict[Project, tuple[str, ...]]:
    """The projects of a change that edits only its tests' helpers or data."""
    first = subject.tests[0] if subject.tests else ""
    whole = replace(subject, overrides=subject.overrides.at(posixpath.dirname(first)))
    name = next((name for name, each in ecosystems().items() if each.claims(whole)), None)
    if name is None:
        supported = ", ".join(each for each in ecosystems() if each != COMPOSITE)
        raise Dropped("environment", f"its tests are in none of the languages supported: {supported}")
    found: dict[Project, tuple[str, ...]] = {}
    for path in subject.tests:
        project = layout.project_around(path, name)
        found[project] = (*found.get(project, ()), path)
    return {each: paths for each, paths in found.items() if layout.existing_tests(each)} or {
        next(iter(found), Project("", name)): subject.tests
    }


def _covers(tested: Project, changed: Project, layout: Layout) -> bool:
    """Whether the changed project's source is installed with the tested one, and so needs no part of its own."""
    is_inside = changed.language == tested.language == "python" and is_within(changed.folder, tested.folder)
    return is_inside or layout.share_install(tested, changed)


def _meet(project: Project, other: Project, layout: Layout) -> bool:
    """Whether the first one's runner may find the other's tests."""
    if other.language not in (project.language, "custom") or project.language not in TEST_FILES:
        return False
    return is_within(other.folder, project.folder) or (
        project.language == "node" and layout.share_install(project, other)
    )


def _by_install(projects: Sequence[Project], layout: Layout) -> list[list[Project]]:
    groups: list[list[Project]] = []
    for project in projects:
        joined = [group for group in groups if any(layout.share_install(project, each) for each in group)]
        groups = [group for group in groups if group not in joined]
        groups.append(sorted([project, *(each for group in joined for each in group)]))
    return groups


def _part(
    group: Sequence[Project],
    tests: dict[Project, tuple[str, ...]],
    tested: dict[Project, tuple[str, ...]],
    layout: Layout,
) -> Part:
    folders = tuple(project.folder for project in group)
    return Part(
        posixpath.commonpath(folders),
        group[0].language,
        layout.subject_of(group[0], (), sorted(path for project in group for path in tests[project])),
        folders if folders[1:] else (),
        is_source_only=not any(project in tested for project in group),
    )


def _with_files(parts: list[Part], subject: Subject, layout: Layout) -> list[Part]:
    """Give each part its changed files. A part that is alone has them all, but for other projects' tests."""

    def is_in(number: int, path: str, is_source: bool) -> bool:
        if len(parts) == 1:
            return is_source or path in parts[0].subject.tests or not layout.holds_tests(path)
        # Data may be any part's, and code only of one in its language.
        project = layout.project_of(path)
        language = project.language if project and project.is_supported else None
        alike = [at for at, part in enumerate(parts) if language in (None, part.ecosystem)]
        depths = {at: depth for at in alike if (depth := parts[at].scope.depth(path)) is not None}
        if depths:
            return depths.get(number) == max(depths.values())
        # Code that is in no part may be a library that they use.
        return is_source and language == parts[number].ecosystem

    def with_own(number: int, part: Part) -> Part:
        sources = tuple(path for path in subject.sources if is_in(number, path, True))
        tests = {*part.subject.tests, *(path for path in subject.tests if is_in(number, path, False))}
        return replace(part, subject=replace(part.subject, sources=sources, tests=tuple(sorted(tests))))

    return [with_own(number, part) for number, part in enumerate(parts)]


def _name(project: Project) -> str:
    return project_name(project.folder, project.language)
