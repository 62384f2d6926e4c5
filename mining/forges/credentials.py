"""Read a forge's token or key from the environment variable that the config names."""

import os
import re

from fixmine.errors import InputError
from fixmine.settings import Forge


def check_credentials(forge: Forge) -> None:
    """Raise InputError if a variable that this forge needs is not set."""
    secret(forge.token_env, "token_env")
    secret(forge.private_key_env, "private_key_env")


def secret(variable: str | None, key: str) -> str:
    """The value of a variable, which the config's `key` names; empty if it names none. No message shows it."""
    if not variable:
        return ""
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(f"the variable {variable}, which `{key}` names, is not set; export it")
    if key == "token_env" and not re.fullmatch(r"[!-~]+", value):
        raise InputError(
            f"the variable {variable} holds a space or a character that no token has; set it again"
        )
    return value
