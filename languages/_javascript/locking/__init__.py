"""Resolve, lock and install a Node project's packages."""
