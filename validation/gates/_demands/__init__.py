"""Trace what the hidden tests demand, and make the statement say what it does not yet imply."""
