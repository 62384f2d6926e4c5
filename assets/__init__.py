"""The asset graph: history, candidates, environments, derived and validated tasks, splits, corpus."""
