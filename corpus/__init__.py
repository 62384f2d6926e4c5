"""The table's schema, the splits, and the store of versions."""
