"""A change to a Node project, with no repository around it."""

import json
from datetime import UTC, datetime

from fixmine.languages._contract.ecosystem import Subject
from fixmine.settings import Overrides
from fixmine.snapshots import Entry


class Files:
    """A tree. Dictionaries are written as JSON."""

    def __init__(self, files):
        self._data = {
            path: (json.dumps(each) if isinstance(each, dict) else each).encode()
            for path, each in files.items()
        }
        self.entries = {path: Entry("file", path, len(data)) for path, data in self._data.items()}

    def read(self, path):
        return self._data[path]


def subject(
    files, day="2025-06-02", sources=("index.js",), tests=("test/a.test.js",), base=None, **overrides
):
    moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
    tree = Files({**dict.fromkeys((*sources, *tests), ""), **files})
    return Subject(
        tree,
        moment,
        "0.1.dev1",
        tuple(sources),
        tuple(tests),
        Overrides(**overrides),
        base=base and Files(base),
    )
