"""Group commits into changes, and find reverts and duplicates."""
