"""Everything that is specific to a language. Each language is a package with a `language.py` that registers it."""
