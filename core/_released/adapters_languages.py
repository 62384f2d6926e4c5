"""The tables of languages that the registry replaced. They are its own, so adding to one still adds a language."""

from fixmine.languages._outlines import readers
from fixmine.languages._registry import ecosystems

ECOSYSTEMS = ecosystems()
LANGUAGES = readers()
