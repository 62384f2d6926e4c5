"""Find the sentences of doc comments and tests' titles that say what an example cannot."""

import re
from collections.abc import Iterable, Iterator

from fixmine.mining._statement.chatter import CHANGES_BEHAVIOUR
from fixmine.mining._statement.clean import clean
from fixmine.mining._statement.sentences import SYMPTOM, split
from fixmine.mining._statement.specific import has_content
from fixmine.validation.gates._demands.cases import Case
from fixmine.validation.gates.change import ParsedFix, mentions

_LEAD_IN = re.compile(
    r"(?i)^(?:tests?|checks?|verif(?:y|ies)|ensures?|asserts?|make sure)\b(?: that| for|:)? *"
)
_ORDER = re.compile(r"(?i)\b(?:sorted|ordered|in (?:\w+ )?order|\w+st first)\b")
_ABOUT_TESTING = re.compile(
    r"(?i)\b(?:tests?|regression|issue|mock\w*|coverage|repro\w*|bug)\b|#\d|(?<!\w)_[a-z]"
)


def caption_of(case: Case, code: str, told: str, fix: ParsedFix) -> str:
    """For the example `code`, after a statement that has `told` so much. Mostly empty."""
    summaries = _sentences(_summaries(code, fix), told, fix)
    return " ".join([*summaries, *_sentences([_title(case)], f"{told}\n{code}", fix)])


def _title(case: Case) -> str:
    """A new test's title, if it claims something and the example has no outcome to show."""
    if case.assertion.kind != "runs" and not case.assertion.relation.startswith(
        ("a true", "a false", "anything")
    ):
        return ""
    title = re.sub(r"(?i)(^|, )should\b", r"\1it should", _LEAD_IN.sub("", case.assertion.title))
    is_claim = len(title.split()) > 5 and (SYMPTOM.search(title) or CHANGES_BEHAVIOUR.match(title))
    return title if is_claim and case.file.is_added(case.assertion) else ""


def _summaries(code: str, fix: ParsedFix) -> Iterator[str]:
    """From the doc comment of each new public name that the example calls: the first sentence, and one on order."""
    for _, found in fix.new_definitions:
        if found.summary and not found.private and mentions(code, found.name):
            yield f"`{found.name}`: {found.summary}"
            later = (
                each for paragraph in found.doc.split("\n\n") for each in split(" ".join(paragraph.split()))
            )
            yield from [each for each in later if _ORDER.search(each) and ">>>" not in each][:1]


def _sentences(texts: Iterable[str], told: str, fix: ParsedFix) -> Iterator[str]:
    """Each text's first sentence, if it is about the product and has much that is new."""
    for text in dict.fromkeys(texts):
        sentence = clean(re.split(r"(?<=[a-z)`]{2}\.) ", text)[0]).rstrip(".: ")
        words = set(re.findall(r"\w{3,}", sentence.lower())) - {"should", "when", "the", "with", "and", "for"}
        fresh = {word for word in words if word[:5] not in told.lower()}
        is_sentence = (
            len(sentence.split()) >= 4 and has_content(sentence) and not _ABOUT_TESTING.search(sentence)
        )
        if is_sentence and len(fresh) >= max(3, len(words) / 2) and len(sentence) <= 240:
            told += f"\n{sentence}"
            is_plain = re.match(r"[a-z]+ ", sentence) and not fix.defines(sentence.split()[0])
            yield f"{sentence[0].upper() if is_plain else sentence[0]}{sentence[1:]}."
