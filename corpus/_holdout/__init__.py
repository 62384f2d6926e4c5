"""Draw from the holdout, retire its tasks, and log who used it."""
