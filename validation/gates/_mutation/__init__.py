"""The `weak-grader` gate: do the tests reject wrong fixes?"""
