"""Find the languages: each package here that has a `language.py`, and the entry point group `fixmine.languages`."""

import importlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fixmine._entry_points import registered
from fixmine._file_kinds.conventions import Conventions
from fixmine.errors import InputError
from fixmine.languages._contract.comments import Comments, by_patterns
from fixmine.languages._contract.language import Language

if TYPE_CHECKING:
    from fixmine.languages._contract.ecosystem import Ecosystem


@cache
def languages() -> tuple[Language, ...]:
    """In the order in which they may claim a change or a suffix."""
    packages = {path.parent.name for path in Path(__file__).parent.glob("*/language.py")} - {"_contract"}
    found = [importlib.import_module(f"{__package__}.{name}.language").LANGUAGE for name in packages]
    for name, plugin in registered("fixmine.languages", Language).items():
        if any(plugin.name == other.name for other in found):
            raise InputError(f"the plugin `{name}` adds a second language called {plugin.name}; uninstall it")
        try:
            for pattern in _patterns(plugin):
                re.compile(pattern)
        except re.error as error:
            raise InputError(f"the plugin `{name}` has a bad pattern, `{error.pattern!s}`: {error}") from None
        found.append(plugin)
    return tuple(sorted(found, key=lambda language: (-language.priority, language.name)))


def _patterns(language: Language) -> Iterator[str]:
    """Each in a group, as it is when joined with those of other languages."""
    policy = language.policy
    values = [value for part in (language.paths, language.syntax, policy) for value in vars(part).values()]
    values += [*policy.dependency_patterns.values(), *(f"{hook.files}|{hook.code}" for hook in policy.hooks)]
    return (f"(?:{value})" for value in values if isinstance(value, str))


def language_named(name: str) -> Language:
    """One that no package supports has only its name."""
    return next((each for each in languages() if each.name == name), Language(name))


def is_compiled(path: str) -> bool:
    return any(each.is_compiled and path.endswith(tuple(each.syntax.suffixes)) for each in languages())


def conventions() -> list[Conventions]:
    return [Conventions(each.paths, each.syntax, each.policy) for each in languages()]


@cache
def ecosystems() -> dict[str, "Ecosystem"]:
    """The languages that can build environments, by name. The first that claims a change gets it."""
    return {each.name: each.ecosystem() for each in languages() if each.ecosystem}


def ecosystem(name: str) -> "Ecosystem":
    """The one that made a lock."""
    if name not in ecosystems():
        raise InputError(f"this task needs the language `{name}`; install the plugin that adds it")
    return ecosystems()[name]


def comments_of(path: str) -> Comments | None:
    return next((each for each in _comment_readers() if path.endswith(tuple(each.suffixes))), None)


@cache
def _comment_readers() -> list[Comments]:
    return [
        each.comments or by_patterns(each.syntax.suffixes, each.syntax.comments, each.syntax.strings)
        for each in languages()
        if each.comments or each.syntax.comments
    ]
