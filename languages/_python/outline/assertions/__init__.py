"""Read a file of Python tests: its assertions, its mocks, and examples made from them."""
