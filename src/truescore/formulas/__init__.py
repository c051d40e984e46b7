"""Metrics as records: a formula on a summary, with all that inference needs to know of it."""

# Importing a module registers its metrics.
from truescore.formulas import clinical, label, ordinal, probability, ranking, regression  # noqa: F401
