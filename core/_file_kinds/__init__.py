"""Tell source files from test files by what a project ships and imports."""
