"""Register the environments that the config describes. They win over those that fixmine would work out."""

from fixmine.languages._contract.language import Language, late

LANGUAGE = Language("custom", late("fixmine.languages._custom.ecosystem:Custom"), priority=100)
