"""Writing decisions into a review file that a person also edits."""

import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixmine._storage.review_file import Conflict, change_entry
from fixmine.errors import InputError
from fixmine.review import read_reviews

ONE, TWO, NEW = "a" * 40, "b" * 40, "c" * 40
READ = "0123456789abcdef"
TEXT = """\
# Our decisions.

[[task]]  # the first
  id   = 'AAAAAAA'
  tags = [
    "x",  # why
  ]

# About the second.
[[task]]
id = "shop-bbbbbbbbbbbb"
decision = "reject"  # too easy
# The end.
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "review.toml").write_text(TEXT)
    return tmp_path / "review.toml"


@pytest.mark.parametrize(
    ("commit", "changes", "old", "new"),
    [
        (ONE, {"approved": READ}, "  ]\n", f'  ]\n  approved = "{READ}"\n'),
        (ONE, {"tags": ["x"]}, "", ""),
        (TWO, {"decision": "accept"}, '"reject"', '"accept"'),
        (
            TWO,
            {"decision": None, "note": "Hm"},
            'decision = "reject"  # too easy\n',
            '# too easy\nnote = "Hm"\n',
        ),
        (TWO, {"decision": None}, '[[task]]\nid = "shop-bbbbbbbbbbbb"\ndecision = "reject"  ', ""),
        (
            NEW,
            {"statement": "Title\n\nBody"},
            "# The end.\n",
            '# The end.\n\n[[task]]\nid = "shop-cccccccccccc"\nstatement = """\nTitle\n\nBody\n"""\n',
        ),
    ],
)
def test_only_the_lines_of_the_decision_change(path, commit, changes, old, new):
    change_entry(path, "shop", commit, changes)
    assert path.read_text() == TEXT.replace(old, new)


def test_the_comments_around_an_entry_outlast_it(path):
    change_entry(path, "shop", ONE, {"tags": None})
    assert path.read_text() == "# Our decisions.\n\n# the first\n" + TEXT[TEXT.index("\n# About") :]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r\n", 4).encode(),
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        b'task = [{ id = "aaaaaaa", tags = ["x"] }]  # all\n',
    ],
)
@pytest.mark.parametrize("commit", [ONE, NEW])
def test_any_text_is_read_back_and_taking_it_back_restores_the_file(path, data, commit):
    path.write_bytes(data)
    statement = "Zoë \U0001f600 \"\"\" \\n ''' \x00\x7f\r\n[[task]]\n\tend\\"
    change_entry(path, "shop", commit, {"statement": statement})
    assert read_reviews(path).of("shop", commit).statement == statement
    change_entry(path, "shop", commit, {"statement": None})
    if data.startswith(b"task"):
        assert path.read_bytes().replace(b" ", b"") == data.replace(b" ", b"")
    else:
        assert path.read_bytes() == data


def test_new_lines_end_as_the_others_do(path):
    path.write_bytes(TEXT.replace("\n", "\r\n").encode())
    change_entry(path, "shop", ONE, {"statement": "One\nTwo"})
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")


@pytest.mark.parametrize("text", ["[[task]\n", '[[task]]\nid = "aaaaaaa"\ndecison = "reject"\n'])
def test_a_file_that_is_not_valid_is_never_overwritten(path, text):
    path.write_text(text)
    with pytest.raises(InputError, match=r"review\.toml"):
        change_entry(path, "shop", NEW, {"note": "Hm"})
    assert path.read_text() == text


def test_a_value_that_was_edited_since_it_was_seen_is_not_replaced(path):
    with pytest.raises(Conflict, match="`tags` of aaaaaaa"):
        change_entry(path, "shop", ONE, {"tags": ["y"]}, seen={})
    change_entry(path, "shop", ONE, {"note": "Hm"}, seen={})
    entry = read_reviews(path).of("shop", ONE)
    assert (entry.tags, entry.note) == (("x",), "Hm")


def test_writers_at_once_lose_nothing_and_a_link_and_permissions_stay(path):
    path.chmod(0o600)
    (link := path.with_name("link.toml")).symlink_to(path)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda n: change_entry((link, path)[n % 2], "shop", f"{n}" * 40, {"note": "Hm"}), range(8)
            )
        )
    assert (len(read_reviews(path).entries), link.is_symlink(), path.stat().st_mode & 0o777) == (
        10,
        True,
        0o600,
    )


@pytest.mark.parametrize("value", ["true", '"yes"', '"0123"'])
def test_an_approval_must_say_what_was_read(path, value):
    path.write_text(f'[[task]]\nid = "aaaaaaa"\napproved = {value}\n')
    with pytest.raises(InputError, match="fixmine tasks --json"):
        read_reviews(path)
