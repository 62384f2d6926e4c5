"""Scores, confidence intervals and comparisons of graded runs."""
