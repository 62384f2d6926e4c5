"""Which of a change's files are its fix, and which its tests."""

import pytest

from fixmine.diffs import touched

pytestmark = pytest.mark.slow

HELPER = "def assert_total(got, wanted):\n    assert got == wanted\n"
START = {
    "shop/__init__.py": "from . import cart, sign_test\n",
    "shop/cart.py": 'RATES = "rates.json"\n',
    "shop/sign_test.py": "SIGN = 1\n",
    "shop/testing.py": HELPER,
    "shop/mail/welcome.md": "# Welcome\n",
    "shop/settings.py": 'INSTALLED_APPS = ["samples"]\n',
    "samples/models.py": "SIZE = 1\n",
    "rates.json": "1\n",
    "wanted.json": "1\n",
    "tests/test_cart.py": 'assert_total(1, open("wanted.json"))\n',
}


def test_the_fix_is_what_the_product_uses(repo):
    start = repo.commit("Add", START)
    cases = [
        (["shop/sign_test.py"], []),
        (["samples/models.py"], []),
        (["rates.json"], []),
        (["shop/mail/welcome.md"], []),
        (["shop/testing.py"], []),
        (["shop/cart.py"], ["shop/testing.py", "wanted.json"]),
        ([], ["wanted.json"]),
    ]
    wanted = {}
    for number, (fix, tests) in enumerate(cases):
        edited = [*fix, *tests, "tests/test_cart.py"]
        commit = repo.commit(f"Fix {number}", {path: f"{START[path]}NUMBER = {number}\n" for path in edited})
        wanted[commit] = (set(fix), set(edited) - set(fix))
    mined = repo.mine()
    found = {each.fix_commit: (touched(each.patch), touched(each.test_patch)) for each in mined.candidates}
    assert (mined.ledger[0].fix_commit, mined.ledger[0].reason) == (commit, "no-source")
    del found[start]
    assert found == {commit: parts for commit, parts in wanted.items() if parts[0]}
