"""Compare a published row with its entry in the review file."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from fixmine._text.phrases import some
from fixmine.cache import digest
from fixmine.corpus._review.labels import Labels, approval_of, gate_words, has_gate_words, with_labels
from fixmine.corpus.schema import Row
from fixmine.records import LedgerRow, Task
from fixmine.review import Review, Reviews

Approval = Literal["current", "stale"]
# What `is_concerned` reads.
COLUMNS = ("instance_id", "repo", "fix_commit", "recipe", "review")


def recipe_under(recipe: str, entry: Review | None) -> str:
    """A recipe with this entry in place of any other. It is a part of its own, so that this takes no repository."""
    rest = recipe.partition("+")[0]
    return f"{rest}+{digest(entry.decision, entry.statement)[:16]}" if entry and entry.alters_gates else rest


def is_concerned(row: Row, reviews: Reviews) -> bool:
    """Whether the review file names a task, or did."""
    return bool(row["review"] or "+" in row["recipe"] or reviews.of(row["repo"], row["fix_commit"]))


def was_gated_with(task: Task, entry: Review | None) -> bool:
    """Whether the row went through the gates with just this entry's decision and statement."""
    if entry and entry.decision == "reject":
        return False
    if "+" in task.recipe or not has_gate_words(task.review):
        return task.recipe == recipe_under(task.recipe, entry)
    # An older fixmine's recipe does not tell. The gates add their sections after a blank line.
    statement = entry.statement if entry else None
    has_statement = not statement or f"{task.problem_statement}\n\n".startswith(f"{statement}\n\n")
    return has_statement and with_labels(task, Labels()).review == gate_words(entry)


def has_statement_of(task: Task, entry: Review | None) -> bool:
    """Whether the row has this entry's statement, or the mined one if it gives none, whatever its decision."""
    statement = entry.statement if entry else None
    accepting = Review(id=task.fix_commit, decision="accept", statement=statement)
    plain = Review(id=task.fix_commit, statement=statement) if statement else None
    return was_gated_with(task, accepting) or was_gated_with(task, plain)


def approval(task: Task, entry: Review | None) -> Approval | None:
    """Whether the entry's approval, if it has one, is of the task as it is."""
    if not (entry and entry.approved):
        return None
    return "current" if entry.approved == approval_of(task) else "stale"


def stale_warning(names: Collection[str]) -> str:
    return f"these tasks have changed since they were approved, and are not `reviewed`: {some(names, 5)}"


def pending(task: Task, entry: Review | None) -> tuple[str, ...]:
    """What applying the entry would do to the row, such as `restate` or `undo approve`."""
    if entry and entry.decision == "reject":
        return ("reject",)
    found = []
    if not was_gated_with(task, entry):
        if has_statement_of(task, entry):
            found.append("accept" if entry and entry.decision else "undo accept")
        else:
            found.append("restate" if entry and entry.statement else "undo restate")
    has, gets = Labels.on(task), Labels.on(with_labels(task, Labels.asked_by(entry)))
    for verb, old, new in (
        ("approve", has.approved, gets.approved),
        ("tag", has.tags, gets.tags),
        ("note", has.note, gets.note),
    ):
        if old != new:
            found.append(verb if new else f"undo {verb}")
    return tuple(found)


def no_longer_rejected(ledger: Iterable[LedgerRow], reviews: Reviews) -> Iterator[LedgerRow]:
    """The changes that the review file did reject, and now does not."""
    for row in ledger:
        entry = reviews.of(row.repo, row.fix_commit)
        if row.reason == "review" and not (entry and entry.decision == "reject"):
            yield row
