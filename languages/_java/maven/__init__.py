"""Maven: what its poms declare, the user's settings, and locking and installing its artifacts."""
