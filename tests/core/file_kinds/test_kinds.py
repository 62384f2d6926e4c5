"""What a file is, given the rest of its project."""

import pytest

from fixmine._file_kinds.kinds import Kinds

TEST = "def test_it():\n    assert True\n"
HELPER = "def assert_total(cart, wanted):\n    assert cart.total == wanted\n"
SHOP = {"shop/__init__.py": "", "shop/cart.py": "", "tests/test_cart.py": TEST}


class Files:
    def __init__(self, texts):
        self.ids = {path: path for path in texts}
        self.read = lambda path: texts[path].encode()


def kinds(files, **options):
    return Kinds(Files(SHOP | files), **options)


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("shop/sign_test.py", {"shop/__init__.py": "from .sign_test import sign_test\n"}),
        ("shop/sign_test.py", {"shop/cart.py": "from . import (\n    tax,\n    sign_test as signs,\n)\n"}),
        ("shop/sign_test.py", {}),
        (
            "sign_test.py",
            {"app.py": "import os, sign_test\n", "sign_test.py": "def test_statistic(sample): ...\n"},
        ),
        ("shop/test_mode.py", {"shop/cart.py": "def pay():\n    from shop.test_mode import CARD\n"}),
        (
            "shop/test_cards.py",
            {"shop/cart.py": "import shop.test_mode", "shop/test_mode.py": "from . import test_cards"},
        ),
        ("shop/ab_tests/split.py", {"shop/ab_tests/__init__.py": ""}),
        ("app/ab_tests/split.py", {"app/main.py": "from app.ab_tests.flags import on\n"}),
        ("samples/models.py", {"site/settings.py": 'INSTALLED_APPS = ["samples"]\n'}),
        ("licenses/views.py", {"site/urls.py": 'include("licenses.urls")\n', "licenses/urls.py": ""}),
        (
            "licenses/templates/card.html",
            {"site/settings.py": 'APPS = ["licenses.apps.Config"]\n', "licenses/apps.py": ""},
        ),
        ("samples/views.py", {"samples/apps.py": "class Samples(AppConfig): ...\n"}),
        ("src/mail/welcome.md", {"src/send.js": 'read(join(__dirname, "mail", `${name}.md`));\n'}),
        ("src/mail/welcome.md", {"src/send.js": "read(new URL(`./mail/${name}.md`, import.meta.url));\n"}),
        ("samples/core.py", {"pyproject.toml": '[project]\nname = "samples"\n'}),
        ("benchmark/run.py", {"setup.py": 'setup(packages=["shop", "benchmark"])\n'}),
        ("src/ab-test.ts", {"src/index.ts": 'export * from "./ab-test.js";\n'}),
        ("src/ab_tests/split.ts", {"src/pay/page.tsx": 'import { on } from "@/ab_tests";\n'}),
        ("samples/tone.js", {"index.js": 'const tone = require("./samples/tone");\n'}),
        ("app.config.js", {"src/main.js": 'import config from "../app.config.js";\n'}),
        ("rates.json", {"shop/cart.py": 'RATES = ROOT / "rates.json"\n'}),
        ("rates.json", {"index.js": 'const rates = require("./rates");\n'}),
        ("rates.yaml", {"main.go": "//go:embed rates.yaml\nvar rates string\n"}),
        ("rates.json", {"package.json": '{"files": ["rates.json", "docs"]}'}),
        ("shop/mail/welcome.md", {}),
        ("shop/mail/thanks.md", {"shop/cart.py": 'render("mail/thanks.md")\n'}),
        ("src/mail/welcome.md", {"src/send.js": 'read(join(__dirname, "mail", "welcome.md"));\n'}),
        ("licenses/mit.txt", {"index.js": "read(`licenses/${id}.txt`);\n"}),
    ],
)
def test_what_the_product_imports_or_ships_is_source(path, files):
    assert kinds({path: ""} | files).of(path) == "source"


@pytest.mark.parametrize(
    ("path", "files", "kind"),
    [
        ("shop/cart_test.py", {"shop/cart_test.py": TEST}, "test"),
        ("shop/base_test.py", {"shop/base_test.py": "import unittest\n"}, "test"),
        ("shop/test_settings.py", {}, "test"),
        (
            "shop/unit_tests/helpers.py",
            {"shop/unit_tests/__init__.py": "", "shop/unit_tests/test_a.py": TEST},
            "test",
        ),
        ("tests/helpers.py", {"shop/cart.py": "import tests.helpers\n"}, "test"),
        (
            "shop/test_cart.py",
            {"shop/test_cart.py": TEST, "everything.py": "import shop.test_cart\n"},
            "test",
        ),
        ("shop/test_data.py", {"shop/testing.py": "import shop.test_data\n"}, "test"),
        (
            "shop/test_mode.py",
            {"shop/cart.py": '"""\nimport shop.test_mode\n"""\n# import shop.test_mode\n'},
            "test",
        ),
        (
            "samples/tests.py",
            {"site/settings.py": 'INSTALLED_APPS = ["samples"]\n', "samples/tests.py": TEST},
            "test",
        ),
        (
            "src/a.test.js",
            {"src/all.js": 'require("./a.test");\n', "src/a.test.js": 'it("adds", () => {});\n'},
            "test",
        ),
        ("examples/demo.py", {"tests/test_cart.py": "import examples.demo\n"}, "other"),
        (
            "examples/demo.py",
            {"shop/cart.py": 'SCHEMA = {"examples": []}\nNAME = "examples.json"\n'},
            "other",
        ),
        ("examples/blog/blog.py", {"examples/blog/pyproject.toml": '[project]\nname = "blog"\n'}, "other"),
        (
            "examples/blog/app.py",
            {"examples/blog/setup.py": "", "shop/cart.py": "import os  # examples\n"},
            "other",
        ),
        ("docs/conf.py", {"shop/cart.py": "import conf\n"}, "other"),
        ("docs/index.md", {"scripts/release.py": 'open("docs/index.md")\n'}, "other"),
        ("shop/docs/guide.md", {}, "other"),
        ("shop/README.md", {}, "other"),
        ("src/docs/guide.md", {"src/menu.js": 'open("docs");\n'}, "other"),
        ("CHANGES.md", {"shop/cart.py": 'open("CHANGES.md")\n'}, "other"),
        ("package.json", {"index.js": 'require("./package.json");\n'}, "other"),
        ("mkdocs.yml", {}, "other"),
    ],
)
def test_the_rest_is_what_its_name_says(path, files, kind):
    assert kinds({path: ""} | files).of(path) == kind


def test_a_repositorys_own_globs_win():
    files = {"shop/sign_test.py": "", "shop/testing.py": HELPER}
    assert kinds(files, tests=["*_test.py"]).of("shop/sign_test.py") == "test"
    assert not kinds(files, sources=["shop"]).is_test_support("shop/testing.py")


USES = {
    "tests/test_cart.py": "from shop.checks import *\n\n\ndef test_it():\n    assert_total(1, 1)\n    same(1, 1)\n"
}
OFFERED = USES | {
    "shop/__init__.py": "from .testing import same\n",
    "shop/testing.py": "def same(a, b):\n    return a == b\n",
}
SAME = """\
LIMIT = 0.01


def same(a, b):
    gap = abs(
        a - b
    )
    if gap > LIMIT:
        raise AssertionError("no")
"""


@pytest.mark.parametrize(
    ("path", "files", "only_tests"),
    [
        ("shop/testing.py", {}, True),
        ("shop/_testing/money.py", {"shop/_testing/__init__.py": "from .money import *\n"}, True),
        ("shop/testing/__init__.py", {"setup.py": 'setup(packages=["shop", "shop.testing"])'}, True),
        ("shop/cases.py", {"shop/cases.py": "import unittest\n"}, True),
        ("shop/checks.py", {"shop/checks.py": HELPER} | USES, True),
        ("shop/checks.py", {"shop/checks.py": SAME} | USES, True),
        ("src/test-utils.ts", {"package.json": '{"exports": {"./test-utils": "./src/test-utils.ts"}}'}, True),
        (
            "lib/near.js",
            {
                "lib/near.js": 'const assert = require("assert");\nexports.near = (a, b) => {\n  assert(a < b);\n};',
                "test/a.js": "near(1, 1);\n",
            },
            True,
        ),
        ("shop/golden/want.json", {"tests/test_cart.py": 'open("shop/golden/want.json")\n'}, True),
        ("shop/testing.py", {"shop/cart.py": "from shop import testing\n"}, False),
        ("shop/testing.py", OFFERED, True),
        ("shop/testing.py", OFFERED | {"shop/cart.py": "from shop import same\n\nsame(1, 2)\n"}, False),
        (
            "shop/plugin.py",
            {"shop/plugin.py": "import pytest", "setup.py": 'entry_points={"pytest11": ["a = shop.plugin"]}'},
            False,
        ),
        ("shop/cart.py", {}, False),
        (
            "shop/checks.py",
            {"shop/checks.py": "def same(cart, item):\n    assert item\n    cart.append(item)\n"} | USES,
            False,
        ),
        (
            "shop/checks.py",
            {"shop/checks.py": "def same(a, b):\n    if a != b:\n        raise ValueError\n"} | USES,
            False,
        ),
        (
            "shop/locale/fr.json",
            {"tests/test_cart.py": 'open("locale/fr.json")\n', "shop/cart.py": 'f"{name}.json"'},
            False,
        ),
        (
            "shop/locale/fr.po",
            {"tests/test_cart.py": 'open("locale/fr.po")\n', "shop/cart.py": 'HERE / "locale"'},
            False,
        ),
    ],
)
def test_what_only_tests_use(path, files, only_tests):
    assert kinds({path: ""} | files).is_test_support(path) is only_tests


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ({}, ["same", "LIMIT"]),
        ({"shop/__init__.py": 'from .checks import same\n\n__all__ = ["same"]\n'}, ["same", "LIMIT"]),
        ({"shop/cart.py": "from .checks import LIMIT\n\nprint(LIMIT)\n"}, ["same"]),
        ({"shop/cart.py": "from .checks import same\n\nsame(1, 2)\n"}, []),
        ({"tests/test_cart.py": TEST}, []),
    ],
)
def test_assertion_helpers_among_the_products_own_code(more, names):
    text = SAME + "\n\ndef total(prices):\n    return sum(prices)\n"
    found = kinds({"shop/checks.py": text} | USES | more).assertions("shop/checks.py", text)
    assert [each.name for each in found] == names


@pytest.mark.parametrize("export", ["exports.assertNear = assertNear;", "module.exports = assertNear"])
def test_exporting_a_helper_is_not_using_it(export):
    text = f"function assertNear(a, b) {{\n  assert(a < b);\n}}\n{export}\n"
    files = {
        "lib/near.js": text,
        "index.js": "exports.assertNear = require('./lib/near').assertNear;\n",
        "test/a.js": "assertNear(1, 1);\n",
    }
    assert [each.name for each in kinds(files).assertions("lib/near.js", text)] == ["assertNear"]


@pytest.mark.parametrize(
    "path",
    [
        "features/pay.feature",
        "features/step_definitions/pay.rb",
        "src/pay_unittest.cc",
        "AcmeUITests/a.swift",
    ],
)
def test_other_languages_tests(path):
    assert kinds({path: ""}).of(path) == "test"
