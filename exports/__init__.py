"""A version, written out in the form that a runner reads."""
