"""The languages whose environments fixmine can build."""

from fixmine.environments.ecosystems.contract import Ecosystem
from fixmine.environments.ecosystems.custom.ecosystem import Custom
from fixmine.environments.ecosystems.python.ecosystem import Python

ECOSYSTEMS: dict[str, Ecosystem] = {"custom": Custom(), "python": Python()}
