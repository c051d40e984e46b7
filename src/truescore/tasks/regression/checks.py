"""Findings about predicted numbers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, who
from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.data.clusters import GROUPS
from truescore.engine.scored import Scored
from truescore.formulas.regression import RELATIVE, SQUARED, mape
from truescore.summaries.mean import Mean

# Losses are heavy-tailed if their mean square is over this many times their squared mean. For squared errors that
# ratio is the kurtosis: 3 for normal errors and 6 for Laplace ones.
_HEAVY = 10
# The finding says how much of the error this share of the rows makes up.
_WORST_SHARE = 0.01
# Between these, the squares of the losses fit a float.
_SAFE_MEANS = 1e-100, 1e100


@in_each_run
def heavy_tailed_errors(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a few rows or groups make up so much of a model's error that its mean is unstable."""
    if "values" not in assessment.data.models[model]:
        return
    data = assessment.data
    summary, error, affected = SQUARED, "squared", "RMSE, MSE and R² are"
    if assessment.main is mape:
        summary, error, affected = RELATIVE, "relative", "MAPE is"
    scored = assessment.scored(model)
    mean, squares = scored.data.together(lambda: summary.exact(scored)[0], partial(summary.mean_square, scored))
    if not 0 < mean < np.inf:
        return
    if _SAFE_MEANS[0] < mean < _SAFE_MEANS[1]:
        squares /= mean**2
    else:
        squares = scored.total(Call(_squared_relative_loss, summary, mean)) / data.total
    if squares > _HEAVY:
        few, share = _worst_of_rows(summary, scored)
        count = len(data)
        clusters = "predictions" if data.row_ids is not None and data.repeats > 1 else "rows"
    elif (groups := data.factor(GROUPS)) and groups.size >= groups.count:
        sums, rows = (scored.by_cluster(groups, values) for values in (summary.losses, _no_values))
        means = sums[rows > 0] / rows[rows > 0] / mean
        if not np.mean(means**2) > _HEAVY * means.mean() ** 2:
            return
        few, share = _worst_share(means)
        count = len(means)
        clusters = GROUPS
    else:
        return
    yield Finding(
        "heavy-tailed-errors",
        f"{who(assessment, model)} has a few very large errors: {few:,} of {count:,} {clusters} make up "
        f"{share:.0%} of the {error} error. {affected} therefore unstable, and the intervals may be too narrow. "
        "Look at the rows with the largest errors, and prefer MAE.",
    )


def _no_values(_: Scored) -> None:
    """Return None in place of row values, which makes `by_cluster` count the rows of each cluster."""
    return None


def _squared_relative_loss(summary: Mean, mean: float, scored: Scored) -> Floats:
    """Return the square of each row's loss over the `mean` loss. Dividing first avoids overflow."""
    return np.square(summary.losses(scored) / mean)


def _worst_share(values: Floats) -> tuple[int, float]:
    """Return how many values the largest 1% are, at least one, and their share of the sum."""
    few = max(int(len(values) * _WORST_SHARE), 1)
    return few, float(np.partition(values, -few)[-few:].sum() / values.sum())


def _worst_of_rows(summary: Mean, scored: Scored) -> tuple[int, float]:
    """Return how many rows the worst 1% are, and their share of the loss, which is estimated for chunked data."""
    if not scored.data.is_chunked:
        return _worst_share(summary.losses(scored))
    cut = float(np.quantile(summary.losses(scored.sample()), 1 - _WORST_SHARE))
    rows_beyond, loss_beyond, total = scored.summed(Call(_tail_totals, summary, cut))
    few = max(int(len(scored.data) * _WORST_SHARE), 1)
    # The sample's cut is a little off, and the rows that make up for that lie about at it.
    return few, float((loss_beyond + (few - rows_beyond) * cut) / total)


def _tail_totals(summary: Mean, cut: float, scored: Scored) -> Floats:
    """Return the number of losses above `cut`, their sum, and the sum of all losses."""
    losses = summary.losses(scored)
    worst = losses[losses > cut]
    return np.array([len(worst), worst.sum(), losses.sum()])
