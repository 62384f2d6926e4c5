"""Compare two versions of a corpus."""
