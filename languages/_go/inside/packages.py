"""Ask `go list` for a module's packages, and tell what each one's tests are built from."""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

_INPUTS = (
    *("GoFiles", "CgoFiles", "CFiles", "CXXFiles", "HFiles", "FFiles", "SFiles", "SysoFiles"),
    *("SwigFiles", "SwigCXXFiles", "EmbedFiles"),
)
_FIELDS = (
    *("ImportPath", "Name", "Dir", "Standard", "DepOnly", "ForTest", "Imports", "Error", "Module"),
    *("TestGoFiles", "XTestGoFiles", "InvalidGoFiles", *_INPUTS),
)


class NotListed(Exception):
    """The module itself cannot be read."""


@dataclass(frozen=True)
class Package:
    """One that has tests. Paths are from the checkout."""

    import_path: str
    name: str
    module: str
    folder: str
    # Those that the build constraints let in, in the order in which their tests run.
    test_files: tuple[str, ...]


def documents(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that a `go` command prints one after another."""
    decoder, at = json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        found, at = decoder.raw_decode(text, at)
        yield found


def first_error(output: str) -> str:
    """What a `go` command says, without its headings and progress."""
    lines = (line for line in output.splitlines() if line.strip())
    said = [line for line in lines if not line.startswith(("#", "FAIL", "go: downloading", "go: finding"))]
    more = (line.strip() for line in said[1:3] if line[0].isspace())
    return " ".join([said[0].removeprefix("./"), *more])[:1000] if said else "go gave no message"


class Graph:
    """Some packages of one module, with all that they and their tests import."""

    def __init__(self, module: str, records: Iterable[dict[str, Any]]) -> None:
        self._module = module
        self._records = {record["ImportPath"]: record for record in records}

    @staticmethod
    def load(
        module: str, patterns: Sequence[str], flags: Sequence[str], variables: Mapping[str, str]
    ) -> "Graph":
        argv = ["go", "list", "-e", "-deps", "-test", f"-json={','.join(_FIELDS)}", *flags, *patterns]
        done = subprocess.run(argv, cwd=module or ".", env=variables, capture_output=True)
        if done.returncode:
            raise NotListed(first_error(done.stderr.decode(errors="replace")))
        return Graph(module, documents(done.stdout.decode(errors="replace")))

    @property
    def lacks_modules(self) -> bool:
        errors = (record["Error"]["Err"] for record in self._records.values() if "Error" in record)
        return any("no required module provides" in each or "missing go.sum" in each for each in errors)

    @property
    def tested(self) -> list[Package]:
        found = []
        for path, record in self._records.items():
            names = (name for key in ("TestGoFiles", "XTestGoFiles") for name in record.get(key, ()))
            invalid = (name for name in record.get("InvalidGoFiles", ()) if name.endswith("_test.go"))
            if (own := dict.fromkeys([*names, *invalid])) and not {"DepOnly", "ForTest"} & record.keys():
                folder = os.path.relpath(record["Dir"])
                files = tuple(os.path.normpath(f"{folder}/{name}") for name in own)
                found.append(Package(path, record.get("Name", "main"), self._module, folder, files))
        return sorted(found, key=lambda package: package.import_path)

    def closure(self, *roots: str) -> set[str]:
        """These packages and all that they import. One that is built anew for a test has its name in brackets."""
        found, waiting = set(), list(roots)
        while waiting:
            if (path := waiting.pop()) not in found and path in self._records:
                found.add(path)
                waiting += self._records[path].get("Imports", ())
        return found

    def sources(self, package: Package) -> dict[str, str]:
        """The checkout's Go files that go into a package's tests, each with the import path of its own package."""
        return {
            os.path.relpath(f"{record['Dir']}/{name}"): record["ImportPath"].partition(" ")[0]
            for record in self._built_from(package)
            if _is_in_checkout(record)
            for name in (*record.get("GoFiles", ()), *record.get("CgoFiles", ()))
        }

    def fingerprint(self, package: Package) -> str | None:
        """A hash of all that a package's tests are built from. None if some of that is missing or unreadable."""
        records = self._built_from(package)
        if not records or any(
            "Error" in each for each in (*records, self._records[f"{package.import_path}.test"])
        ):
            return None
        parts = []
        for record in (each for each in records if not each.get("Standard")):
            names = sorted(name for key in _INPUTS for name in record.get(key, ()))
            files = [f"{record['Dir']}/{name}" for name in names] if _is_in_checkout(record) else []
            # A go.mod sets the language's version, and the defaults of GODEBUG.
            files += filter(None, [record.get("Module", {}).get("GoMod")] if files else [])
            parts.append((record["ImportPath"], record["Dir"], names, list(map(_digest, files))))
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _built_from(self, package: Package) -> list[dict[str, Any]]:
        main = f"{package.import_path}.test"
        return [self._records[path] for path in sorted(self.closure(main) - {main})]


def _is_in_checkout(record: dict[str, Any]) -> bool:
    return f"{record.get('Dir')}/".startswith(f"{os.getcwd()}/")


@cache
def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
