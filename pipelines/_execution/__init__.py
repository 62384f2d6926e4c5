"""Dagster executors, and their settings."""
