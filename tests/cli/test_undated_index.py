"""Building and grading where the only index is a company's, which gives no upload date for any file."""

import json
from datetime import date

import pytest
import requests
from pyarrow.parquet import read_table

import fixmine
from fixmine.cache import Cache
from fixmine.environments import toolchains
from fixmine.environments.installer import Installer
from fixmine.environments.runtimes import open_runtime
from fixmine.languages._python.locking.resolver import Resolver
from support.servers.python_index import BACKEND, File, serving, source, wheel

pytestmark = pytest.mark.slow

# The change is of June 2025. Each release of 2026 would break it.
OURS = [
    wheel("setuptools", "1.0", "2025-01-01", files={"setuptools.py": BACKEND}),
    wheel("setuptools", "2.0", "2026-01-01", files={"setuptools.py": "raise ImportError('too new')"}),
    source("shop-rates", "1.0", "2025-02-01", "setuptools", files={"rates.py": "TWICE = 2\n"}),
    source("shop-rates", "2.0", "2026-02-01", "setuptools", files={"rates.py": ""}),
]


def public_wheels(*days):
    """pytest and its dependencies as they were on these days."""
    toolchain = toolchains.solve(["python 3.12.*", "tzdata"], Cache())
    installer = Installer(open_runtime("sandbox", Cache()), Cache())
    resolved = [Resolver(day, toolchain, installer).resolve({"": ["pytest"]}, set())[0] for day in days]
    urls = {package["wheels"][0]["url"] for packages in resolved for package in packages}
    return [File(url.rpartition("/")[2], requests.get(url, timeout=60).content) for url in sorted(urls)]


def test_a_task_is_published_and_graded_with_the_releases_of_its_day(cli, warm_home, monkeypatch):
    files = OURS + public_wheels(date(2025, 6, 1), date(2025, 12, 1))
    (warm_home / "dependencies").unlink()
    (cli.path / "fixmine.toml").write_text("validation = {repeats = 1}\nstrength = {wrong_patches = 1}\n")
    shop = cli.project("shop")
    conftest = "from rates import TWICE\n"
    shop.commit("Use the rates", {"requirements.txt": "shop-rates\n", "tests/conftest.py": conftest})
    cli.fix(shop)

    with serving(files, login="me:hunter2") as url:
        monkeypatch.setenv("PIP_INDEX_URL", url.replace("://", "://me:hunter2@"))
        built = cli("build", "shop", "--store", "store")
    assert built.status == 0, built.out + built.err
    [task] = fixmine.load(cli.path / "store", "v1").to_pylist()
    lock = json.loads(Cache().need_blob(task["environment_id"]))
    assert {"pytest==8.3.5", "shop-rates==1.0"} < set(lock["packages"]["pins"])
    [note] = [line for line in task["evidence"] if "no upload dates" in line]
    assert "pytest, shop-rates" in note

    # As on another machine: nothing is installed, and the index is another.
    (warm_home / "dependencies").rename(warm_home / "set-aside")
    with serving(files, form="json") as url:
        monkeypatch.setenv("PIP_INDEX_URL", url)
        graded = cli("grade", "v1", "--store", "store", "--predictions", "gold", "--out", "results")
    assert graded.status == 0, graded.out + graded.err
    [result] = read_table(cli.path / "results/results.parquet").to_pylist()
    assert result["verdict"] == "resolved"
    assert list((warm_home / "dependencies").glob("*/lib/*/site-packages/rates.py"))
