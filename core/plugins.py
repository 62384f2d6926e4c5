"""The names that a plugin may use; docs/plugins.md describes them. Each is imported when it is first asked for."""

import pkgutil
from typing import TYPE_CHECKING, Any

# A type checker cannot follow `__getattr__`.
if TYPE_CHECKING:
    from fixmine._file_kinds.conventions import Hook, Paths, Policy, Syntax
    from fixmine._text.testid import TestId
    from fixmine.environments.installer import Installer
    from fixmine.environments.lock import Lock, Packages
    from fixmine.environments.runtimes._base import (
        DEPENDENCIES,
        DRIVER,
        TOOLCHAIN,
        TOOLS,
        Command,
        Mount,
        Runtime,
    )
    from fixmine.environments.toolchains import solve, this_platform
    from fixmine.errors import Dropped
    from fixmine.exports.writer import Format
    from fixmine.languages._contract.assertions import Assertion, Example, Mock, TestCode
    from fixmine.languages._contract.comments import Comments
    from fixmine.languages._contract.ecosystem import Detected, Driver, Ecosystem, Locked, Subject
    from fixmine.languages._contract.language import Language, late
    from fixmine.languages._contract.outline import (
        Definition,
        Outline,
        Shortcut,
        Splice,
        Statement,
        Text,
        Word,
    )
    from fixmine.mining.forges._client import Client
    from fixmine.validation.gates._contract import Gate, GateInput
    from fixmine.validation.gates.finding import Checked, Finding

# fmt: off
__all__ = [
    "DEPENDENCIES", "DRIVER", "TOOLCHAIN", "TOOLS", "Assertion", "Checked", "Client", "Command", "Comments",
    "Definition", "Detected", "Driver", "Dropped", "Ecosystem", "Example", "Finding", "Format", "Gate",
    "GateInput", "Hook", "Installer", "Language", "Lock", "Locked", "Mock", "Mount", "Outline", "Packages",
    "Paths", "Policy", "Runtime", "Shortcut", "Splice", "Statement", "Subject", "Syntax", "TestCode", "TestId",
    "Text", "Word", "late", "solve", "this_platform",
]
# fmt: on
_MODULES = {
    "_file_kinds.conventions": "Hook Paths Policy Syntax",
    "_text.testid": "TestId",
    "environments.installer": "Installer",
    "environments.lock": "Lock Packages",
    "environments.runtimes._base": "DEPENDENCIES DRIVER TOOLCHAIN TOOLS Command Mount Runtime",
    "environments.toolchains": "solve this_platform",
    "errors": "Dropped",
    "exports.writer": "Format",
    "languages._contract.assertions": "Assertion Example Mock TestCode",
    "languages._contract.comments": "Comments",
    "languages._contract.ecosystem": "Detected Driver Ecosystem Locked Subject",
    "languages._contract.language": "Language late",
    "languages._contract.outline": "Definition Outline Shortcut Splice Statement Text Word",
    "mining.forges._client": "Client",
    "validation.gates._contract": "Gate GateInput",
    "validation.gates.finding": "Checked Finding",
}
_PLACES = {name: f"fixmine.{module}:{name}" for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _PLACES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(_PLACES[name])
