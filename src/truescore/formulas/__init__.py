"""Metrics as records: a formula on a summary, with all that inference needs to know of it."""

# Importing a module registers its metrics. They are listed to users in this order, with the commonest first.
from truescore.formulas import label, probability, ranking, regression, ordinal, clinical  # noqa: F401, I001
