"""Programs that run in the runtime under the repository's own Python, which may be as old as 3.7."""
