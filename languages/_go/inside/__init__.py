"""The programs that build and test a Go checkout inside the runtime. They use only the standard library."""
