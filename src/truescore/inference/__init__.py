"""Intervals and paired tests: a metric under random weights."""
