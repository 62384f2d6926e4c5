"""The checks of a task's quality. Each mends what it can, and reports what is left."""
