"""Start refreshes from a schedule or from new commits."""
