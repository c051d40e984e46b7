"""Metrics as records: a formula on a summary, with all that inference needs to know of it."""

from truescore.formulas import label, probability, ranking, regression  # noqa: F401  (importing registers them)
