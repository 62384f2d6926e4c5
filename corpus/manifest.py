"""The format of a version's `manifest.json`, and the paths of its files."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue

from fixmine.records import SplitName

FORMAT_VERSION = 1

# In a version's folder.
MANIFEST = "manifest.json"
CARD = "README.md"
REPORT = "report.html"
LEDGER_FILE = "audit/candidates.parquet"
BINDINGS_FILE = "audit/splits.parquet"
# Why tasks left working, and which were retired into it, for readers who cannot see the ledger. Absent if none did.
# The underscore keeps it from programs that read the folder as one Parquet data set.
MOVES_FILE = "working/_moves.json"
# The Great Expectations suite and its results. Versions from the first release have neither.
SUITE_FILE = "expectations/suite.json"
SUITE_RESULTS_FILE = "expectations/results.json"
# Running and grading tasks needs none of these, so a reader may lack access to them.
OPTIONAL_FILES = (CARD, REPORT, SUITE_FILE, SUITE_RESULTS_FILE)

# At the top of a pulled copy.
COPY_MARK = "copy.json"
COPY_TABLE = "tasks.parquet"
# At the top of an export, which keeps its copy of the store in a subfolder.
EXPORT_MARK = "export.json"
EXPORT_STORE = "store"

# A manifest says which paths a pull writes, so none may lead out of its folder.
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
InnerPath = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


def table_path(split: SplitName) -> str:
    """A split's table, in a version's folder."""
    return f"{split}/tasks.parquet"


def object_path(split: SplitName, object_id: str) -> str:
    """A snapshot or a lock, from the store's root."""
    return f"objects/{split}/{object_id}"


class Stratum(BaseModel, frozen=True):
    """How many tasks of one repository and change type each split has."""

    repo: str
    change_type: str
    working: int
    holdout: int


class RepositoryState(BaseModel, frozen=True):
    """What a build did with a repository. `rewritten` counts tasks whose commits are no longer on its branch."""

    state: Literal["mined", "failed", "not-mined", "dropped"]
    rewritten: int = 0


class Manifest(BaseModel, frozen=True):
    """A version's `manifest.json`. `parent` is a pin, and `files` maps each path to its SHA-256."""

    format_version: int
    version: str
    parent: str | None
    created_at: datetime
    tasks: int
    splits: dict[SplitName, int]
    strata: tuple[Stratum, ...]
    exposed_holdout_tasks: int
    heads: dict[str, str]
    settings: dict[str, JsonValue]
    tools: dict[str, str]
    enforced: dict[str, str]
    files: dict[InnerPath, Sha256]
    objects: dict[SplitName, tuple[Sha256, ...]]
    # These three are empty in a version from before they were recorded.
    canary: str = ""
    repositories: dict[str, RepositoryState] = {}
    # A hash of each split's ids and task hashes, which tells whether it changed without naming a task.
    task_sets: dict[SplitName, Sha256] = {}


class Selected(BaseModel, frozen=True):
    """What a copy of some tasks holds: the SHA-256 of its table, and their snapshots and locks."""

    table: Sha256
    objects: tuple[Sha256, ...]


class CopyMark(BaseModel, frozen=True):
    """Marks a pulled copy: a store with only one split of one version, or a `selection` from that split."""

    pin: str
    split: SplitName
    selection: Selected | None = None

    def holds(self, path: str) -> bool:
        """Whether a file of the version's folder belongs in this copy. The report lists working tasks."""
        if self.selection:
            return path == table_path(self.split)
        if path == REPORT:
            return self.split == "working"
        return path in (*OPTIONAL_FILES, table_path(self.split))

    def narrowed(self, manifest: Manifest) -> Manifest:
        """The manifest, with a selection's table and objects in place of its split's."""
        if not self.selection:
            return manifest
        files = {**manifest.files, table_path(self.split): self.selection.table}
        objects = {**manifest.objects, self.split: self.selection.objects}
        return manifest.model_copy(update={"files": files, "objects": objects})
