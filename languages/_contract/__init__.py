"""The records and protocols that a language implements."""
