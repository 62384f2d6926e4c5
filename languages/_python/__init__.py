"""Python: uv for packages, and pytest for both pytest and unittest suites."""
