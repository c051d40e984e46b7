"""Compiled kernels, threads, tables that add up, and random weights."""
