"""Read files of predictions."""
