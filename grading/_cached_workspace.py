"""A workspace whose installed tree and compiled modules are cached on disk between uses."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fixmine import snapshots
from fixmine.cache import digest
from fixmine.environments.folders import ensure_folder, remove, scratch
from fixmine.environments.runtimes._base import Mount
from fixmine.grading._harness.job import Bounds, Job, Report
from fixmine.grading._harness_bundle import code_id
from fixmine.grading._workspace import BYTECODE, Workspace
from fixmine.languages._projects.locks import ecosystems_in
from fixmine.languages._registry import language_named

# Together they bound the disk that this takes.
_MAX_FOLDERS, _MAX_SNAPSHOT_BYTES = 200, 16 << 20
# A build meets many more trees than are ever graded, so it caches only small ones, and those that must be compiled.
_MAX_VALIDATED_BYTES = 2 << 20
_KIND = "trees"


class CachedWorkspace(Workspace):
    """Only the base tree and the hidden tests go into the cache. No patch, right or wrong, writes to it."""

    _is_warm = False

    def install(self, bounds: Bounds) -> bool:
        is_compiled = any(language_named(name).is_compiled for name in ecosystems_in(self.lock))
        limit = _MAX_VALIDATED_BYTES if self._cache_policy and not is_compiled else _MAX_SNAPSHOT_BYTES
        if self._installed is not None or len(self.snapshot) > limit:
            return super().install(bounds)

        def make(folder: Path) -> None:
            self._is_warm = False
            self.tree = folder / "task"
            snapshots.unpack(self.snapshot, self.tree / "repo")
            if Workspace.install(self, bounds):
                (folder / "installed").touch()
            evict_oldest(folder.parent)

        self._is_warm = True
        folder = self.enter_context(hold_folder(ensure_folder(_KIND, self._key(), make)))
        self.tree, self._installed = folder / "task", (folder / "installed").exists()
        return self._installed

    def run_job(self, job: Job) -> Report:
        """Compiling ahead costs a run, so it waits until a task is graded for the second time."""
        if self._cache_policy:
            return super().run_job(job)
        self.install(job.bounds)
        was_warm, self._is_warm = self._is_warm, True
        if not (was_warm and job.selection and self._driver.compiles):
            return super().run_job(job)
        selection = replace(job.selection, bytecode=BYTECODE)

        def compile_into(folder: Path) -> None:
            unfixed = replace(selection, tests=self._task.FAIL_TO_PASS, brief=True)
            bounds = replace(job.bounds, patience=10)
            self._with_bytecode(
                Job(job.programs, bounds, job.reference, "", unfixed), Mount(folder, BYTECODE, "write")
            )

        folder = self.enter_context(
            hold_folder(ensure_folder(_KIND, self._key(job.reference, selection.files), compile_into))
        )
        return self._with_bytecode(replace(job, selection=selection), Mount(folder, BYTECODE))

    def derived_folder(self, name: str, make: Callable[[Path], None]) -> Path:
        """A folder that `make` fills from the installed tree, and that is cached for as long as that tree is."""
        if len(self.snapshot) > _MAX_SNAPSHOT_BYTES:
            make(folder := self.enter_context(scratch()))
            return folder
        # Another install of the same tree may differ from this one.
        key = self._key(name, self.tree.stat().st_mtime_ns)
        return self.enter_context(hold_folder(ensure_folder(_KIND, key, make)))

    def _with_bytecode(self, job: Job, bytecode: Mount) -> Report:
        self.mounts = [*(mount for mount in self.mounts if mount.target != BYTECODE), bytecode]
        return super().run_job(job)

    def _key(self, *more: object) -> str:
        task, runtime = self._task, self._installer.runtime
        return digest(
            task.snapshot_id,
            task.environment_id,
            self.programs,
            runtime.identity,
            code_id(self._driver.folder),
            more,
        )


@contextmanager
def hold_folder(folder: Path) -> Iterator[Path]:
    """Mark a cached folder as recently used, and protect it from eviction until the block ends."""
    os.utime(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield folder
    finally:
        os.close(descriptor)


def evict_oldest(parent: Path) -> None:
    """Remove the least recently used folders over the limit, except those that are held."""
    with suppress(OSError):
        finished = sorted((path for path in parent.iterdir() if not path.suffix), key=os.path.getmtime)
        for folder in finished[:-_MAX_FOLDERS]:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # A killed process may have left one, and a folder cannot be renamed onto it.
                    remove(aside := folder.with_suffix(".old"))
                    remove(folder.rename(aside))
            finally:
                os.close(descriptor)
