import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from support.repos import Repo

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]


def run(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A committed copy of the checkout, since setuptools leaves a build folder wherever it builds."""
    repo = Repo(tmp_path_factory.mktemp("source") / "fixmine")
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    for name in [*FOLDERS.values(), "demo", "tests"]:
        shutil.copytree(ROOT / name, repo.path / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repo.path)
    repo.commit("The checkout")
    return repo.path


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "wheels", source, cwd=source.parent)
    [built] = (source.parent / "wheels").iterdir()
    return built


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("project") / "shop")
    repo.commit(
        "Start",
        {
            ".python-version": "3.12\n",
            "requirements.txt": "pytest\n",
            "prices.py": "def double(n):\n    return n\n",
        },
    )
    repo.commit(
        "Fix doubling of prices\n\n`double(5)` returns 5, but it should return 10: twice any amount.",
        {
            "prices.py": "def double(n):\n    return n * 2\n",
            "tests/test_prices.py": "import prices\n\ndef test_five():\n    assert prices.double(5) == 10\n",
        },
    )
    return repo.path


def test_wheel_holds_exactly_the_source_and_templates(source, wheel):
    expected = {
        f"{package.replace('.', '/')}/{path.relative_to(source / folder)}"
        for package, folder in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert "fixmine/corpus/_reports/templates/report.html.jinja" in expected
    assert {"fixmine/_pages/templates/base.html.jinja", "fixmine/_pages/static/review.js"} <= expected


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_installs_and_builds_outside_the_checkout(form, source, wheel, project, module_home, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv" / "bin" / "python"
    target = wheel if form == "wheel" else f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target, cwd=tmp_path)
    # This lends the dependencies. A folder named in a .pth file has its own .pth files ignored,
    # and one of those is the editable checkout.
    [packages] = (tmp_path / "venv").glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = "import fixmine.cli; print(fixmine.__file__, fixmine.cli.__file__, sep='|')"
    assert all(
        Path(file).is_relative_to(packages) for file in run(python, "-c", where, cwd=tmp_path).split("|")
    )

    built = json.loads(run(python.with_name("fixmine"), "build", project, "--json", cwd=tmp_path))
    assert (built["version"], built["tasks"]) == ("v1", 1)
    assert (tmp_path / "corpus-store" / "v1" / "report.html").is_file()
