"""Compose what an agent is told from a change's messages and changelog entries."""

import re
from collections.abc import Iterator, Sequence

from fixmine.mining import merges
from fixmine.mining.changelog import Entry
from fixmine.mining.cleaning import clean, clean_title, without_addresses
from fixmine.mining.history import Change

# Subjects that speak of the work on a branch, not of the problem.
_CHORE = re.compile(
    r"(?i)(?:fixup|squash|amend)! |\[pre-commit|merge[d ]|revert \""
    r"|(?:docs?|tests?|chore|style|ci)(?:\(.*\))?:"
    r"|(?:\w+ ){0,3}(?:typos?|change ?log|changes\.\w+|changes entry|changeset|news (?:entry|fragment)"
    r"|release notes?|lint(?:ing|er)?|flake8|ruff|mypy|pyright|pre-commit)\b"
    r"|(?:address|appl|respond|incorporat|implement|after|per|code|pr)\w* (?:\w+ ){0,3}"
    r"(?:review|comments?\b|feedback|suggestions?\b)|put changes in|move changes to|update \S+\.\w+$"
    r"|(?:add|fix|update|improve|more|skip)\w* (?:\w+ ){0,3}(?:tests?|docs|documentation|docstrings?|ci)\b"
    r"(?:\W*$| for | and | on | to )"
    r"|\W*(?:wip|fix(?:e[sd])?|fixups?|nits?|oops|clean ?up|(?:fix )?(?:format(?:ting)?|style|comments?)"
    r"|tests?|docs?|updates?|rebase|refactor|review|feedback|black|(?:minor|small) \w+)?\W*$"
)
_WRAPPED = re.compile(r'(?i)(?:Revert "Revert |Reapply )"(.*?)"+(?: \(#\d+\))*$')


def title_of(change: Change) -> str:
    """The line that names a change, as its author wrote it but for e-mail addresses."""
    own = merges.without_merge_line(change.commit.message).partition("\n")[0].strip()
    rebased = change.inner and len(change.commit.parents) == 1
    if not change.sync and (not own or rebased):
        subjects = [commit.subject for commit in change.work]
        own = next(
            (subject for subject in subjects if not _CHORE.match(subject)), own or "".join(subjects[:1])
        )
    if change.sync or not own:
        own = change.commit.subject
    return without_addresses(own[:300]).strip()


def statement_of(change: Change, entries: Sequence[Entry] = ()) -> str:
    """The title, the change's own description, its changelog entries, then what its commits add to those."""
    title = title_of(change)
    if wrapped := _WRAPPED.match(title):
        title = wrapped[1]
    merged = len(change.commit.parents) > 1 or not change.inner
    own = merges.without_merge_line(change.commit.message).partition("\n")[2] if merged else ""
    body, *squashed = _unsquash(own, change.commit.message)
    messages = [commit.message for commit in change.work if change.inner]
    texts = [clean(body), *(clean(_unwrapped(entry.text)) for entry in entries)]
    for message in (*squashed, *messages):
        # A long subject is sometimes wrapped.
        subject, _, rest = re.sub(r"\A(.{50,})\n(?=[a-z])", r"\1 ", message).partition("\n")
        if not _CHORE.match(subject) or subject.startswith(title):
            texts += [clean_title(subject), clean(rest)]
    return "\n\n".join(_without_repeats([clean_title(title), *texts]))


def _unsquash(body: str, message: str) -> list[str]:
    """A squash lists its commits as starred paragraphs. Gives the text before them, then each message."""
    if not merges.pull_request(message) or not body.lstrip().startswith("* "):
        return [body]
    return re.split(r"(?:\A\s*|\n\n)\* ", body)


def _unwrapped(entry: str) -> str:
    first, blank, rest = entry.partition("\n\n")
    return re.sub(r"\n(?![-*+] |\s|```)", " ", first) + blank + rest


def _without_repeats(texts: Sequence[str]) -> Iterator[str]:
    told = ""
    for text in texts:
        # Code may repeat a line on purpose, so a text that holds some is kept or dropped whole.
        has_code = re.search(r"(?m)^(?:```|~~~| {4}|\t)", text)
        for paragraph in [text] if has_code else text.split("\n\n"):
            words = " ".join(re.findall(r"\w+", re.sub(r"^\w+(\(.*?\))?!?: ", "", paragraph).lower()))
            if words and f" {words} " not in told:
                told += f" {words} |"
                yield paragraph
