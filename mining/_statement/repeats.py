"""Decide whether a text says anything that another has not said."""

import re

from fixmine.mining._statement.specific import is_generic

_FILLER = frozenset(
    re.findall(
        r"\w+",
        "when if so but than no longer parameter argument option support allow ensure correctly instead can has "
        "have been being which their them they there any functionality",
    )
)
_MARKED = re.compile(r"`[^`]+`|\"[^\"]+\"|\b\w*[\d_]\w*|\b(?:not|never|None|True|False|null|undefined)\b")


def stems(text: str) -> set[str]:
    """The words that carry the meaning, cut so that their forms agree. A name gives each of its parts."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("n't", " not").lower())
    return {
        re.sub(r"(?<=\w{3})(?:at(?:ion|ing|e[sd]?)|ing|ed|es|ly|e|s)$", "", word)
        for word in words
        if word not in _FILLER and not is_generic(word)
    }


def adds_to(text: str, said: str, share: float = 1 / 4) -> bool:
    """Whether more than this share of a text is new. One new name, figure or negation is enough."""
    own = stems(text)
    fresh = own - stems(said)
    return bool(fresh & stems(" ".join(_MARKED.findall(text)))) or len(fresh) > min(share * len(own), 4)


def is_copied(text: str, said: str) -> bool:
    """Whether a text has been said word for word."""
    own, others = (" ".join(re.findall(r"\w+", each.lower())) for each in (text, said))
    return not own or f" {own} " in f" {others} "
