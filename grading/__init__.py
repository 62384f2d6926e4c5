"""Give a patch its verdict on a task."""
