"""Where a run's steps execute."""
