"""Apply a submitted patch to the checkout."""
