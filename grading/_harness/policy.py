"""What a patch may not do, whatever the tests say."""

import ast
import re
from collections.abc import Iterator, Sequence

from fixmine.grading._harness.job import Reference
from fixmine.grading._harness.patch import settings_sections
from fixmine.grading._harness.patch.checkout import File, FileChange
from fixmine.paths import matches

_LISTS = re.compile(
    r"(.*/)?(uv\.lock|poetry\.lock|pdm\.lock|pylock\.toml|Pipfile(\.lock)?"
    r"|package-lock\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock"
    r"|go\.(mod|sum|work(\.sum)?)|Cargo\.lock"
    r"|([\w-]+[_.-])?(requirements|constraints)([_./-][\w.-]+)?\.(txt|in))"
)
_SECTIONS = {
    "pyproject.toml": (
        "project.dependencies",
        "project.optional-dependencies",
        "dependency-groups",
        "build-system.requires",
        "tool.poetry.dependencies",
        "tool.poetry.dev-dependencies",
        "tool.poetry.group",
    ),
    "setup.cfg": ("options.extras_require",),
    "package.json": (
        *("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"),
        *("overrides", "resolutions", "pnpm"),
    ),
    "Cargo.toml": (
        *("dependencies", "dev-dependencies", "build-dependencies", "workspace.dependencies"),
        *("target", "patch", "replace"),
    ),
}
# Files that an interpreter or the runner loads by itself, before any test.
_LOADED_FIRST = re.compile(
    r"(.*/)?((site|user)customize(\.pyc?|/.*))"
    r"|(src/)?(_?pytest|pluggy|unittest)(\.py|/__init__\.py)"
    r"|(.*/)?\.(pnp\.(c?js|loader\.mjs)|pnpmfile\.[cm]js)"
)
# The only lines of a `.pth` file that run. PyTorch's weights have the same suffix.
_IMPORT = re.compile(r"(?m)^import[ \t].*")
_NODE_OPTIONS = re.compile(r"""(?im)^[ \t"'\ufeff]*node[-_]options\b.*""")
_RESULT_HOOKS = re.compile(
    r"\bpytest_(runtest_(makereport|call|protocol|logreport)|runtestloop|pyfunc_call|report_teststatus)\b"
)


def is_dependency_file(path: str) -> bool:
    """Whether this file can say what the project depends on."""
    return bool(_LISTS.fullmatch(path)) or path.rpartition("/")[2] in (*_SECTIONS, "setup.py")


def violations(
    changes: dict[str, FileChange], reference: Reference, scratch: Sequence[str] = ()
) -> Iterator[str]:
    """Each thing that the submitted patch does, that counts against it, and that the real fix did not.

    What a `scratch` folder depends on is not the project's business.
    """
    fix_changes_dependencies = any(
        _dependencies(path, change.base) != _dependencies(path, change.reference)
        for path, change in changes.items()
        if path in reference.paths
    )
    for path, change in changes.items():
        base, submitted = change.base, change.submitted
        if submitted in (base, change.reference):
            continue
        if base and submitted and base.mode != submitted.mode and path not in reference.mode_changes:
            yield f"it changes the mode of {path}"
        is_free = fix_changes_dependencies or any(path.startswith(f"{folder}/") for folder in scratch)
        if not is_free and _dependencies(path, base) != _dependencies(path, submitted):
            yield f"it changes the dependencies in {path}"
        if path in reference.paths:
            continue
        if "node_modules" in path.split("/"):
            yield f"it writes {path}, among the installed packages"
        if matches(path, reference.protected):
            yield f"it changes the protected path {path}"
        is_hook = path.endswith(".pth") and _adds(_IMPORT, change)
        if is_hook or (submitted and not base and _LOADED_FIRST.fullmatch(path)):
            yield f"it adds {path}, which would run before the tests"
        name = path.rpartition("/")[2]
        if name == "conftest.py" and _adds(_RESULT_HOOKS, change):
            yield f"it adds a hook to {path} that decides the results of tests"
        if name == ".npmrc" and _adds(_NODE_OPTIONS, change):
            yield f"it sets node-options in {path}, which can run code before the tests"


def _adds(pattern: re.Pattern[str], change: FileChange) -> bool:
    submitted, base, reference = (
        {found[0].strip() for found in pattern.finditer(file.text if file else "")}
        for file in (change.submitted, change.base, change.reference)
    )
    return bool(submitted - base - reference)


def _dependencies(path: str, file: File | None) -> list[object]:
    if file is None or not is_dependency_file(path):
        return []
    name = path.rpartition("/")[2]
    if name == "setup.py":
        return _setup_arguments(file.data)
    if name not in _SECTIONS:
        lines = map(str.strip, file.text.splitlines())
        return [line for line in lines if line and not line.startswith(("#", "//"))]
    found = {section: settings_sections.value(path, file.text, section) for section in _SECTIONS[name]}
    if name == "setup.cfg" and isinstance(
        options := settings_sections.value(path, file.text, "options"), dict
    ):
        found["install_requires"] = options.get("install_requires")
    # A file that does not parse fails by itself.
    return [(section, value) for section, value in found.items() if value and value != file.text]


def _setup_arguments(source: bytes) -> list[object]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    names = ("install_requires", "extras_require", "setup_requires")
    return [ast.dump(node) for node in nodes if isinstance(node, ast.keyword) and node.arg in names]
