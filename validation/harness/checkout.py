"""Apply a patch to the checkout, then put back the tests and the runner's settings."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from fixmine import diffs
from fixmine.paths import classify, matches
from fixmine.validation.harness import sections
from fixmine.validation.harness.job import Programs, Reference

_GIT = str(Path(sys.executable).with_name("git"))
# Snapshots hold files as git stores them, so no attribute may convert one.
RAW_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding -whitespace\n"
# Honest patches sweep these up by accident, and they could stand in for a test or register a plugin.
_LITTER = ("*.pyc", "*.egg-info", "*.dist-info")


class Refused(Exception):
    """The patch does not apply. The message names the file."""


@dataclass(frozen=True)
class File:
    """A path's content, or a link's target."""

    data: bytes
    mode: int
    link: bool = False

    @property
    def text(self) -> str:
        return self.data.decode(errors="surrogateescape")


@dataclass(frozen=True)
class Change:
    """One path at the base, after the submitted patch, and after the reference's patches."""

    base: File | None
    submitted: File | None
    reference: File | None


def lay(patch: str, reference: Reference, programs: Programs, root: Path) -> dict[str, Change]:
    """Make the tree that gets tested. Returns every path that the patch or the reference touches."""
    with tempfile.TemporaryDirectory() as folder:
        git = _Git(Path(folder, "git"))
        hidden = reference.test_patch + reference.settings_patch
        variant = git.variant_that_applies(patch, root) if patch.strip() else None
        paths = diffs.touched(hidden) | (git.paths(*variant, root) if variant else set())
        base = {path: _read(root, path) for path in sorted(paths)}

        fixed = Path(folder, "fixed")
        fixed.mkdir()
        for path, file in base.items():
            _write(fixed, path, file)
        if hidden and (error := git.apply(hidden, (), fixed)):
            raise RuntimeError(f"the task's own test patch does not apply: {error}")
        if variant and (error := git.apply(*variant, root)):
            raise Refused(error)
        changes = {path: Change(file, _read(root, path), _read(fixed, path)) for path, file in base.items()}

    tests = diffs.touched(reference.test_patch)
    # Deletions first, as a folder may take a file's place.
    for path, change in sorted(changes.items(), key=lambda item: item[1].reference is not None):
        is_test = path not in reference.paths and classify(path, reference.tests, reference.sources) == "test"
        is_litter = path not in reference.paths and matches(path, _LITTER)
        if path in tests or is_test or is_litter or matches(path, programs.runner_files):
            _write(root, path, change.reference)
        else:
            for section in programs.runner_sections.get(path.rpartition("/")[2], ()):
                change = replace(change, submitted=_with_section(path, section, change))
                _write(root, path, change.submitted)
    return changes


def _with_section(path: str, section: str, change: Change) -> File | None:
    if change.submitted is None or change.submitted.link:
        keeps = change.reference and sections.value(path, change.reference.text, section)
        return change.reference if keeps or change.submitted else None
    text = sections.restore(
        path, change.submitted.text, change.reference.text if change.reference else "", section
    )
    return File(text.encode(errors="surrogateescape"), change.submitted.mode)


class _Git:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("objects", "refs", "info"):
            (folder / name).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "info/attributes").write_text(RAW_ATTRIBUTES)

    def variant_that_applies(self, patch: str, tree: Path) -> tuple[str, tuple[str, ...]]:
        """The patch as given; else as it was before an editor or a pipe trimmed it or changed its line ends."""
        ended = patch if patch.endswith("\n") else patch + "\n"
        plain = ended.replace("\r\n", "\n")
        errors = []
        for text, options in dict.fromkeys(
            [
                (ended, ()),
                (plain, ()),
                (plain, ("--ignore-whitespace",)),
                (ended, ("--recount", "--unidiff-zero")),
            ]
        ):
            error = self.apply(text, (*options, "--check"), tree)
            if not error:
                return text, options
            errors.append(error)
        raise Refused(errors[0])

    def paths(self, patch: str, options: tuple[str, ...], tree: Path) -> set[str]:
        # A rename is listed by its new name, so the reverse gives the old one.
        listings = [
            self._run(patch, (*options, "--numstat", "-z", *way), tree).stdout for way in ((), ("-R",))
        ]
        return {os.fsdecode(line.split(b"\t", 2)[2]) for line in b"".join(listings).split(b"\0") if line}

    def apply(self, patch: str, options: tuple[str, ...], tree: Path) -> str:
        done = self._run(patch, options, tree)
        said = done.stderr.decode(errors="replace").replace("error: ", "").strip().splitlines()
        return "; ".join(said[-4:] or ["git apply failed"]) if done.returncode else ""

    def _run(self, patch: str, options: tuple[str, ...], tree: Path) -> "subprocess.CompletedProcess[bytes]":
        command = [_GIT, "-c", "core.quotePath=false", "apply", "--whitespace=nowarn", *options]
        variables = {"GIT_DIR": str(self._folder), "GIT_WORK_TREE": str(tree), "GIT_CONFIG_NOSYSTEM": "1"}
        data = patch.encode(errors="surrogateescape")
        return subprocess.run(command, input=data, cwd=tree, env=variables, capture_output=True)


def _blocked(root: Path, path: str) -> Path | None:
    """A link or a file that stands where a folder above this path should."""
    above = (root / parent for parent in reversed(Path(path).parents[:-1]))
    return next((folder for folder in above if folder.is_symlink() or folder.is_file()), None)


def _read(root: Path, path: str) -> File | None:
    file = root / path
    if _blocked(root, path):
        return None
    if file.is_symlink():
        return File(os.fsencode(os.readlink(file)), 0, link=True)
    return (
        File(file.read_bytes(), 0o755 if file.stat().st_mode & 0o100 else 0o644) if file.is_file() else None
    )


def _write(root: Path, path: str, file: File | None) -> None:
    if _read(root, path) == file:
        return
    target = root / path
    if blocking := _blocked(root, path):
        blocking.unlink()
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    if file is None:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.link:
        target.symlink_to(file.text)
    else:
        target.write_bytes(file.data)
        target.chmod(file.mode)
