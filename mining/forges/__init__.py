"""Read projects, merged requests, labels and issues from GitHub and GitLab."""

import importlib

from fixmine.mining.forges._client import Client
from fixmine.settings import Forge

# Named, not imported: each library takes a while to load, and most commands need neither.
_CLIENTS = {"github": "GitHub", "gitlab": "GitLab"}


def open_forge(forge: Forge) -> Client:
    """A client for one thread. Sends nothing yet; raises InputError if its secret's variable is unset."""
    module = importlib.import_module(f"{__name__}.{forge.kind}")
    client: Client = getattr(module, _CLIENTS[forge.kind])(forge)
    return client
