"""What fixmine knows of each language."""
