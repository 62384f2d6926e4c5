"""Grade the work that an agent left in a container of a task's image."""
