"""Compose the problem statement from a change's messages, changelog entries and documentation."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixmine.mining._history import merge_messages
from fixmine.mining._history.tickets import without_keys
from fixmine.mining._history.walk import Change
from fixmine.mining._statement import markdown
from fixmine.mining._statement.changelog import Entry
from fixmine.mining._statement.clean import clean, clean_title, without_addresses
from fixmine.mining._statement.docstrings import Documentation, Note
from fixmine.mining.forges._issue_text import PullRequestText

# Subjects about the work on a branch, not about the problem.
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
_WORK = re.compile(
    r"(?i)(?:document|test(?= (?:`|that|for|the))|(?:redesign|refine)\w* tests|squashed by|demonstrate)\b"
    r"(?!.*\b(?:fix|is|are|fails?|should)\b)|(?:add|update|improve|move)\w* (?:\w+ ){0,3}(?:tests?|docs|changelog)\b"
    r"(?! (?:runner|client))|.*\btype[: ]+ignore"
)
# A line that is a whole remark, and not part of a wrapped sentence.
_REMARK = re.compile(r"(?m)^(?:[-*] )?([A-Z].{0,100})(?:\n(?=[A-Z\n*-])|\Z)")
_PRIVATE = re.compile(r"[`.]_[A-Za-z]")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an the to of in on for from with and or is are be as it its when now fix add added was parameter",
    )
)
_MAX_DOCSTRING_CHARACTERS, _MAX_PAGE_CHARACTERS = 1500, 800
# A statement with fewer distinct words than this is filled out from the user docs.
_FEW_WORDS = 25
_WRAPPED = re.compile(r'(?i)(?:Revert "Revert |Reapply )"(.*?)"+(?: \(#\d+\))*$')


class Sources(NamedTuple):
    """The parts of a statement that come from git."""

    change: Change
    entries: Sequence[Entry]
    documented: Documentation


def title_of(change: Change) -> str:
    """The line that names a change, as its author wrote it but for people's e-mail addresses."""
    own = merge_messages.without_merge_line(change.commit.message).partition("\n")[0].strip()
    rebased = change.inner and len(change.commit.parents) == 1
    if not change.sync and (not own or rebased):
        subjects = [commit.subject for commit in change.work]
        own = next(
            (subject for subject in subjects if not _CHORE.match(without_keys(subject))),
            own or "".join(subjects[:1]),
        )
    if change.sync or not own:
        own = change.commit.subject
    return without_addresses(own[:300]).strip()


def statement_of(
    change: Change,
    entries: Sequence[Entry],
    documented: Documentation,
    request_text: PullRequestText | None = None,
) -> str:
    """Issues, title, description and changelog entries, then what commits and documentation add to those."""
    title = title_of(change)
    if wrapped := _WRAPPED.match(title):
        title = wrapped[1]
    merged = len(change.commit.parents) > 1 or not change.inner
    own = merge_messages.without_merge_line(change.commit.message).partition("\n")[2] if merged else ""
    body, *squashed = _unsquash(own, change.commit.message)
    messages = [commit.message for commit in change.work if change.inner]
    texts = [clean(body), *(clean(_unwrapped(entry.text)) for entry in entries)]
    more = []
    for message in (*squashed, *messages):
        # A long subject is sometimes wrapped.
        subject, _, rest = re.sub(r"\A(.{50,})\n(?=[a-z])", r"\1 ", message).partition("\n")
        if not _CHORE.match(without_keys(subject)) or subject.startswith(title):
            more += [
                "" if _WORK.match(without_keys(subject)) else clean_title(subject),
                _without_chores(clean(rest)),
            ]
    posts = (*request_text.issues, request_text.request) if request_text else ()
    posted = [text for post in posts for text in (clean_title(post.title), clean(post.body))]
    if from_forge := list(_without_repeats(posted)):
        # The commits may be a copy of the request, or of an earlier draft of it.
        so_far = [
            *from_forge,
            *_without_repeats([clean_title(title), *texts], "\n".join(from_forge), loosely=True),
        ]
    else:
        so_far = list(_without_repeats([clean_title(title), *texts]))
    so_far += _without_repeats(more, "\n".join(so_far), loosely=True)
    so_far += _from_docstrings(documented.notes, "\n".join(so_far))
    if len(_stems("\n".join(so_far))) < _FEW_WORDS:
        so_far += _from_pages(documented.pages, "\n".join(so_far))
    return "\n\n".join(so_far)


def _unsquash(body: str, message: str) -> list[str]:
    """A squash lists its commits as starred paragraphs. Gives the text before them, then each message."""
    if not merge_messages.pull_request(message) or not body.lstrip().startswith("* "):
        return [body]
    return re.split(r"(?:\A\s*|\n\n)\* ", body)


def _unwrapped(entry: str) -> str:
    """With its first paragraph on one line."""
    first = next(markdown.blocks(entry), None)
    if first is None or first.kind != "paragraph":
        return entry
    return entry.replace(first.text, re.sub(r"\n(?!\s)", " ", first.text), 1)


def _without_chores(body: str) -> str:
    """Remove one-line remarks on the tests, the docs and the branch, such as a squash leaves."""
    if markdown.has_code(body):
        return body
    return _REMARK.sub(lambda line: "" if _WORK.match(line[1]) else line[0], body).strip()


def _from_docstrings(notes: Sequence[Note], so_far: str) -> Iterator[str]:
    """What the docstrings add to the statement, up to a limit. Names that it mentions come first."""
    names = set(re.findall(r"\w+", so_far))
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`|\w+\(|\b[A-Z][a-z]+[A-Z]\w*", so_far))))
    room = _MAX_DOCSTRING_CHARACTERS
    for note in sorted(notes, key=lambda note: note.name.rpartition(".")[2] not in names):
        if note.in_private_module and note.name.partition(".")[0] not in quoted:
            continue
        kept = []
        for paragraph in map(clean, note.paragraphs):
            if len(paragraph) <= room and not _PRIVATE.search(paragraph) and _is_new(paragraph, so_far):
                kept.append(paragraph)
                so_far += f"\n{paragraph}"
                room -= len(paragraph)
        if len(kept) == 1:
            yield f"`{note.name}`: {kept[0]}"
        elif kept:
            yield "\n- ".join([f"`{note.name}`:", *kept])


def _from_pages(pages: Sequence[str], so_far: str) -> Iterator[str]:
    """The paragraphs that are on the change's subject. A page that it only tidied says nothing of the problem."""
    room, subject = _MAX_PAGE_CHARACTERS, _stems(so_far)
    for paragraph in map(clean, pages):
        if len(subject & _stems(paragraph)) < 2:
            continue
        if len(paragraph) <= room and not _PRIVATE.search(paragraph) and _is_new(paragraph, so_far):
            so_far += f"\n{paragraph}"
            room -= len(paragraph)
            yield paragraph


def _words(text: str) -> list[str]:
    """In lower case, without a conventional prefix."""
    return re.findall(r"\w+", re.sub(r"^\w+(\(.*?\))?!?: ", "", text).lower())


def _stems(text: str) -> set[str]:
    words = (word for word in _words(text) if word not in _FILLER)
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in words}


def _is_new(text: str, so_far: str) -> bool:
    """Whether a text adds to the statement. One new name, figure or negation is enough."""
    stems = _stems(text)
    fresh = stems - _stems(so_far)
    marked = _stems(" ".join(re.findall(r"`[^`]+`|\"[^\"]+\"|\w*[\d_]\w*|\b(?:not?|never)\b", text)))
    return bool(fresh & marked) or 4 * len(fresh) > len(stems) or len(fresh) > 4


def _without_repeats(texts: Sequence[str], so_far: str = "", loosely: bool = False) -> Iterator[str]:
    """With `loosely`, a paragraph that says the same in nearly the same words is a repeat too."""
    for text in texts:
        # Code may repeat a line on purpose, so a text that holds some is kept or dropped whole.
        has_code = markdown.has_code(text)
        for paragraph in [text] if has_code else text.split("\n\n"):
            words = " ".join(_words(paragraph))
            earlier_words = " ".join(re.findall(r"\w+", so_far.lower()))
            if (
                words
                and f" {words} " not in f" {earlier_words} "
                and (has_code or not loosely or _is_new(paragraph, so_far))
            ):
                so_far += f"\n{paragraph}"
                yield paragraph
