"""Apply the review file to published tasks, with no repository at hand."""
