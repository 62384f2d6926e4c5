"""Find generated files that a patch includes by accident. They are not applied, so they cannot affect a run."""

import posixpath
import re
from collections.abc import Collection, Sequence

from fixmine.grading._harness.job import Reference
from fixmine.grading._harness.patch.parse import Section
from fixmine.paths import classify, matches

# What tools write as they run. Some of it could replace a test, or register a plugin.
_MADE = re.compile(
    r"(.*?/)??(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.nyc_output|[^/]*\.(egg|dist)-info"
    r"|[^/]*\.py[co]|\.coverage(\.[^/]*)?|\.DS_Store)(?=/|$)"
)
_INSTALLED = re.compile(
    r"(.*?/)??(node_modules|site-packages|__pypackages__|\.venv|\.tox|\.nox|\.eggs|\.pnpm-store)(?=/|$)"
)
_ENVIRONMENT_MARK = re.compile(r"(.+)/(pyvenv\.cfg|conda-meta/history|CACHEDIR\.TAG)")
# The environment was installed beforehand, so no run reads these.
_LOCK = re.compile(
    r"(.*/)?((uv|poetry|pdm|pixi|Pipfile|yarn|bun|deno|Cargo|Gemfile|composer)\.lock|bun\.lockb|pylock(\.\w+)?\.toml"
    r"|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go(\.work)?\.sum)"
)


def split_off(
    sections: Sequence[Section], reference: Reference, built: Collection[str] = ()
) -> tuple[list[Section], list[str]]:
    """The sections to apply, and the files and folders to set aside. `built` are files that the install made."""
    marks = (_ENVIRONMENT_MARK.fullmatch(section.path) for section in sections if section.is_new)
    environments = {mark[1] for mark in marks if mark}
    to_apply, aside = [], []
    for section in sections:
        litter = None if section.path in reference.paths else _litter(section, environments, reference, built)
        if litter:
            aside.append(litter)
        else:
            to_apply.append(section)
    return to_apply, list(dict.fromkeys(aside))


def _litter(
    section: Section, environments: set[str], reference: Reference, built: Collection[str]
) -> str | None:
    path = section.path
    if section.is_new:
        folder = path
        while folder.strip("/"):
            if (folder := posixpath.dirname(folder)) in environments:
                return folder
        if installed := _INSTALLED.match(path):
            return installed[0]
    if made := _MADE.match(path):
        return made[0]
    is_lock = _LOCK.fullmatch(path) and (section.is_new or not matches(path, reference.protected))
    # A plain `git diff` names a binary file, and leaves its content out.
    is_spare = section.is_new or classify(path, reference.tests, reference.sources) == "test"
    is_stray = (is_spare and section.says("Binary files ")) or (section.is_new and path in built)
    return path if is_lock or is_stray else None
