"""The `scope` gate: do the tests check all that the statement asks?"""
