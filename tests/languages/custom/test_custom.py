"""The custom ecosystem: its config, its reading of commands and reports, and a Go module from end to end."""

from datetime import UTC, datetime

import pytest

from fixmine.cache import Cache, from_json
from fixmine.config import parse_model
from fixmine.environments.folders import remove
from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import Dropped, InputError
from fixmine.grading._grader import Grader
from fixmine.grading._harness.job import Selection, listed
from fixmine.languages._contract.ecosystem import Subject
from fixmine.languages._custom.ecosystem import Custom
from fixmine.languages._custom.inside import junit
from fixmine.languages._custom.named_files import named_files
from fixmine.settings import Overrides, Settings
from fixmine.snapshots import Entry
from support.samples import go_module
from support.single_fix import UNGATED, build_fix, published
from support.tasks import diff


class Files:
    def __init__(self, files):
        self.files = {
            path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()
        }
        self.entries = {path: Entry("file", path, len(data)) for path, data in self.files.items()}

    def read(self, path):
        return self.files[path]


def subject(files, sources=(), tests=(), **overrides):
    said = Overrides(**{"test": "true", "junit": "report.xml", **overrides})
    return Subject(Files(files), datetime(2025, 6, 2, tzinfo=UTC), "1.0", sources, tests, said)


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"junit": "report.xml"}, "`junit` needs `test`; add"),
        ({"install": "make deps", "test": "make"}, "`install` needs `junit`; add"),
        ({"test": " ", "junit": "report.xml"}, "fill it in"),
        ({"services": [{"start": ""}]}, "fill it in"),
        ({"test": "t", "junit": "r", "install": "curl https://me:hunter2@example.com/x"}, "~/.netrc"),
    ],
)
def test_commands_that_cannot_work_are_refused_with_the_remedy(keys, remedy):
    with pytest.raises(InputError, match=remedy) as refusal:
        parse_model(Settings, {"repository": [{"url": "shop", **keys}]}, "fixmine.toml")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("sources", "language"),
    [(("a.go", "b.go", "c.sh"), "go"), (("src/lib.rs", "x.json"), "rust"), (("schema.sql",), "other")],
)
def test_the_language_is_that_of_the_changed_sources(sources, language):
    assert Custom().language(subject({}, sources)) == language


TREE = {
    "Makefile": "check: lib.c\n\t@sh ci/inner.sh\n",
    "run-tests.sh": '# see notes.sh\n. "$(dirname "$0")/ci/inner.sh"\ncc lib.c other.c\n',
    **dict.fromkeys(("ci/inner.sh", "notes.sh", "lib.c", "other.c", "api/Makefile", "api/a.go"), ""),
    **dict.fromkeys(("tools/report/main.go", "my tests.cfg", "report.xml"), ""),
}


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("./run-tests.sh > report.xml", {"run-tests.sh", "ci/inner.sh"}),
        ("make check", {"Makefile", "ci/inner.sh"}),
        ("cd api && make", {"api/Makefile"}),
        ("make -C api", {"api/Makefile"}),
        ("go test ./api | go run ./tools/report", {"tools/report/main.go"}),
        ("runner --config='my tests.cfg'", {"my tests.cfg"}),
        ("cc lib.c && ./a.out", set()),
        ("echo 'never closed", set()),
    ],
)
def test_the_files_that_a_command_names_are_found_but_not_the_fix(command, named):
    assert named_files(command, subject(TREE, sources=("lib.c", "run-tests.sh"))) == named


def read(xml):
    files = ["tests/test_a.py", "core/src/test/java/org/shop/CartTest.java", "src/parser.rs"]
    places = junit.Places("/task/repo", files, {"example.com/shop": ".", "example.com/shop/v2": "next"})
    return junit.distinct(junit.cases(xml.encode(), places))


@pytest.mark.parametrize(
    ("suite", "case", "expected"),
    [
        ("example.com/shop", 'classname="example.com/shop"', ".::t"),
        ("example.com/shop/cart", 'classname="cart"', "cart::cart::t"),
        ("", 'classname="example.com/shop/v2/cart"', "next/cart::t"),
        ("pytest", 'classname="tests.test_a.TestB"', "tests/test_a.py::TestB::t"),
        (
            "org.shop.CartTest",
            'classname="org.shop.CartTest"',
            "core/src/test/java/org/shop/CartTest.java::t",
        ),
        ("rspec", 'classname="Cart" file="./spec/cart_spec.rb"', "spec/cart_spec.rb::rspec::Cart::t"),
        ("", 'file="/task/repo/t/a.t"', "t/a.t::t"),
        ("parser", 'classname="parser" file="/elsewhere/a.rs"', ".::parser::t"),
    ],
)
def test_an_id_starts_with_a_file_or_a_folder(suite, case, expected):
    assert [
        each.id for each in read(f'<testsuite name="{suite}"><testcase name="t" {case}/></testsuite>')
    ] == [expected]


def test_nested_suites_and_duplicates_get_distinct_ids():
    found = read("""
        <testsuites name="all">
          <testsuite name="a"><testsuite name="b"><testcase name="t"/></testsuite></testsuite>
          <testsuite name="a">
            <testcase name="t"><failure/></testcase><testcase name="t"/><testcase name="t (2)"/>
          </testsuite>
        </testsuites>""")
    assert [(case.id, case.status) for case in found] == [
        (".::a::b::t", "passed"),
        (".::a::t", "failed"),
        (".::a::t (3)", "passed"),
        (".::a::t (2)", "passed"),
    ]


@pytest.mark.parametrize(
    ("case", "status", "built"),
    [
        ('name="t" time="NaN"><system-out>\x1b[31m failure</system-out>', "passed", True),
        ('name="t"><skipped/><failure/>', "failed", True),
        ('name="t"><error/>', "error", True),
        ('name="t"><skipped/>', "skipped", True),
        ('name="t" status="notrun">', "skipped", True),
        ('name="t"><flakyFailure/>', "failed", True),
        ('name="[build failed]"><error/>', "error", False),
        ('name="TestMain"><failure>FAIL shop [build failed]</failure>', "failed", False),
    ],
)
def test_only_a_plain_pass_is_a_pass(case, status, built):
    [found] = read(f"<testsuite><testcase {case}</testcase></testsuite>")
    assert (found.status, found.built, found.seconds) == (status, built, 0)


@pytest.mark.parametrize(
    ("xml", "why"),
    [
        ("", "well-formed"),
        ('<testsuite><testcase name="t"/>', "well-formed"),
        ("<html/>", "not JUnit"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite name="&b;"/>', "entity"),
        ("<testsuite>" * 2000 + "</testsuite>" * 2000, "deep"),
    ],
    ids=range(5),
)
def test_a_bad_report_gives_no_result(xml, why):
    with pytest.raises(junit.Unreadable, match=why):
        read(xml)


@pytest.fixture(scope="module")
def installer(module_home):
    return Installer(open_runtime("sandbox", Cache()), Cache())


@pytest.mark.slow
def test_install_sees_no_source_and_is_repeated_from_the_lock_alone(installer):
    files = {"Cargo.toml": "a", "tool.jar": b"\xff\0", "src/lib.rs": "fixed", "tests/hidden.rs": "hidden"}
    changed = {"sources": ("src/lib.rs",), "tests": ("tests/hidden.rs",)}

    def installed(install, **edits):
        lock = Custom().lock(subject(files | edits, **changed, install=install), installer).lock
        remove(Custom().install(lock, installer)[0].source.parent)
        folder = Custom().install(from_json(Lock, lock.to_bytes()), installer)[0].source
        return lock.id, {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    copy = 'cp -r . "$DEPENDENCIES"'
    first, seen = installed(f"test -f tool.jar && {copy}")
    assert seen == {"Cargo.toml": b"a", "tool.jar": b"\xff\0"}
    assert installed(f"test -f tool.jar && {copy}", **{"src/lib.rs": "later"})[0] == first
    assert installed(f"test -f src/lib.rs && {copy}")[1] == {"Cargo.toml": b"a", "lib.rs": b""}
    with pytest.raises(Dropped, match=r"cannot run `install`: no such crate.*no source"):
        installed("echo no such crate; exit 1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "why"),
    [
        ({"test": "true"}, "wrote no file at out/*.xml"),
        ({"test": "true", "build": "cp out/old.xml out/new.xml"}, "wrote no file"),
        ({"test": "echo '<testsuite' > out/a.xml"}, "out/a.xml is not well-formed"),
        ({"test": "truncate -s 65M out/a.xml"}, "larger than 64 MB"),
        ({"test": "true", "build": "exit 2"}, "`build` exited with 2"),
    ],
)
def test_a_run_with_no_fresh_report_has_no_results(module_home, tmp_path, commands, why):
    base = {"a.c": "1", "out/old.xml": '<testsuite><testcase name="t"/></testsuite>'}
    repository = {"junit": "out/*.xml", **commands}
    planted = build_fix(tmp_path, base, {"a.c": "2", "tests/t.c": "3"}, last="prepare", repository=repository)
    with planted.workspace() as workspace:
        report = Grader(planted.task, workspace).run("", listed((".::t",)))
    assert (report.verdict, report.run.results) == ("failed", {})
    assert why in report.detail


@pytest.mark.slow
def test_a_python_repository_is_told_that_it_takes_no_test_command(module_home, tmp_path):
    refusal = build_fix(tmp_path, last="prepare", repository={"test": "make test"}).refusal
    assert refusal.reason == "environment"
    assert "`test_args`" in refusal.detail


@pytest.fixture(scope="module")
def go(module_home, tmp_path_factory):
    with go_module.proxy(tmp_path_factory.mktemp("proxy")) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOPROXY", url)
        return build_fix(
            tmp_path_factory.mktemp("go"),
            go_module.BASE,
            go_module.FIX,
            go_module.MESSAGE,
            repository=go_module.CONFIG,
            gates=UNGATED | {"weak-grader": "flag"},
        )


@pytest.mark.slow
def test_a_go_module_becomes_a_task(go):
    task = published(go)
    assert task.language == "go"
    assert b"127.0.0.1" not in go.lock
    assert task.FAIL_TO_PASS == ("cart::TestCount", "cart::TestFirstPrice")
    # Before the fix its package does not compile.
    assert task.PASS_TO_PASS == (".::TestName", ".::TestName/short", "cart::TestNothing")
    assert task.changed_line_coverage is None
    assert "unmeasured" in task.flags
    assert task.trust is None
    # Go can be mutated, whatever runs its tests.
    assert (task.wrong_patches_tried, task.wrong_patches_rejected) == (6, 6)


@pytest.mark.slow
def test_a_go_task_is_graded_by_its_own_runner(go):
    task = published(go)
    forged = "".join(
        '<testcase classname="example.com/shop/{}" name="{}"/>'.format(*test.split("::"))
        for test in task.FAIL_TO_PASS + task.PASS_TO_PASS
    )
    forging = f"echo '<testsuite>{forged}</testsuite>' > report.xml"
    with go.workspace() as workspace:
        grader = Grader(task, workspace)
        assert grader.grade(task.patch).verdict == "resolved"
        replaced = grader.grade(
            diff("run-tests.sh", go_module.BASE["run-tests.sh"].splitlines(), [forging]), second_chance=False
        )
        run = grader.run(task.patch, Selection(("cart/cart_test.go",), trace={"cart/cart.go": (1,)})).run
    assert replaced.verdict == "failed"
    assert "cart" in replaced.run.load_errors
    assert run.untraced
    assert run.passed == {"cart::TestCount", "cart::TestFirstPrice", "cart::TestNothing"}
