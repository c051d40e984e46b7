"""Decisions drawn from predictions: baseline, comparison, thresholds, slices, requirements."""
