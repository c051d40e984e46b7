"""Findings about predicted numbers."""

from collections.abc import Iterator

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, who
from truescore.formulas.regression import RELATIVE, SQUARED, mape

# For squared errors this is the kurtosis: 3 for normal errors and 6 for Laplace ones.
_HEAVY = 10
# The finding says how much of the error this share of the rows makes up.
_WORST_SHARE = 0.01


def heavy_tailed_errors(assessment: Assessment, model: str) -> Iterator[Finding]:
    if "values" not in assessment.data.models[model]:
        return
    data, summary, error, affected = assessment.data, SQUARED, "squared", "RMSE, MSE and R² are"
    if assessment.main is mape:
        summary, error, affected = RELATIVE, "relative", "MAPE is"
    losses = summary.losses(assessment.scored(model))
    if not 0 < losses.max() < np.inf:
        return
    losses = losses / losses.max()
    spreads = [(losses, data.weights, "rows")]
    if data.units.kind == "groups":
        spreads.append((data.units.totals(losses) / data.units.totals(None), None, "groups"))
    for values, weights, units in spreads:
        if np.average(values**2, weights=weights) > _HEAVY * np.average(values, weights=weights) ** 2:
            few = max(int(len(values) * _WORST_SHARE), 1)
            share = np.partition(values, -few)[-few:].sum() / values.sum()
            yield Finding(
                "heavy-tailed-errors",
                f"{who(assessment, model)} has a few very large errors: {few:,} of {len(values):,} {units} make up "
                f"{share:.0%} of the {error} error. {affected} then unstable, with intervals that may be too narrow. "
                "Look at those rows, and prefer MAE.",
            )
            return
