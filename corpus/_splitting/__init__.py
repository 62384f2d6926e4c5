"""Assign tasks to the working split or the holdout."""
