"""Find what a patch does that is forbidden, even if the tests pass. Each language's `Policy` has the rules."""

import ast
import re
from collections.abc import Iterator, Sequence

from fixmine._file_kinds.conventions import known, names_file, names_folder
from fixmine.grading._harness.job import Reference
from fixmine.grading._harness.patch import settings_sections
from fixmine.grading._harness.patch.checkout import File, FileChange
from fixmine.paths import matches


def is_dependency_file(path: str) -> bool:
    """Whether this file can say what the project depends on."""
    return names_file("dependency_files", path) or any(_dependency_rules(path))


def violations(
    changes: dict[str, FileChange], reference: Reference, scratch: Sequence[str] = ()
) -> Iterator[str]:
    """Each forbidden thing that the submitted patch does and the real fix did not.

    The dependencies of a `scratch` folder are not the project's, and may change.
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
        if names_folder("package_folders", path.split("/")):
            yield f"it writes {path}, among the installed packages"
        if matches(path, reference.protected):
            yield f"it changes the protected path {path}"
        if submitted and not base and names_file("run_first", path):
            yield f"it adds {path}, which would run before the tests"
        for hook in (hook for language in known() for hook in language.policy.hooks):
            if re.fullmatch(f"(?s:.*/)?(?:{hook.files})", path) and _adds(hook.code, change):
                yield hook.message.replace("{path}", path)


def _adds(pattern: str, change: FileChange) -> bool:
    submitted, base, reference = (
        {found[0].strip() for found in re.finditer(pattern, file.text if file else "")}
        for file in (change.submitted, change.base, change.reference)
    )
    return bool(submitted - base - reference)


def _dependency_rules(path: str) -> tuple[list[str], list[str]]:
    """The sections of this file that hold dependencies, and the patterns that match them."""
    name, policies = path.rpartition("/")[2], [language.policy for language in known()]
    return (
        [section for policy in policies for section in policy.dependency_sections.get(name, ())],
        [pattern for policy in policies if (pattern := policy.dependency_patterns.get(name))],
    )


def _dependencies(path: str, file: File | None) -> Sequence[object]:
    if file is None or not is_dependency_file(path):
        return []
    sections, patterns = _dependency_rules(path)
    if patterns:
        return [found[0].split() for pattern in patterns for found in re.finditer(pattern, file.text)]
    if not sections:
        lines = map(str.strip, file.text.splitlines())
        return [line for line in lines if line and not line.startswith(("#", "//"))]
    if path.endswith(".py"):
        return _keyword_arguments(file.data, sections)
    values = ((section, _section(path, file.text, section)) for section in sections)
    # A file that does not parse fails by itself.
    return [(section, value) for section, value in values if value and value != file.text]


def _section(path: str, text: str, name: str) -> object:
    section, _, key = name.partition("#")
    value = settings_sections.value(path, text, section)
    return value.get(key) if key and isinstance(value, dict) else value


def _keyword_arguments(source: bytes, names: Sequence[str]) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    return [ast.dump(node) for node in nodes if isinstance(node, ast.keyword) and node.arg in names]
