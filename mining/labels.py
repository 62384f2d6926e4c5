"""A change's type and difficulty."""

import re
from collections.abc import Sequence

from fixmine.records import ChangeType, Difficulty

_PREFIX = re.compile(r"\W*(\w+)(?:\([^)]*\))?!?[:\]]")
_NAMES: dict[ChangeType, str] = {
    "bugfix": r"(bug|hot)?[ -]?fix(e[sd])?|bugs?|security|regression",
    "feature": r"(new )?feat(ures?)?|add(ed)?|new|enh(ancements?)?|minor|deprecat(ed|ions?)",
    "performance": r"perf(ormance)?( improvements)?|optimi[sz]ations?",
    "refactor": r"refactor(ing|s)?|ref|clean-?up|cln|style",
    "other": r"chore|docs?|ci|build|tests?|deps|release",
}
_OPENINGS: dict[ChangeType, str] = {
    "bugfix": r"fix|bug|hotfix|correct|repair|prevent|avoid|handle|restore|ensure|guard|stop"
    r"|do ?n[o']t|never",
    "feature": r"add|implement|introduce|support|allow|enable|expose|new\b|accept|provide|deprecate",
    "refactor": r"refactor|simplif|clean|rename|move|extract|reorgani|restructur|streamline|dedup"
    r"|inline|tidy",
    "other": r"release|bump|prepare|document|upgrade|drop support",
}
_WORDS: dict[ChangeType, str] = {
    "performance": r"faster|speed(s| ?up)|performance|quadratic|less memory",
    "bugfix": r"fix(e[sd])?|bug|regression|crash(es|ed)?|broken|incorrect(ly)?|wrong(ly)?|no longer"
    r"|correctly|properly|leaks?|fail(s|ed|ure)|hangs?|lost|spurious",
    "feature": r"adds?|added|new|supports?|can now|now accepts?|deprecated",
    "refactor": r"refactor\w*|clean-?up|typing|type (hints?|annotations?)",
}
# A branch often tidies on the way, so below the title such words say nothing.
_BEHAVIOUR: dict[ChangeType, str] = {kind: words for kind, words in _WORDS.items() if kind != "refactor"}
_FASTER = re.compile(r"(?i)(optimi[sz]e|speed up)\b|(?!fix).*\b(faster|performance|speed-?up)\b")
_PUBLIC = re.compile(
    r"([+-])\s*(?:export (?:default )?)?(?:async )?(?:def|class|function|func) ([A-Za-z]\w*)"
)


def change_type(
    title: str, branch: str = "", sections: Sequence[str] = (), text: str = "", code: Sequence[str] = ()
) -> ChangeType:
    """The type that the most deliberate sign gives: a label, then wording, then the signed code lines."""
    prefix = _PREFIX.match(title)
    for label in (prefix[1] if prefix else "", *sections):
        if found := _first(_NAMES, r"\A(?:{})\Z", label):
            return found
    title = title[prefix.end() :].strip() if prefix else title
    if _FASTER.match(title):
        return "performance"
    return (
        _first(_OPENINGS, r"\A(?:{})", title)
        or _first(_NAMES, r"\A(?:{})[/_-]", branch)
        or _first(_WORDS, r"\b(?:{})\b", title)
        or _first(_BEHAVIOUR, r"\b(?:{})\b", text)
        or _from_code(code)
    )


def _first(table: dict[ChangeType, str], form: str, text: str) -> ChangeType | None:
    return next((kind for kind, words in table.items() if re.search(form.format(words), text, re.I)), None)


def _from_code(code: Sequence[str]) -> ChangeType:
    if not code:
        return "other"
    defined = {(found[1], found[2]) for line in code if (found := _PUBLIC.match(line))}
    if any(sign == "+" and ("-", name) not in defined for sign, name in defined):
        return "feature"
    return "bugfix" if len(code) <= 40 else "other"


def difficulty(lines: int, files: int, places: int) -> Difficulty:
    """By the fix's changed lines of code, its source files, and the separate places that it edits."""
    if lines <= 20 and files == 1 and places <= 4:
        return "small"
    return "medium" if lines <= 100 and files <= 3 and places <= 15 else "large"
