"""Read what a Python project says about its dependencies, Python version and tests."""
