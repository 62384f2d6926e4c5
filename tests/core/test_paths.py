import pytest

from fixmine.paths import classify, is_ci, is_test_module, matches

TESTS = """
tests/test_a.py tests/data/input.txt tests/README.md conftest.py src/pkg/conftest.py test/helpers.py
testing/plugin.py pkg/tests/helpers.py pkg/parser_test.py app/tests.py src/appTestCases/input.txt test.py
pkg/test/test_a.py pkg/test/input.json integration_tests/run.py src/a.test.ts lib/a.spec.js
src/__tests__/a.tsx src/__mocks__/fs.js src/__snapshots__/a.snap packages/core/test/setup.ts
server/mux_test.go server/testdata/in.txt src/test/java/A.java
spec/models/user_spec.rb engines/pay/spec/models/card_spec.rb engines/pay/spec/support/cards.rb lib/cart_test.rb
Acme.UnitTests/CartFacts.cs src/Acme.Tests.Unit/Cart.cs Acme.Specs/Cart.cs Sources/CartTests.swift src/cart.cy.ts
web/cypress/support/commands.ts src/login.e2e.ts app/src/androidTest/A.kt src/integrationTest/java/A.java
lib/cart_test.exs src/cart_test.cc"""
SOURCE = """src/contest.py src/latest/api.py src/click/testing.py numpy/testing/utils.py django/test/client.py
src/werkzeug/test.py src/_pytest/fixtures.py pkg/templates/mail.md pkg/grammar.lark src/speedups.c six.py
pkg/data/zones.json news/models.py pkg/history.py pkg/lock.py pkg/setup.py index.js src/openapi/spec/a.ts
src/attestation/keys.py cmd/main.go src/contests/entry.py src/main/java/ABTest.java src/abTest/flags.ts
lib/openapi/spec.rb Acme.Contests/Entry.cs src/privacy.ts"""
OTHER = """README.md CHANGES.rst docs/conf.py docs/api.rst .github/workflows/ci.yml uv.lock package-lock.json
go.sum pyproject.toml setup.py tox.ini requirements/dev.txt changelog.d/12.bugfix.rst news/12.bugfix LICENSE
.changeset/red-fox.md examples/demo.py src/a.bench.ts
vitest.config.ts Makefile packages/core/package.json mkdocs.yml"""


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        (path, kind)
        for kind, names in {"test": TESTS, "source": SOURCE, "other": OTHER}.items()
        for path in names.split()
    ],
)
def test_conventions(path, kind):
    assert classify(path) == kind


def test_a_repositorys_own_globs_win():
    assert classify("checks/a.py", tests=["checks"]) == "test"
    assert classify("testing/a.py", tests=["testing"], sources=["testing/*.py"]) == "source"


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("a", True),
        ("./a/", True),
        ("*.py", True),
        ("**/a/**", True),
        ("a/b", True),
        ("b", False),
        ("", False),
    ],
)
def test_globs(glob, expected):
    assert matches("a/b/c.py", [glob]) is expected


def test_what_ci_reads():
    assert all(
        map(is_ci, [".github/workflows/test.yml", ".gitlab-ci.yml", ".circleci/config.yml", "Jenkinsfile"])
    )
    assert not any(map(is_ci, [".github/ISSUE_TEMPLATE/bug.md", "src/ci/runs.py", "config.yml"]))


def test_runners_collect_by_name():
    assert all(map(is_test_module, ["t/test_a.py", "a_test.go", "a.spec.tsx", "src/__tests__/a.js"]))
    assert not any(map(is_test_module, ["tests/conftest.py", "contest.py", "latest.js", "__mocks__/a.js"]))
