"""Turn a candidate into a task: find its tests, run the gates, and check the corpus's data quality."""
