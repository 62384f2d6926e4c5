from datetime import UTC, datetime

import pytest

from fixmine.errors import InputError
from fixmine.records import LedgerRow
from fixmine.review import Review, format_review, read_reviews

COMMIT = "1a2b3c4d5e6f" + "0" * 28


def read(tmp_path, *entries, encoding="utf-8"):
    path = tmp_path / "review.toml"
    path.write_text("".join(f"[[task]]\n{entry}\n" for entry in entries), encoding=encoding)
    return read_reviews(path)


def test_an_absent_file_has_no_entries(tmp_path):
    assert read_reviews(tmp_path / "none.toml").entries == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["1a2b3c4", " 1A2B3C4D ", COMMIT, "Acme__Web-App-1a2b3c4d5e6f"])
def test_a_task_is_named_by_id_or_hash(tmp_path, name, encoding):
    entry = f'id = "{name}"\ndecision = "Accept"\nstatement = " Café "\ntags = ["a", "a ", "b"]'
    reviews = read(tmp_path, entry, encoding=encoding)
    review = reviews.of("acme/web-app", COMMIT)
    assert (review.decision, review.statement, review.tags) == ("accept", "Café", ("a", "b"))
    assert reviews.of("acme/web-app", "f" * 40) is None


def test_an_instance_id_belongs_to_one_repository(tmp_path):
    reviews = read(
        tmp_path, *(f'id = "{name}"\nnote = "x"' for name in ("a-1a2b3c4", "b-1a2b3c4", "fffffff"))
    )
    assert reviews.of("c", COMMIT) is None
    assert reviews.commits("a") == ("1a2b3c4", "fffffff")
    row = LedgerRow("a", COMMIT, "published", None, "", "bugfix", datetime(2025, 1, 1, tzinfo=UTC), "")
    assert reviews.unmatched(iter([row])) == ["b-1a2b3c4", "fffffff"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (['id = "1a2b3c4"'], "nothing to do"),
        (['id = "1a2b3c"\nnote = "x"'], "at least 7 digits"),
        (['id = 1234567\nnote = "x"'], "in quotes"),
        (['note = "x"'], "`id` in .* is missing"),
        (['id = "1a2b3c4"\ndecison = "accept"'], "did you mean `decision`"),
        (['id = "1a2b3c4"\ndecision = "yes"'], "'accept' or 'reject'"),
        (['id = "1a2b3c4"\ntags = "a"'], "write it as a list"),
        (['id = "1a2b3c4"\nstatement = " "'], "it is empty"),
        (['id = "1a2b3c4"\ndecision = "reject"\nstatement = "x"'], "both rejected and restated"),
        (['id = "a-1a2b3c4d5e6f"\nnote = "x"', 'id = "1A2B3C4"\nnote = "y"'], "1 and 2 name the same task"),
        (['id = "1a2b3c4"\ndecision = "accept"', 'id = "1a2b3c4"\ndecision = "reject"'], "accept and reject"),
    ],
)
def test_an_invalid_file_gets_one_message(tmp_path, entries, message):
    with pytest.raises(InputError, match=rf"review\.toml: .*{message}"):
        read(tmp_path, *entries)


def test_a_written_entry_is_read_back_the_same(tmp_path):
    entry = Review(id="shop-0123456789ab", tags=("a", 'b"\\'), note="Zo\u00eb \U0001f600\x7f\x00\n[[task]]")
    (tmp_path / "review.toml").write_text(format_review(entry), "utf-8")
    assert read_reviews(tmp_path / "review.toml").entries == (entry,)
