"""The corpus: its schema, its splits, and the store that holds its versions."""
