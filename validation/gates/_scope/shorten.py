"""Take ungraded names out of one sentence, and leave it grammatical."""

import re
from collections.abc import Sequence

from fixmine.validation.gates._scope.mentions import KINDS, Mention, Names

_ACTION = (
    r"(?:also )?(?:add|fix|make|allow|support|reject|accept|remove|drop|deprecate|rename|update|handle|expose"
    r"|let|stop|change|implement|introduce|validate|raise|throw|return|use|improve|ensure|prevent|avoid)\b"
)
_CLAUSE = re.compile(rf";\s+(?:and\s+)?|,?\s+and\s+(?={_ACTION})|,\s+(?:and|while)\s+(?=`|\w+\()")
# These count the names of a list, or stand for them all.
_COUNTS = re.compile(r"(?i)\b(?:respectively|between|either|neither|two|three|four)\b")
_PLURAL = re.compile(r"(?i)\b(?:they|them|their|these|those|both|each|all)\b")
_BEFORE_SUBJECT = re.compile(
    r"(?i)(?:^\W*|[:;,]\s|\b(?:that|so|when|where|because|if|since|while|but|and|now)\s)(?:the\s)?(?:new\s)?$"
)
_AFTER_OBJECT = re.compile(
    rf"\s*$|[.,;:)]|\s+(?:\(|(?:in|to|for|on|of|with|from|when|if|as|by|so|that|which|(?:{KINDS})e?s)\b)"
)
_ADVERBS = r"(?:(?:now|also|still|always|never|no\s+longer|(?!apply|rely|supply)\w+ly)\s+)"
_VERB = re.compile(rf"(\s+{_ADVERBS}*)([a-z']+)")
_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does", "aren't": "isn't", "don't": "doesn't"}
_SAME = re.compile(
    r"should|must|can(?:not|'t)?|could|will|would|may|might|won't|did(?:n't)?|had|threw|\w+[^e]ed"
)


def shortened(sentence: str, names: Names) -> str | None:
    """The sentence with each ungraded name gone from its list, or with its clause. None if one must stay."""
    while group := next((each for each in names.lists(sentence) if any(m.ungraded for m in each)), None):
        shorter = _from_list(sentence, group, names) or _without_clause(sentence, group[0], names)
        if shorter is None:
            return None
        sentence = shorter
    return sentence


def _from_list(sentence: str, group: Sequence[Mention], names: Names) -> str | None:
    kept = [sentence[each.start : each.end] for each in group if not each.ungraded]
    if not kept or _COUNTS.search(sentence):
        return None
    before, after = sentence[: group[0].start], sentence[group[-1].end :]
    before = re.sub(r"(?i)\bboth\s+$", "", before)
    is_subject = bool(_BEFORE_SUBJECT.search(before))
    # In "add `a` to `b` and `c` to `d`" and "`a` calls `b` and `c` fails", the "and" joins clauses.
    is_parallel = before.split()[-1:] == after.split()[:1] != []
    if not is_subject and names.mentions(before) and (is_parallel or not _AFTER_OBJECT.match(after)):
        return None
    last = sentence[group[-2].end : group[-1].start]
    if len(kept) > 1:
        last = last.removeprefix(",") if len(kept) == 2 and re.search(r"\w", last) else last
        return before + sentence[group[0].end : group[1].start].join(kept[:-1]) + last + kept[-1] + after
    if _PLURAL.search(after):
        return None
    before = re.sub(rf"\b({KINDS})e?s(?=:?\s+$)", r"\1", before)
    noun = re.match(rf"(\s+(?:\w+\s+)??(?:{KINDS}))e?s\b", after)
    rest: str | None = after[noun.end() :] if noun else after
    if is_subject and "or" not in last and rest:
        rest = _in_singular(rest)
    return None if rest is None else before + kept[0] + (noun[1] if noun else "") + rest


def _in_singular(rest: str) -> str | None:
    """What follows a subject that was plural. None where a later verb may need to agree too."""
    if not (verb := _VERB.match(rest)):
        return rest if re.match(r"\W*$|:", rest) else None
    word, tail = verb[2], rest[verb.end() :]
    if _SAME.fullmatch(word):
        return rest
    if _AFTER_OBJECT.match(rest) or re.search(rf"\b(?:and|but|or)\s+(?!{_ADVERBS}+)[a-z]", tail):
        return None
    tail = re.sub(rf"(\b(?:and|but)\s+{_ADVERBS}+)([a-z']+)", lambda it: it[1] + _third_person(it[2]), tail)
    return verb[1] + _third_person(word) + tail


def _third_person(verb: str) -> str:
    if verb in _SINGULAR or _SAME.fullmatch(verb) or re.search(r"[^su]s$", verb):
        return _SINGULAR.get(verb, verb)
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if re.search(r"(?:[sxzo]|[cs]h)$", verb) else "s")


def _without_clause(sentence: str, mention: Mention, names: Names) -> str | None:
    """The sentence without the clause or the brackets around a name, if they hold nothing that is graded."""
    plain = re.sub(r"`[^`]*`", lambda code: "`" + "x" * (len(code[0]) - 2) + "`", sentence)
    around = (
        each
        for each in re.finditer(r"\s\((?:[^()]|\(\))*\)", plain)
        if each.start() < mention.start < each.end()
    )
    joints = list(_CLAUSE.finditer(plain))
    opening = [each for each in joints if each.end() <= mention.start][-1:]
    closing = [each for each in joints if each.start() >= mention.end][:1]
    if brackets := next(around, None):
        # Names that stand alone in brackets are what the whole sentence is about.
        if brackets.start() + 2 == mention.start and re.match(r"[,)]", sentence[mention.end :]):
            return None
        start, end = brackets.span()
    elif opening:
        start, end = opening[0].start(), closing[0].start() if closing else len(sentence.rstrip(".!\n "))
    elif closing:
        prefix = re.match(r"(?:\w+!?: )?", sentence)
        start, end = prefix.end() if prefix else 0, closing[0].end()
    else:
        return None
    rest = sentence[end:]
    if any(each.is_graded for each in names.mentions(sentence[start:end])):
        return None
    if not brackets and re.search(r"(?i)\b(?:it|its|this|they|them|same|too)\b", rest):
        return None
    if start == 0 and re.match(_ACTION, rest):
        rest = rest.removeprefix("also ")
        rest = rest[0].upper() + rest[1:]
    return sentence[:start] + rest
