"""The languages whose environments fixmine can build."""

from fixmine.languages._contract.ecosystem import Ecosystem
from fixmine.languages._custom.ecosystem import Custom
from fixmine.languages._javascript.ecosystem import Node
from fixmine.languages._python.ecosystem import Python

# The first that claims a change gets it.
ECOSYSTEMS: dict[str, Ecosystem] = {"custom": Custom(), "node": Node(), "python": Python()}
