"""Mask commit hashes and holdout test names in the text that a report shows."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from fixmine.cache import Cache
from fixmine.corpus._publishing import parquet
from fixmine.corpus._publishing.draft import Draft, read_blob

_HASH = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])", re.IGNORECASE)


def make_masker(cache: Cache, draft: Draft, texts: Mapping[str, Sequence[str]]) -> Callable[[str, str], str]:
    """Return `mask(repo, text)`, which hides commits and holdout tests in any of that repository's `texts`."""
    joined = {repo: "\n".join(own) for repo, own in texts.items()}
    commits, tests = _cited_commits(cache, draft, joined), _cited_tests(cache, draft, joined)

    def mask(repo: str, text: str) -> str:
        text = tests[repo].sub("[test]", text) if repo in tests else text
        return _HASH.sub(lambda hit: "[commit]" if hit[0][:7].lower() in commits else hit[0], text)

    return mask


def _cited_commits(cache: Cache, draft: Draft, texts: Mapping[str, str]) -> set[str]:
    """A statement may cite a holdout's fix, its base, or a backport or revert of it."""
    cited = {found[:7].lower() for text in texts.values() for found in _HASH.findall(text)}
    known: set[str] = set()
    sources = {key: ["fix_commit", "base_commit"] for key in draft.tables.values()}
    for key, columns in ({**sources, draft.ledger: ["fix_commit"]} if cited else {}).items():
        commits = (
            commit[:7] for row in parquet.read(read_blob(cache, key), columns) for commit in row.values()
        )
        known |= cited.intersection(commits)
    return known


def _cited_tests(cache: Cache, draft: Draft, texts: Mapping[str, str]) -> dict[str, re.Pattern[str]]:
    """A holdout's tests are in the suites of later tasks, whose evidence names those that it dropped."""
    cited: dict[str, set[str]] = defaultdict(set)
    for row in parquet.read(read_blob(cache, draft.tables["holdout"]), ["repo", "FAIL_TO_PASS"]):
        cited[row["repo"]].update(test for test in row["FAIL_TO_PASS"] if test in texts.get(row["repo"], ""))
    return {
        repo: re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(tests, reverse=True)))})(?!\w)")
        for repo, tests in cited.items()
        if tests
    }
