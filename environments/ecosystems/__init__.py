"""The languages whose environments fixmine can build."""

from fixmine.environments.ecosystems.contract import Ecosystem
from fixmine.environments.ecosystems.python.ecosystem import Python

ECOSYSTEMS: dict[str, Ecosystem] = {"python": Python()}
