"""Write a task's problem statement from commit messages, changelogs and docs."""
