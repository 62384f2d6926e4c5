"""What has been built from which files. It goes by their content, never by their times."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from . import files
from .incremental import Unit
from .plan import Compilation, Plan, is_within

Role = Literal["input", "source", "resource"]
# By path, the digest of a file; or None, if it is gone.
Changes = dict[str, str | None]


@dataclass
class State:
    plan: Plan
    units: list[Unit]
    # Digests by path: of the files that the build has written, and of those that it reads.
    outputs: dict[str, str]
    read: dict[str, str] = field(default_factory=dict)
    # javac's message, if the project's own source does not compile. The outputs are then of no use.
    error: str = ""

    def to_bytes(self) -> bytes:
        return json.dumps(self, default=vars).encode()

    @staticmethod
    def from_bytes(data: bytes) -> "State":
        fields: dict[str, Any] = json.loads(data)
        units = [Unit(**{**each, "step": Compilation(**each["step"])}) for each in fields["units"]]
        return State(**{**fields, "plan": Plan.from_json(fields["plan"]), "units": units})

    def role_of(self, path: str) -> Role | None:
        """What a file is to the build. The innermost folder that the plan names decides."""
        if any(unit.holds(path) or path in unit.classes for unit in self.units):
            return "input" if _depth(path, self.plan.processed) >= 0 else "source"
        plan = self.plan
        copies = [each for each in plan.copies if each.takes(path)]
        known = [
            *(root for unit in self.units for root in unit.step.roots),
            *(e.directory for e in plan.copies),
        ]
        if any(each.is_filtered for each in copies) or _depth(path, plan.inputs) >= max(
            _depth(path, known), 0
        ):
            return "input"
        return "resource" if copies else None

    def scan(self) -> dict[str, str]:
        """The files that the build would read now."""
        plan = self.plan
        folders = {*plan.inputs, *(each.directory for each in plan.copies)}
        folders.update(root for unit in self.units for root in unit.step.roots)
        outermost = (each for each in folders if not any(each.startswith(f"{other}/") for other in folders))
        sources = {path for unit in self.units for path in unit.sources}
        paths = {path for folder in outermost for path in files.below(folder)}
        paths.update(filter(os.path.exists, sources - paths))
        return {
            path: files.digest(files.read(path))
            for path in paths - self.outputs.keys()
            if path in sources or self.role_of(path)
        }

    def is_intact(self) -> bool:
        """Whether every output is there, and the class files are the very ones that were compiled."""
        folders = {unit.step.output for unit in self.units}
        found = {path for folder in folders for path in files.below(folder) if path.endswith(".class")}
        return found <= self.outputs.keys() and all(
            files.digest(files.read(path)) == digest if path in found else os.path.lexists(path)
            for path, digest in self.outputs.items()
        )

    def note_outputs(self, paths: Iterable[str]) -> None:
        for path in paths:
            if os.path.lexists(path):
                self.outputs[path] = files.digest(files.read(path))
            else:
                self.outputs.pop(path, None)


def changes(before: dict[str, str], after: dict[str, str]) -> Changes:
    return {
        path: after.get(path) for path in before.keys() | after.keys() if before.get(path) != after.get(path)
    }


def _depth(path: str, folders: Iterable[str]) -> int:
    return max((len(folder) for folder in folders if is_within(path, folder)), default=-1)
