"""Weighted summaries of predictions, and the compiled kernels behind them."""
