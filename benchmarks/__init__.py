"""What fixmine costs, as ratios to plain tools that are measured in the same run. Start with `python -m benchmarks`."""
