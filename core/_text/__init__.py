"""Text that comes from people, or is shown to them."""
