"""The languages whose environments fixmine can build."""

from fixmine.environments.ecosystems.contract import Ecosystem
from fixmine.environments.ecosystems.custom.ecosystem import Custom
from fixmine.environments.ecosystems.node.ecosystem import Node
from fixmine.environments.ecosystems.python.ecosystem import Python

# The first that claims a change gets it.
ECOSYSTEMS: dict[str, Ecosystem] = {"custom": Custom(), "node": Node(), "python": Python()}
