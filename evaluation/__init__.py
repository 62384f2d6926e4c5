"""Grade a set of predictions, and score the results."""
