"""What the public functions of `fixmine` do. docs/api.md documents them."""
