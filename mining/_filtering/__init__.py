"""Decide which changes could be tasks, and split each into its fix and its tests."""
