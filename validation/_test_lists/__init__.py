"""Work out a task's FAIL_TO_PASS and PASS_TO_PASS tests."""
