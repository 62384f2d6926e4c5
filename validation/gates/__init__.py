"""The checks of a task's quality. Each repairs what it can and reports the rest. `_table` lists them."""
