"""What `make demo` runs. It is not part of the installed package."""
