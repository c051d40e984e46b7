"""Calibration and net benefit of stated risks, for any task that has them: a binary outcome, or each horizon."""
