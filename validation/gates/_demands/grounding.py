"""Find the sentence of a statement that already tells a solver of a case."""

import re
from collections.abc import Iterator

from fixmine.mining._statement import markdown
from fixmine.validation.gates._demands.facts import Fact, Need
from fixmine.validation.gates.change import QUOTED, mentions

_WANTS = re.compile(r"(?i)\b(?:should|must|expected|instead of|rather than|ought)\b")
_LITERAL = re.compile(rf"{QUOTED.pattern}|(?<![\w.])(-?\d[\d._]*)")


class Prose:
    """A statement, in the passages that a reader takes in at once: a paragraph with the code around it."""

    def __init__(self, statement: str) -> None:
        self._passages = list(_passages(statement))

    def grounding(self, need: Need, is_only_one: bool) -> str:
        """The passage that says as much as the case's example would, if there is one.

        It names the entry point and the outcome, and quotes every text and input that the fix spells out. If the
        entry point has several behaviours, it must also give this case's arguments.
        """
        case = need.case
        kind = case.assertion.kind
        spelled = [fact for fact in need.facts if fact.kind in ("text", "input")]
        arguments = _literals(
            case.subject if need.entry in case.subject else need.code.replace(case.expected, "")
        )
        for passage in self._passages:
            if not mentions(passage, need.entry) or not all(_quotes(passage, fact) for fact in spelled):
                continue
            has_case = bool(arguments) and all(mentions(passage, value) for value in arguments)
            if kind in ("raises", "warns"):
                says = mentions(passage, case.expected.rpartition(".")[2]) and (is_only_one or has_case)
            else:
                outcome = _literals(case.expected) or [case.expected]
                has_outcome = bool(case.expected) and all(mentions(passage, value) for value in outcome)
                has_example = re.search(rf"{re.escape(need.entry)}\([^)]", passage) and _WANTS.search(passage)
                says = kind == "value" and has_outcome and (has_case or bool(is_only_one and has_example))
            if says:
                return passage
        return ""


def _passages(statement: str) -> Iterator[str]:
    blocks = list(markdown.blocks(statement))
    for number, block in enumerate(blocks):
        around = blocks[max(number - 1, 0) : number + 2] if block.is_code else [block]
        yield "\n".join(each.text for each in around)


def _literals(code: str) -> list[str]:
    return [text for found in _LITERAL.finditer(code) if (text := found[2] or found[3])]


def _quotes(passage: str, fact: Fact) -> bool:
    words = (
        r"\b.*?\b".join(map(re.escape, fact.value.split())) if fact.kind == "text" else re.escape(fact.value)
    )
    return any(re.search(rf"(?<!\w){words}(?!\w)", text) for text in _literals(passage))
