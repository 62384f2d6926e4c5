"""Read a Go file as tests: its assertions, a copy that reports them, and examples."""
