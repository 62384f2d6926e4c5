"""Parse, format and redact text."""
