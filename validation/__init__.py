"""The grader, deriving test lists, the gates and the expectation suite."""
