"""The grader's part inside the runtime: one standard-library program with an interpreter of its own.

It reads a `Job` on standard input and writes a `Report` on standard output. The code under test can
reach neither.
"""
