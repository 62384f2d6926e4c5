"""Keep the builds of patched trees in the folder that validation's runs share, to start from the nearest."""

import json
import os
import zlib
from contextlib import suppress

from . import files
from .state import Changes, State, changes


class SavedBuilds:
    """Each is stored as its difference from one base. A folder that cannot be written to is only read."""

    def __init__(self, folder: str, base: State) -> None:
        classes = {path: digest for path, digest in base.outputs.items() if path.endswith(".class")}
        key = files.digest(json.dumps([base.plan, base.read, classes], default=vars, sort_keys=True).encode())
        self._builds, self._objects = f"{folder}/builds/{key}", f"{folder}/objects"
        self._base, self._outputs = base, dict(base.outputs)

    def restore_nearest(self, wanted: Changes) -> State | None:
        """Put the outputs of the build in place that leaves least to do, if any leaves less than the base."""

        def work_left(built: Changes) -> tuple[bool, int]:
            differing = {path for path, _ in built.items() ^ wanted.items()}
            return any(self._base.role_of(path) == "input" for path in differing), len(differing)

        names = [path for path in files.below(self._builds) if path.endswith(".json")]
        saved = [json.loads(data) for data in map(files.read, sorted(names)) if data]
        nearest = min(saved, key=lambda each: work_left(each["read"]), default=None)
        if nearest is None or work_left(nearest["read"]) >= work_left({}):
            return None
        written = {path: digest for path, digest in nearest["outputs"].items() if digest}
        try:
            state = State.from_bytes(self._get(nearest["state"]))
            contents = {path: self._get(digest) for path, digest in written.items()}
        except zlib.error:
            # The folder has been pruned.
            return None
        files.remove(nearest["outputs"])
        for path, data in contents.items():
            files.write(path, data)
        return state

    def save(self, read: Changes, state: State) -> None:
        name = f"{self._builds}/{files.digest(json.dumps(read, sort_keys=True).encode())}.json"
        outputs = changes(self._outputs, state.outputs)
        with suppress(OSError):
            if not os.path.exists(name):
                stored = {path: digest and self._put(files.read(path)) for path, digest in outputs.items()}
                entry = {"read": read, "outputs": stored, "state": self._put(state.to_bytes())}
                files.write(name, json.dumps(entry).encode())

    def _get(self, digest: str) -> bytes:
        return zlib.decompress(files.read(f"{self._objects}/{digest}"))

    def _put(self, data: bytes) -> str:
        digest = files.digest(data)
        if not os.path.exists(path := f"{self._objects}/{digest}"):
            files.write(path, zlib.compress(data, 1))
        return digest
