"""What runs inside the runtime, under the tools' Python, with the standard library alone."""
