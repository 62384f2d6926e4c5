"""From a repository's history to candidates. Nothing here executes a repository's code."""
