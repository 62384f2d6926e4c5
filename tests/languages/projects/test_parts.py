"""How a change is divided among projects. Nothing is installed or run."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from fixmine.environments.lock import Lock, Packages, Server, Service, Step
from fixmine.errors import Dropped
from fixmine.languages._contract.ecosystem import Locked, Subject
from fixmine.languages._custom.inside import junit
from fixmine.languages._detection import detect
from fixmine.languages._javascript.declarations import runners, workspaces
from fixmine.languages._projects import layout
from fixmine.languages._projects.parts import combined, parts_of, projects_in
from fixmine.languages._registry import ecosystem, ecosystems
from fixmine.paths import classify
from fixmine.settings import Overrides
from support.tasks import Files

DAY = datetime(2025, 6, 2, tzinfo=UTC)


def node(folder, test="vitest", **more):
    manifest = {"name": folder, **more, "scripts": {"test": test, **more.get("scripts", {})}}
    return {f"{folder}/package.json": json.dumps(manifest), f"{folder}/a.js": "", f"{folder}/a.test.js": ""}


def python(folder, *requires):
    name = folder.rpartition("/")[2]
    listed = f'[project]\nname = "{name}"\ndependencies = {json.dumps(requires)}\n'
    return {f"{folder}/pyproject.toml": listed, f"{folder}/a.py": "", f"{folder}/tests/test_a.py": ""}


RUST = {"cli/Cargo.toml": "[package]", "cli/a.rs": "", "cli/a_test.rs": ""}
WORKSPACE = {"package.json": '{"workspaces": ["ui/*"]}'} | node("ui/a") | node("ui/b")
UV = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]'} | python("libs/a") | python("libs/b")
SHOP = python("api") | node("web")


def tree(files):
    return Files({path: text.encode() for path, text in files.items()})


def change(files, touched=None, **keys):
    """It touches these paths, or else all the code."""
    touched = touched.split() if touched else sorted(files)
    sources, tests = (
        tuple(path for path in touched if classify(path) == kind) for kind in ("source", "test")
    )
    return Subject(tree(files), DAY, "1", sources, tests, Overrides(**keys))


def names(parts):
    return [part.name for part in parts]


@pytest.mark.parametrize(
    ("files", "touched", "expected"),
    [
        (SHOP, None, ["api (python)", "web (node)"]),
        (SHOP | {"web/b.js": ""}, None, ["web (node)", "api (python)"]),
        (SHOP, "api/a.py api/tests/test_a.py", ["api (python)"]),
        (SHOP, "api/a.py web/a.js web/a.test.js", ["web (node)", "api (python)"]),
        (SHOP, "api/a.py web/a.js api/tests/conftest.py", ["api (python)", "web (node)"]),
        (
            SHOP | {"web/a.test.js": "import { page } from 'vitest/browser';"},
            "api/a.py api/tests/test_a.py web/a.js",
            ["api (python)"],
        ),
        (SHOP, "web/a.js web/tests/data.json", ["web (node)"]),
        (python("api") | python("worker"), None, ["api (python)", "worker (python)"]),
        (node("admin") | node("web"), None, ["admin (node)", "web (node)"]),
        (WORKSPACE, None, ["ui (node)"]),
        (UV, None, ["libs (python)"]),
        (python("api", "core") | python("core"), None, ["the root (python)"]),
        (python("api", "core") | python("core"), "core/a.py api/tests/test_a.py", ["api (python)"]),
        (python("api") | {"api/tests/fixtures/a.test.js": "", "api/static/a.js": ""}, None, ["api (python)"]),
        (python("api") | python("examples/demo"), None, ["api (python)"]),
        (python("api") | RUST, "api/a.py api/tests/test_a.py cli/a_test.rs", ["api (python)"]),
        (
            python("api") | {"api/Cargo.toml": "", "api/src/a.rs": "", "api/tests/a.rs": ""},
            None,
            ["api (python)"],
        ),
    ],
)
def test_a_change_has_one_part_for_each_install(files, touched, expected):
    assert names(parts_of(change(files, touched))) == expected


def test_each_part_has_its_own_files_and_keys():
    tables = [{"path": "web", "node": "20", "variables": {"B": "2"}}]
    files = SHOP | {"web/tests/data.json": "", "api/schema.sql": ""}
    api, web = (part.subject for part in parts_of(change(files, variables={"A": "1"}, projects=tables)))
    assert (api.sources, api.tests) == (("api/a.py", "api/schema.sql"), ("api/tests/test_a.py",))
    assert (web.sources, web.tests) == (("web/a.js",), ("web/a.test.js", "web/tests/data.json"))
    assert (api.overrides.node, api.overrides.variables) == (None, {"A": "1"})
    assert (web.overrides.node, web.overrides.variables) == ("20", {"A": "1", "B": "2"})


def test_a_change_to_one_project_is_locked_as_it_is():
    subject = change(python("api") | {"api/tests/data.json": "", "tools/a.js": ""})
    (part,) = parts_of(subject)
    assert (part.subject.sources, part.subject.tests) == (subject.sources, subject.tests)
    locked = Locked(Lock("python", "linux-64", (), Packages()))
    assert combined([part], [locked], None) == locked


@pytest.mark.parametrize(
    ("other", "error"),
    [
        (RUST, r"changes cli \(rust\), whose tests cannot be run: .*with the path cli"),
        (
            node("web", "playwright test"),
            r"changes web \(node\), whose tests cannot be run: .*`playwright test`",
        ),
        (
            {"jvm/build.sbt": "", "jvm/src/main/scala/A.scala": "", "jvm/src/test/scala/ATest.scala": ""},
            r"changes jvm \(scala\)",
        ),
    ],
)
def test_a_part_that_cannot_be_graded_refuses_the_change(other, error):
    with pytest.raises(Dropped, match=error):
        parts_of(change(python("api") | other))


def test_source_with_no_tests_that_can_run_is_named_in_the_evidence():
    (part,) = parts_of(change(python("api") | RUST, "api/a.py api/tests/test_a.py cli/a.rs"))
    assert part.notes == ("The tests of cli (rust) cannot be run, and the change edits none of them.",)


def test_a_table_gives_another_language_commands_that_run_in_its_folder():
    table = {"path": "cli", "test": "cargo-test", "junit": "out.xml"}
    api, cli = parts_of(
        change(python("api") | RUST, "api/a.py api/tests/test_a.py cli/a_test.rs", projects=[table])
    )
    assert names([api, cli]) == ["api (python)", "cli (custom)"]
    assert (cli.subject.overrides.test, cli.subject.overrides.junit) == (
        "cd ./cli || exit\ncargo-test",
        "cli/out.xml",
    )


@pytest.mark.parametrize(
    ("files", "keys", "kept"),
    [
        (SHOP, {"build": "make"}, None),
        (python("api"), {"build": "make"}, "make"),
        (SHOP, {"projects": [{"path": "api", "build": "make"}]}, "make"),
    ],
)
def test_node_s_commands_do_not_reach_python_unless_they_can_only_be_meant_for_it(files, keys, kept):
    assert parts_of(change(files, **keys))[0].subject.overrides.build == kept


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('file="spec/a_spec.rb"', "cli/spec/a_spec.rb"),
        ('file="/task/repo/cli/spec/a_spec.rb"', "cli/spec/a_spec.rb"),
        ('classname="a_spec"', "cli/spec/a_spec.rb"),
        ("", "cli"),
    ],
)
def test_a_project_s_report_gives_ids_from_the_repository_s_root(attributes, expected):
    places = junit.Places("/task/repo", ["cli/spec/a_spec.rb", "web/spec/a_spec.rb"], {}, "cli")
    (case,) = junit.cases(f'<testsuite><testcase name="a" {attributes}/></testsuite>'.encode(), places)
    assert case.id == f"{expected}::a"


def test_a_plugin_of_higher_priority_keeps_the_tests_that_it_claims(monkeypatch):
    deno = SimpleNamespace(claims=lambda subject: any(path.startswith("web/") for path in subject.tests))
    monkeypatch.setattr(layout, "ecosystems", lambda: {"deno": deno, **ecosystems()})
    assert names(parts_of(change(SHOP))) == ["the root (deno)", "api (python)"]


def plan_of(part):
    return runners.plan_for(workspaces.find(part.subject))


def test_a_member_s_commands_run_in_its_folder():
    first, second = parts_of(change(WORKSPACE, projects=[{"path": "ui/b", "build": "make", "test": "jest"}]))
    assert (plan_of(first)["build"], plan_of(first)["suites"][0]["runner"]) == ([], "vitest")
    (step,), (suite,) = plan_of(second)["build"], plan_of(second)["suites"]
    assert (step["directory"], suite["directory"], suite["runner"]) == ("ui/b", "ui/b", "jest")


@pytest.mark.parametrize(
    ("test", "builds"),
    [
        ("spawn(path.resolve(__dirname, './dist/index.js'))", True),
        ('fork(join(root, "dist", "index.js"))', True),
        ("expect(outputs).toContain('dist/bundle.js')", False),
    ],
)
def test_a_package_is_built_if_its_tests_start_its_program(test, builds):
    files = node("web", bin={"web": "./dist/index.js"}, scripts={"prepare": "tsc"}) | {"web/a.test.js": test}
    (part,) = parts_of(change(files))
    assert [step["command"] for step in plan_of(part)["build"]] == ["tsc"] * builds


def test_a_tree_has_a_part_for_each_project_and_runners_keep_to_their_own():
    parts = projects_in(
        change(WORKSPACE | python("api") | python("api/plugin") | python("examples/demo") | RUST)
    )
    assert [(part.folder, part.others, bool(part.blocker)) for part in parts] == [
        ("api", ("api/plugin",), False),
        ("api/plugin", (), False),
        ("cli", (), True),
        ("ui/a", ("ui/b",), False),
        ("ui/b", ("ui/a",), False),
    ]


def test_init_detects_each_project_s_keys():
    found = detect(tree(SHOP | node("admin", "jest") | {"api/.python-version": "3.11"}), DAY)
    assert (found.keys, found.projects["api"]["python"]) == ({}, "3.11")
    assert (found.projects["admin"]["test"], found.projects["web"]["test"]) == ("jest", "vitest run")


def test_a_combined_lock_carries_what_its_parts_have():
    parts = parts_of(change(python("api") | python("worker")))
    shared, own = Service("start-db"), Service("start-queue")
    locks = [
        Locked(Lock("python", "linux-64", (), Packages((pin,)), services=services, recoveries=(pin,)))
        for pin, services in (("a==1", (shared,)), ("b==2", (shared, own)))
    ]
    lock = combined(parts, locks, None).lock
    assert lock == combined(parts[::-1], locks[::-1], None).lock
    assert lock.packages.pins == lock.recoveries == ("a==1", "b==2")
    assert [service.start.splitlines()[-1] for service in lock.services] == ["start-db", "start-queue"]
    assert "export PATH=/task/venv-1/bin:/opt/fixmine/parts/1/toolchain/bin:" in lock.services[1].start
    assert ecosystem(lock.ecosystem).driver(lock, "1").variables["PATH"].split(":")[:5] == [
        "/task/venv/bin",
        "/opt/fixmine/toolchain/bin",
        "/task/venv-1/bin",
        "/opt/fixmine/parts/1/toolchain/bin",
        "/usr/bin",
    ]


def test_parts_share_a_server_and_each_step_has_its_own_part_s_variables():
    def locked(name, variables):
        servers, steps = (
            (Server("postgres", (), (5432,), databases=(name,)),),
            (Step("seed"), Step("migrate", name)),
        )
        return Locked(
            Lock("python", "linux-64", (), Packages(), variables=variables, servers=servers, steps=steps)
        )

    locks = [locked("api", {"DB": "api", "ONLY_API": "1"}), locked("worker", {"DB": "worker"})]
    lock = combined(parts_of(change(python("api") | python("worker"))), locks, None).lock
    assert [server.databases for server in lock.servers] == [("api", "worker")]
    assert [(step.directory, step.command, step.variables.get("DB")) for step in lock.steps] == [
        ("", "seed", None),
        ("api", "migrate", None),
        ("worker", "unset ONLY_API; migrate", "worker"),
    ]
    assert lock.steps[2].variables["PATH"].startswith("/task/venv-1/bin:")
