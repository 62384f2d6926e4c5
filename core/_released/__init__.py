"""What keeps programs that were written against a release working. No other source uses these names."""
