"""Call a project's build back end with the locked build tools. Run in the project's folder.

`backend.py describe TOOLS` prints its metadata as JSON. `backend.py build TOOLS OUT` writes a wheel,
editable if the back end can make one, and prints its name and whether it is.
"""

from __future__ import annotations

import email
import importlib
import json
import os
import re
import site
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

# The repository's Python may have no TOML parser; the grader's has.
_READ_TOML = """import json, tomllib
print(json.dumps(tomllib.load(open("pyproject.toml", "rb")).get("build-system", {})))"""


def _site_packages(prefix: str) -> str:
    return sysconfig.get_path("purelib", vars={"base": prefix, "platbase": prefix})


def _load(tools: str) -> Any:
    system: dict[str, Any] = {}
    if os.path.exists("pyproject.toml"):
        system = json.loads(
            subprocess.check_output(["/opt/fixmine/tools/bin/python", "-IS", "-c", _READ_TOML])
        )
    before = list(sys.path[1:])
    sys.path[:] = [*map(os.path.abspath, system.get("backend-path", [])), *before]
    site.addsitedir(_site_packages(tools))
    # The tools come before the tests' packages. The checkout comes last, for tools that depend on it.
    added = [path for path in sys.path if path not in before]
    standard = [path for path in before if "site-packages" not in path and not path.startswith("/task/")]
    sys.path[:] = [
        *standard,
        *added,
        *(path for path in before if path not in standard),
        os.getcwd(),
        os.path.abspath("src"),
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join(added)
    os.environ["PATH"] = os.pathsep.join([os.path.join(tools, "bin"), os.environ["PATH"]])
    module, _, attribute = system.get("build-backend", "setuptools.build_meta").partition(":")
    backend = importlib.import_module(module)
    if "build-backend" not in system:
        return getattr(backend, "__legacy__", backend)
    for name in filter(None, attribute.split(".")):
        backend = getattr(backend, name)
    return backend


def _watch_setup(arguments: dict[str, Any]) -> None:
    """`tests_require` is in no metadata, so note what setup.py passes."""
    try:
        setuptools: Any = importlib.import_module("setuptools")
    except ImportError:
        return
    real = setuptools.setup

    def setup(**given: Any) -> Any:
        arguments.update(given)
        return real(**given)

    setuptools.setup = setup


def _describe(backend: Any, tools: str) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    _watch_setup(arguments)
    kind = "editable" if hasattr(backend, "build_editable") else "wheel"
    more = list(getattr(backend, f"get_requires_for_build_{kind}", list)())
    folder = tempfile.mkdtemp()
    try:
        if hasattr(backend, "prepare_metadata_for_build_wheel"):
            text = Path(folder, backend.prepare_metadata_for_build_wheel(folder), "METADATA").read_bytes()
        else:
            with zipfile.ZipFile(os.path.join(folder, backend.build_wheel(folder))) as wheel:
                text = wheel.read(
                    next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
                )
    except (Exception, SystemExit):
        if all(_installed(requirement, tools) for requirement in more):
            raise
        return {"build_requires": more}
    metadata = email.message_from_string(text.decode("utf-8", "replace"))
    for_tests = arguments.get("tests_require") or []
    return {
        "name": metadata["Name"] if metadata["Name"] != "UNKNOWN" else "",
        "requires": metadata.get_all("Requires-Dist", []),
        "extras": [re.sub(r"[-_.]+", "-", name).lower() for name in metadata.get_all("Provides-Extra", [])],
        "tests_require": for_tests.splitlines() if isinstance(for_tests, str) else list(for_tests),
        "build_requires": more,
    }


def _installed(requirement: str, tools: str) -> bool:
    name = re.sub(r"[-.]", "_", re.split(r"[^\w.-]", requirement)[0]).lower()
    return any(entry.lower().startswith(name + "-") for entry in os.listdir(_site_packages(tools)))


def _build(backend: Any, out: str) -> dict[str, Any]:
    editable = hasattr(backend, "build_editable")
    name = backend.build_editable(out) if editable else backend.build_wheel(out)
    return {"wheel": os.path.join(out, name), "editable": editable}


def main() -> None:
    action, tools, *out = sys.argv[1:]
    # Back ends print freely, so the answer gets standard output to itself.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        backend = _load(tools)
        json.dump(_describe(backend, tools) if action == "describe" else _build(backend, out[0]), answer)


if __name__ == "__main__":
    main()
