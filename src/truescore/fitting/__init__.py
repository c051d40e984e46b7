"""Splitting rows and fitting models, each distinct fit once."""
