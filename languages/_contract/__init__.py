"""What a language has to provide."""
