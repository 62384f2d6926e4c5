"""The asset graph. In the order that data takes:

history.py        history, candidates
environments.py   environments
tasks.py          derived_tasks, validated_tasks
splits.py         splits, and the check that blocks a bad draft
corpus.py         corpus
checks.py         the checks on it that only warn

Each is given a `Build` (build.py). The other files are what they share.
"""
