"""Read the review file, in which a person approves, accepts, rejects, restates or tags tasks."""

import itertools
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fixmine._text.toml import toml_line
from fixmine.config import parse_model, read_toml
from fixmine.records import LedgerRow
from fixmine.settings import Section, slug
from fixmine.settings.values import lowered

_ID = re.compile(r"(?:[a-z0-9_.-]+-)?[0-9a-f]{7,64}")
# How much of a task's fingerprint an approval holds.
APPROVAL_DIGITS = 16


def _id(value: object) -> str:
    name = lowered(value)
    if not isinstance(name, str) or not _ID.fullmatch(name):
        raise ValueError("write, in quotes, an instance id or at least 7 digits of the fix commit's hash")
    return name


def _approval(value: object) -> str:
    digits = lowered(value)
    if not isinstance(digits, str) or not re.fullmatch(rf"[0-9a-f]{{{APPROVAL_DIGITS}}}", digits):
        raise ValueError(
            "it says which form of the task was read; approve it in `fixmine review`, or write, in quotes, "
            f"the {APPROVAL_DIGITS} digits of its `fingerprint` in `fixmine tasks --json`"
        )
    return digits


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; write some text, or leave it out")
    return text.strip()


_Text = Annotated[str, AfterValidator(_not_blank)]


class Review(Section):
    """One entry of the review file."""

    id: Annotated[str, BeforeValidator(_id)]
    decision: Annotated[Literal["accept", "reject"], BeforeValidator(lowered)] | None = None
    statement: _Text | None = None
    tags: Annotated[tuple[_Text, ...], AfterValidator(lambda tags: tuple(dict.fromkeys(tags)))] = ()
    note: Annotated[str, AfterValidator(str.strip)] = ""
    # The fingerprint of the task that was read.
    approved: Annotated[str, BeforeValidator(_approval)] | None = None

    @model_validator(mode="after")
    def _has_one_meaning(self) -> Self:
        if not (self.decision or self.statement or self.tags or self.note or self.approved):
            raise ValueError(f"{self.id} has nothing to do; give it a decision, a statement, tags or a note")
        if self.decision == "reject" and self.statement:
            raise ValueError(f"{self.id} is both rejected and restated; remove `decision` or `statement`")
        return self

    @property
    def commit(self) -> str:
        """The first digits of the fix commit."""
        return self.id.rpartition("-")[2]

    @property
    def repo_slug(self) -> str:
        """Empty where the id is a hash alone."""
        return self.id.rpartition("-")[0]

    def names(self, repo: str, fix_commit: str) -> bool:
        """Whether this entry is about that change."""
        return fix_commit.lower().startswith(self.commit) and self.repo_slug in ("", slug(repo))

    @property
    def alters_gates(self) -> bool:
        """If not, the entry only labels a finished row, and no test has to run for it."""
        return bool(self.decision or self.statement)


class Reviews(Section):
    """The whole review file."""

    entries: tuple[Review, ...] = Field(default=(), alias="task")

    @model_validator(mode="after")
    def _one_entry_a_task(self) -> Self:
        ordered = sorted(enumerate(self.entries, 1), key=lambda entry: entry[1].commit)
        for _, group in itertools.groupby(ordered, key=lambda entry: entry[1].commit[:7]):
            for (one, short), (other, long) in itertools.combinations(group, 2):
                if long.commit.startswith(short.commit) and len({short.repo_slug, long.repo_slug} - {""}) < 2:
                    both = f"[[task]] numbers {min(one, other)} and {max(one, other)}"
                    if {short.decision, long.decision} == {"accept", "reject"}:
                        raise ValueError(f"{both} accept and reject the same task, {long.id}; remove one")
                    raise ValueError(f"{both} name the same task, {long.id}; join them into one entry")
        return self

    def of(self, repo: str, fix_commit: str) -> Review | None:
        """The entry for a change, if it has one."""
        alike = self._by_prefix.get(fix_commit[:7].lower(), ())
        return next((entry for entry in alike if entry.names(repo, fix_commit)), None)

    def for_gates(self, repo: str, fix_commit: str) -> Review | None:
        """Only the decision and the statement of a change's entry, if it has either."""
        entry = self.of(repo, fix_commit)
        if not (entry and entry.alters_gates):
            return None
        return Review(id=fix_commit, decision=entry.decision, statement=entry.statement)

    @cached_property
    def _by_prefix(self) -> dict[str, list[Review]]:
        found: dict[str, list[Review]] = {}
        for entry in self.entries:
            found.setdefault(entry.commit[:7], []).append(entry)
        return found

    def commits(self, repo: str) -> tuple[str, ...]:
        """The hash prefixes that could be this repository's."""
        return tuple(entry.commit for entry in self.entries if entry.repo_slug in ("", slug(repo)))

    def unmatched(self, rows: Iterable[LedgerRow]) -> list[str]:
        """The ids that name none of these changes, in the file's order."""
        by_prefix: dict[str, list[LedgerRow]] = {}
        for row in rows:
            by_prefix.setdefault(row.fix_commit[:7], []).append(row)
        return [
            entry.id
            for entry in self.entries
            if not any(entry.names(row.repo, row.fix_commit) for row in by_prefix.get(entry.commit[:7], ()))
        ]


def read_reviews(path: Path) -> Reviews:
    """The entries of a review file. One that does not exist has none."""
    return parse_model(Reviews, read_toml(path), str(path)) if path.exists() else Reviews()


def format_review(entry: Review) -> str:
    """Format an entry as TOML, for pasting into the review file."""
    keys = entry.model_dump(exclude_defaults=True)
    return "[[task]]\n" + "".join(f"{toml_line(key, value)}\n" for key, value in keys.items())
