"""The one record with which a language is registered."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fixmine._file_kinds.conventions import Paths, Policy, Syntax
from fixmine.languages._contract.comments import Comments

if TYPE_CHECKING:
    from fixmine.languages._contract.ecosystem import Ecosystem, Subject
    from fixmine.languages._contract.outline import Outline


@dataclass(frozen=True)
class Language:
    """All that fixmine knows of a language. Only the name is required.

    Every language is loaded as soon as one path is classified, so what is slow to import should be `late`.
    """

    # Stored in locks as their `ecosystem`.
    name: str
    ecosystem: "Callable[[], Ecosystem] | None" = None
    paths: Paths = field(default_factory=Paths)
    syntax: Syntax = field(default_factory=Syntax)
    # Mining goes by `syntax`, unless there is a more exact reader here.
    comments: Comments | None = None
    # By suffix, a function of a file's text. The longest suffix wins.
    outlines: "Mapping[str, Callable[[str], Outline]]" = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    # Of two languages that claim a change or a suffix, the higher gets it; then the first by name.
    priority: int = 0
    # Whether a file of tests fails as a whole if one name or signature that it uses is missing.
    is_compiled: bool = False
    # The folder of the project that a path is in, where one lock serves all of it, as in a workspace or a
    # build of several modules. Without this, it is the nearest folder with a manifest.
    project_of: "Callable[[Subject, str], str] | None" = None


def late(name: str) -> Callable[..., Any]:
    """The class or function `module:name`, imported when it is first called."""
    return lambda *arguments: pkgutil.resolve_name(name)(*arguments)
