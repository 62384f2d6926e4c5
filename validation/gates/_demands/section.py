"""Write the statement's "Expected behaviour" section."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fixmine.mining._statement.clean import clean
from fixmine.validation.gates._demands.behaviours import example_of
from fixmine.validation.gates._demands.cases import Case
from fixmine.validation.gates._demands.facts import Need
from fixmine.validation.gates._secrets.check import without_secrets
from fixmine.validation.gates.change import ParsedFix, mentions
from fixmine.validation.gates.content import has_content

HEADING = "Expected behaviour:"
_MAX_NOW, _MAX_SENTENCES = 160, 8
_LEAD_IN = re.compile(
    r"(?i)^(?:tests?|checks?|verif(?:y|ies)|ensures?|asserts?|make sure)\b(?: that| for|:)? *"
)
_ABOUT_TESTING = re.compile(
    r"(?i)\b(?:tests?|regression|issue|mock\w*|coverage|repro\w*|bug)\b|#\d|(?<!\w)_[a-z]"
)


def expectation(case: Case) -> str:
    """What should happen, in a few words and the test's own code."""
    assertion = case.assertion
    if assertion.kind in ("raises", "warns"):
        message = case.pattern and f", with a message that matches {case.pattern}"
        return f"{assertion.kind} {case.expected or 'an error'}{message}"
    if assertion.kind == "runs":
        return "passes" if re.search(r"(?i)assert|expect|should|check|valid", case.subject) else "no error"
    return f"{assertion.relation} {case.expected}".strip()


def write(
    shown: Sequence[Need], hidden: Sequence[Need], fix: ParsedFix, statement: str
) -> tuple[str, dict[Need, str]]:
    """The section, and the example of each case in it. The `hidden` cases give their titles, if those add anything."""
    together: dict[object, list[Need]] = defaultdict(list)
    for need in shown:
        together[example_of(need)].append(need)
    paragraphs, examples, told = [HEADING], {}, statement
    borrowed: dict[str, set[str]] = defaultdict(set)
    fence, last = "", None
    for needs in together.values():
        case = needs[0].case
        example = case.file.example(
            {each.case.assertion: _notes(each.case) for each in needs}, case.seen.variables
        )
        code = without_secrets(example.code)
        examples |= dict.fromkeys(needs, code)
        borrowed[case.file.path].update(() if case.file.is_new else example.borrowed)
        caption = " ".join(_sentences([*_summaries(needs, fix), case.assertion.title], told, at_least=1))
        told += f"\n{caption}"
        if (
            last is case.file
            and not caption
            and "\n\n" not in code
            and "```" not in code + paragraphs[-1][3:-3]
        ):
            paragraphs[-1] = f"{paragraphs[-1].removesuffix(fence)}\n{code}\n{fence}"
            continue
        fence, last = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))]), case.file
        paragraphs += filter(None, [caption, f"{fence}{case.file.code.fence}\n{code}\n{fence}"])
    titles = list(_sentences((need.case.assertion.title for need in hidden), told, at_least=2))
    if titles:
        paragraphs.append("Likewise:" + "".join(f"\n- {title}" for title in titles[:_MAX_SENTENCES]))
    for path, names in borrowed.items():
        if listing := ", ".join(f"`{name}`" for name in sorted(names)):
            paragraphs.append(f"{listing}: as in `{path}`.")
    return "\n\n".join(paragraphs), examples


def _notes(case: Case) -> list[str]:
    now = case.now if len(case.now) <= _MAX_NOW else f"{case.now[:_MAX_NOW]}…"
    return [*([f"Now: {' '.join(now.splitlines())}"] if now else []), f"Expected: {expectation(case)}"]


def _summaries(needs: Sequence[Need], fix: ParsedFix) -> Iterator[str]:
    """The first sentence of the doc comment of each new public name that the example calls."""
    for _, found in fix.new_definitions:
        if found.summary and not found.private and any(mentions(need.code, found.name) for need in needs):
            yield f"`{found.name}`: {found.summary}"


def _sentences(texts: Iterable[str], told: str, at_least: int) -> Iterator[str]:
    """Each text's first sentence, if it is about the product and has `at_least` some words that are new."""
    for text in dict.fromkeys(texts):
        sentence = clean(_LEAD_IN.sub("", re.split(r"(?<=[a-z)`]{2}\.) ", text)[0])).rstrip(".:")
        words = set(re.findall(r"\w{3,}", sentence.lower())) - {"should", "when", "the", "with", "and", "for"}
        fresh = {word for word in words if word[:5] not in told.lower()}
        is_sentence = (
            len(sentence.split()) >= 4 and has_content(sentence) and not _ABOUT_TESTING.search(sentence)
        )
        if is_sentence and len(fresh) >= at_least and len(sentence) <= 240:
            told += f"\n{sentence}"
            is_plain = re.match(r"[a-z]+ ", sentence) and not mentions(told, f"{sentence.split()[0]}(")
            yield f"{sentence[0].upper() if is_plain else sentence[0]}{sentence[1:]}."
