"""Run mypy --strict and import-linter on the package, laid out as it installs.

With arguments, such as `mining corpus`, mypy checks those subpackages alone.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / "pyproject.toml"
# Source that is not installed.
BESIDE = ("benchmarks",)


def main(only: list[str]) -> int:
    folders = tomllib.loads(CONFIG.read_text())["tool"]["setuptools"]["package-dir"]
    with tempfile.TemporaryDirectory() as tree:
        for package, folder in sorted({**folders, **{name: name for name in BESIDE}}.items()):
            shutil.copytree(ROOT / folder, Path(tree, *package.split(".")))
        packages = [f"--package=fixmine.{name}" for name in only] or [
            f"--package={name}" for name in ("fixmine", *BESIDE)
        ]
        cache = ROOT / ".mypy_cache" / "-".join(only)
        mypy = [sys.executable, "-m", "mypy", f"--config-file={CONFIG}", f"--cache-dir={cache}", *packages]
        checked = subprocess.run(mypy, cwd=tree, stdout=subprocess.PIPE, text=True)
        print(re.sub(r"(?m)^fixmine/(?=\w+/)", "", checked.stdout).replace("fixmine/", "core/"), end="")
        if checked.returncode or only:
            return checked.returncode
        # mypy reports success just as gladly when it has seen only a part of the package.
        sources = sum(1 for folder in folders.values() for _ in (ROOT / folder).rglob("*.py"))
        if int(re.findall(r"(\d+) source files", checked.stdout)[0]) < sources:
            print(f"mypy did not check all {sources} source files")
            return 1
        linter = [
            Path(sys.executable).with_name("lint-imports"),
            str(CONFIG),
            "--no-cache",
            "--no-logo",
        ]
        return subprocess.run(linter, cwd=tree, env={**os.environ, "PYTHONPATH": tree}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
