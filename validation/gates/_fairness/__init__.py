"""The `over-strict` gate: do the tests accept other right fixes?"""
