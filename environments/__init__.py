"""Locks, toolchains, and the runtimes in which a repository's code executes."""
