"""Dagster's definitions, and the runs that the command line starts."""
