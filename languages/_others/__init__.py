"""Languages that have no package of their own yet. Their tests run through `_custom`."""
