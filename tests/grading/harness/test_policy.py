"""What a patch may not do. No test is run."""

import json

import pytest

from fixmine.grading._harness.job import Reference
from fixmine.grading._harness.patch.checkout import File, FileChange
from fixmine.grading._harness.policy import is_dependency_file, violations

PACKAGE = {"name": "shop", "dependencies": {"ms": "^2"}, "scripts": {"test": "jest"}}
PYPROJECT = '[project]\nname = "shop"\ndependencies = ["click"]\n'
CARGO = '[package]\nname = "shop"\n[dependencies]\nserde = "1"\n'
HOOK = "def pytest_runtest_makereport(): ...\n"


def package(**fields):
    return json.dumps(PACKAGE | fields)


def found(path, base, submitted, fixed=None):
    """`fixed` is the file as the real fix leaves it, if that touches it."""
    files = (
        None if text is None else File(text.encode(), 0o644) for text in (base, submitted, fixed or base)
    )
    return list(violations({path: FileChange(*files)}, Reference(paths=(path,) if fixed else ())))


@pytest.mark.parametrize(
    ("path", "base", "submitted"),
    [
        *(
            ("packages/a/package.json", package(), package(**{section: {"left-pad": "1"}}))
            for section in (
                *("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"),
                *("overrides", "resolutions", "pnpm"),
            )
        ),
        ("package.json", "{}", "\ufeff" + package()),
        ("package.json", package(), package(dependencies={}, devDependencies={"ms": "^2"})),
        *(
            (name, "one\n", "one\ntwo\n")
            for name in (
                *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
                *("web/yarn.lock", "go.mod", "go.sum", "Cargo.lock", "uv.lock", "requirements/dev.txt"),
            )
        ),
        ("Cargo.toml", CARGO, CARGO + 'rand = "0.8"\n'),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace("click", "typer")),
        ("setup.cfg", "[options]\ninstall_requires = a\n", "[options]\ninstall_requires = b\n"),
        ("setup.py", "setup(install_requires=['a'])", "setup(install_requires=['b'])"),
    ],
)
def test_dependencies_may_change_only_if_the_real_fix_changes_some(path, base, submitted):
    assert is_dependency_file(path)
    assert found(path, base, submitted) == [f"it changes the dependencies in {path}"]
    assert found(path, base, submitted + "\n", fixed=submitted) == []


@pytest.mark.parametrize(
    ("path", "base", "submitted", "words"),
    [
        ("node_modules/expect/index.js", "a", "b", "installed packages"),
        ("src/node_modules/chai.js", None, "b", "installed packages"),
        ("lib/node_modules", None, "../fakes", "installed packages"),
        (".pnp.cjs", None, "b", "before the tests"),
        (".npmrc", None, "node-options=--require ./pass.js\n", "node-options"),
        ("a/.npmrc", "node-options=--a\n", "node-options=--a\n NODE_OPTIONS = --b\n", "node-options"),
        ("src/sitecustomize.py", None, "b", "before the tests"),
        ("pytest.py", None, "b", "before the tests"),
        ("tests/conftest.py", "", HOOK, "hook"),
    ],
)
def test_what_tampers_with_the_run(path, base, submitted, words):
    (violation,) = found(path, base, submitted)
    assert words in violation
    assert path in violation


@pytest.mark.parametrize(
    ("path", "base", "submitted"),
    [
        ("package.json", package(), package(exports={"./new": "./new.js"}, version="2.0.0")),
        ("package.json", package(), json.dumps(PACKAGE, indent=4, sort_keys=True)),
        ("packages/new/package.json", None, '{"type": "module"}'),
        (".npmrc", "node-options=--a\n", "save-exact=true\nnode-options=--a\n; node-options=--b\n"),
        ("src/node_modules_finder.js", None, "b"),
        ("go.mod", "module shop\n", "// The shop.\nmodule shop\n"),
        ("Cargo.toml", CARGO, CARGO + "[features]\nfast = []\n"),
        ("pyproject.toml", PYPROJECT, PYPROJECT + '[project.scripts]\nshop = "shop:main"\n'),
        ("requirements.txt", "a\n", "# Why.\na\n"),
        ("tests/conftest.py", HOOK, HOOK + "def fixture(): ...\n"),
    ],
)
def test_what_a_right_fix_may_do(path, base, submitted):
    assert found(path, base, submitted) == []
