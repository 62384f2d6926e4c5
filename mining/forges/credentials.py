"""Read a forge's token or key from the environment variable that the config names."""

import os
import re

from fixmine.errors import InputError
from fixmine.settings import Forge


def check_credentials(forge: Forge) -> None:
    """Raise InputError if a variable that this forge needs is not set."""
    for key, variable in (("token_env", forge.token_env), ("private_key_env", forge.private_key_env)):
        if variable:
            secret(variable, key)


def secret(variable: str, key: str) -> str:
    """The value of a variable, which the config's `key` names. No message shows it."""
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(f"the variable {variable}, which `{key}` names, is not set; export it")
    if key == "token_env" and not re.fullmatch(r"[!-~]+", value):
        raise InputError(
            f"the variable {variable} holds a space or a character that no token has; set it again"
        )
    return value
