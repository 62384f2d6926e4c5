"""Find generated files that a patch includes by accident. They are not applied, so they cannot affect a run."""

import posixpath
from collections.abc import Collection, Sequence

from fixmine._file_kinds.conventions import names_file, pattern
from fixmine.grading._harness.job import Reference
from fixmine.grading._harness.patch.parse import Section
from fixmine.paths import classify, matches

# A path up to the first name in it that the pattern matches.
_UP_TO = "(.*?/)??{}(?=/|$)"


def split_off(
    sections: Sequence[Section], reference: Reference, built: Collection[str] = ()
) -> tuple[list[Section], list[str]]:
    """The sections to apply, and the files and folders to set aside. `built` are files that the install made."""
    marker = pattern("environment_markers", "(.+)/{}")
    marks = (marker.fullmatch(section.path) for section in sections if section.is_new)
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
        if installed := pattern("installed", _UP_TO).match(path):
            return installed[0]
    if made := pattern("generated", _UP_TO).match(path):
        return made[0]
    # The environment was installed beforehand, so no run reads a lock file.
    is_lock = names_file("lock_files", path) and (section.is_new or not matches(path, reference.protected))
    # A plain `git diff` names a binary file, and leaves its content out.
    is_spare = section.is_new or classify(path, reference.tests, reference.sources) == "test"
    is_stray = (is_spare and section.says("Binary files ")) or (section.is_new and path in built)
    return path if is_lock or is_stray else None
