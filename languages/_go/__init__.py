"""Go: its conventions, environments, test driver and syntax."""
