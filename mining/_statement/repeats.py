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
_MARKED = re.compile(
    r"`[^`]+`|\"[^\"]+\"|\b\w*[\d_]\w*|\b\w+Error\b"
    r"|\b(?:not|never|None|True|False|null|undefined|[Rr]eturns? \w+ \w+)\b"
)


def stems(text: str) -> set[str]:
    """The words that carry the meaning, cut so that their forms agree. A name gives each of its parts."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("n't", " not").lower())
    return {
        re.sub(r"(?<=\w{3})(?:at(?:ion|ing|e[sd]?)|ing|ed|es|ly|e|s)$", "", word)
        for word in words
        if word not in _FILLER and not is_generic(word)
    }


def adds_to(text: str, said: str, share: float = 1 / 4) -> bool:
    """Whether a text has a new fact, or more than this share of new words."""
    return has_new_fact(text, said) or has_new_words(text, said, share)


def has_new_words(text: str, said: str, share: float = 1 / 4) -> bool:
    """Whether more than this share of a text's words, or more than four, have not been said."""
    own = stems(text)
    return len(own - stems(said)) > min(share * len(own), 4)


def has_new_fact(text: str, said: str) -> bool:
    """Whether a text has a name, a figure, a negation or a result that has not been said."""
    marked = " ".join(_MARKED.findall(text))
    # A name counts even if it is a common word, as `save` is.
    names = {name.lower() for name in re.findall(r"`(\w+)[`(]", marked)} - set(
        re.findall(r"\w+", said.lower())
    )
    return bool(stems(marked) - stems(said.replace("no longer", "not")) or any(map(is_generic, names)))


def is_copied(text: str, said: str) -> bool:
    """Whether a text has been said word for word."""
    own, others = (" ".join(re.findall(r"\w+", each.lower())) for each in (text, said))
    return not own or f" {own} " in f" {others} "
