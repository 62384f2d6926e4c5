"""The programs that build and test a Java project inside the runtime. They use the standard library alone."""
