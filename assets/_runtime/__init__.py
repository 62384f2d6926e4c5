"""What the assets share while they run."""
