"""Java: its environments, its driver and its syntax."""
