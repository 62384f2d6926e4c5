"""Check a draft's tables with Great Expectations."""
