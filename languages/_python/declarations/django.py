"""Find what a Django project's tests need under pytest, where pytest's own settings do not say."""

import posixpath
import re
from collections.abc import Collection, Iterator
from itertools import chain

from fixmine.environments.runtimes._base import REPO
from fixmine.languages._python.declarations.packaging_files import Folder
from fixmine.paths import classify

_NAMED = re.compile(r"""(?:DJANGO_SETTINGS_MODULE["']?\]?\s*[,=:]|--(?:settings|ds)[= ])\s*["']?([\w.]+)""")
_FOR_TESTS = re.compile(r"(?:^|[._])(?:test(?:s|ing)?|ci)(?:$|[._])")
_SETTINGS = re.compile(r"(?:^|/)settings(?:[/_](?:test|testing|ci|dev|development|local))?\.py$")
_SCRIPTS = ("runtests.py", "tests/runtests.py", "manage.py", "tests/manage.py", "tox.ini", "Makefile")
_CONFIGURES = re.compile(r"settings\.configure\(|django\.setup\(|DJANGO_SETTINGS_MODULE")


def variables(folder: Folder, names: Collection[str], pytest_settings: dict[str, object]) -> dict[str, str]:
    """Nothing, if it is no Django project or it sets Django up for pytest itself. `names` are its requirements."""
    conftests = (folder.text(path) for path in folder.files if posixpath.basename(path) == "conftest.py")
    if pytest_settings and (
        re.search(r"(?i)django_settings_module|--ds\b|no:django", str(pytest_settings))
        or any(map(_CONFIGURES.search, conftests))
    ):
        return {}
    if not (module := settings_module(folder, names)):
        return {}
    found = {"DJANGO_SETTINGS_MODULE": module}
    manage = _manage(folder)
    if (root := _root_of(folder, module)) and root == posixpath.dirname(manage):
        found["PYTHONPATH"] = f"{REPO}/{folder.join(root)}"
    if chosen := re.search(r"""DJANGO_CONFIGURATION["'],\s*["'](\w+)""", folder.text(manage)):
        found["DJANGO_CONFIGURATION"] = chosen[1]
    settings = (folder.text(path) for path in folder.files if re.search(r"settings.*\.py$", path))
    if not pytest_settings and any(re.search(r"(?m)^\s*TEST_RUNNER\b", text) for text in settings):
        found["FIXMINE_DJANGO_RUNNER"] = "1"
    return found


def settings_module(folder: Folder, names: Collection[str]) -> str | None:
    """Settings that are for tests, else the first that a script names, else the likeliest in the tree."""
    manage = _manage(folder)
    if "django" not in names and "django" not in folder.text(manage):
        return None
    named = _NAMED.findall("\n".join([*map(folder.text, (*_SCRIPTS, manage)), folder.workflows]))
    usual = [sibling for module in _NAMED.findall(folder.text(manage)) for sibling in _beside(module)]
    # CI that runs `manage.py test` with no other settings shows that the default ones are meant.
    if re.search(r"manage\.py test\b", folder.workflows) and not _NAMED.search(folder.workflows):
        usual = []
    last = ("tests.settings", "tests.test_settings", "test_settings")
    modules = chain(filter(_FOR_TESTS.search, named), usual, named, last, _in_tree(folder, manage))
    return next((str(module) for module in modules if _root_of(folder, module) is not None), None)


def _in_tree(folder: Folder, manage: str) -> Iterator[str]:
    """The site's own modules of settings, with those for tests first, then CI's, then those for development."""
    root = manage.removesuffix("manage.py")
    paths = (
        path.removeprefix(root) for path in folder.files if path.startswith(root) and path.count("/") < 4
    )
    found = (
        [path[:-3].replace("/", ".") for path in paths if _SETTINGS.search(path)]
        if folder.has(manage)
        else []
    )
    yield from sorted(found, key=_rank)


def _rank(module: str) -> tuple[bool, bool, bool, int]:
    """CI's settings may be only for its builds, so they come after those that are named for tests."""
    purposes = _FOR_TESTS.findall(module)
    return "test" not in "".join(purposes), not purposes, module.endswith("settings"), len(module)


def _beside(module: str) -> Iterator[str]:
    """Where projects keep the test settings that go with these."""
    package = module.rpartition(".")[0]
    within = module if module.endswith("settings") else package
    yield from (f"{within}.{name}" for name in ("test", "testing", "tests", "ci"))
    yield from (f"{package}.{name}".lstrip(".") for name in ("test_settings", "settings_test"))


def _manage(folder: Folder) -> str:
    """The manage.py that is nearest to the change's tests, at the root or above them, or else under `src`."""
    found = [path for path in folder.files if posixpath.basename(path) == "manage.py"]
    above = [
        path
        for path in found
        if any(test.startswith(folder.join(path).removesuffix("manage.py")) for test in folder.subject.tests)
    ]
    near = [path for path in found if path.count("/") < 2 and classify(path) == "source"]
    return max(above, key=len, default=near[0] if len(near) == 1 else "manage.py")


def _root_of(folder: Folder, module: str) -> str | None:
    """The folder from which this module can be imported."""
    for root in ("", posixpath.dirname(_manage(folder)), "src"):
        path = posixpath.join(root, module.replace(".", "/"))
        if folder.has(f"{path}.py") or folder.has(f"{path}/__init__.py"):
            return root
    return None
