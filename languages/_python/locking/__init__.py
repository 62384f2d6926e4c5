"""Resolve, lock and install a Python project's packages."""
