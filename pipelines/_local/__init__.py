"""Run the pipeline on this machine, for `fixmine build` and `fixmine ui`."""
