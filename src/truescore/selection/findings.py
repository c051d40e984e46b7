"""Findings about fits and grids."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, who
from truescore.data.arrays import Categorical, Floats
from truescore.data.output import BASELINE
from truescore.errors import arg, plural, quote, significant, titled_value
from truescore.fitting.outcome import Failure
from truescore.fitting.sklearn_private import allows
from truescore.fitting.splits import Split, trains_on_the_future
from truescore.selection.cross_validation import FoldFits
from truescore.selection.grids import Grid
from truescore.selection.scoreboard import Scoreboard

# An overfitted model gets this much of the way from the baseline to perfect on its training rows.
_NEARLY_PERFECT = 0.8
# On new rows it loses this much of that gain.
_MOSTLY_LOST = 0.6
# A grid is flat where its scores span this share of the best one's standard error.
_FLAT = 0.1


def overfitting(training_scores: Mapping[str, float], assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model is nearly perfect on its training rows and loses most of that gain on new ones.

    Both are needed, since forests are near perfect on their training rows and none the worse for it.
    """
    metric = assessment.main
    training_score = training_scores[model]
    tested = assessment.estimate(model, metric)
    constant = assessment.estimate(BASELINE, metric).value
    possible, gained = (metric.utility(score) - metric.utility(constant) for score in (metric.perfect, training_score))
    if not possible or not np.isfinite(possible) or not gained / possible >= _NEARLY_PERFECT:
        return
    beyond_noise = not tested.low <= training_score <= tested.high
    if (metric.utility(training_score) - metric.utility(tested.value)) / gained > _MOSTLY_LOST and beyond_noise:
        figure = titled_value(metric.title, significant(training_score, 3), " of")
        yield Finding(
            "overfitting",
            f"{who(assessment, model)} has {figure} on its training rows but "
            f"{significant(tested.value, 3)} on held-out rows. Most of what the model learned is noise. Simplify the "
            "model, regularise it more, or add rows.",
        )


def failed_fits(subject: str, failures: Sequence[Failure], count: int, total: int, effect: str) -> Iterator[Finding]:
    """Yield a finding that `count` of `total` fits of `subject` failed, if any did. `effect` says what follows."""
    if failures:
        first = f"The first error was {failures[0].summary}"
        counted = f"{count:,} of {plural(total, 'fit')} of {subject} failed."
        message = f"{counted} {effect} Fix the error, or leave out the setting or rows that cause it. {first}"
        yield Finding("failed-fits", message, private=first)


def failed_models(fits: FoldFits) -> Iterator[Finding]:
    """Yield a finding for each model of a cross-validation that had failed fits."""
    for model in fits.outcomes:
        failures = fits.failures(model)
        effect = "The failed folds are left out of the model's score and of the comparisons."
        if model in fits.unscored:
            effect = "The model has no score."
        yield from failed_fits(f"model {quote(model)}", failures, len(failures), len(fits.tasks), effect)


def future_in_training(time: Categorical | None, splits: Sequence[Split]) -> Iterator[Finding]:
    """Yield a finding if any split trains on rows that are later than rows that it tests."""
    count = sum(trains_on_the_future(split, time.codes) for split in splits) if time else 0
    if count:
        yield Finding(
            "future-in-training",
            f"In {count:,} of {plural(len(splits), 'split')}, some training rows are later than the test rows, going "
            f"by {arg('time')}. A model in use cannot learn from the future, so the score may be too optimistic. "
            f"Leave {arg('cv')} out to split forward in time.",
        )


def grid_findings(grid: Grid, board: Scoreboard) -> Iterator[Finding]:
    """Yield a finding if all candidates score alike, or else one for each best value at the edge of its list."""
    scores = board.scores
    best = board.best()
    valid = scores[~np.isnan(scores)]
    if best is None or len(valid) < 2:
        return
    if np.ptp(valid) <= board.standard_error(best) * _FLAT:
        yield Finding(
            "flat-grid",
            f"All {len(valid):,} candidates score alike: their {board.metric.title} differs by at most "
            f"{np.ptp(valid):.2g}. That is far less than the noise between folds, so the winner is arbitrary. Try a "
            "much wider range or other parameters, or keep the defaults.",
        )
        return
    for name in grid.settings[best]:
        if grid.space_of[best].is_listed(name):
            yield from _grid_edge(grid, board.utilities, best, name)


def _grid_edge(grid: Grid, utilities: Floats, best: int, name: str) -> Iterator[Finding]:
    """Yield a finding if the best candidate has the largest or smallest value tried of the parameter `name`."""
    chosen = grid.settings[best][name]
    space = grid.space_of[best]
    by_candidate = zip(grid.settings, grid.space_of, strict=True)
    tried = [setting.get(name, "unset") if source is space else "unset" for setting, source in by_candidate]
    values = sorted({value for value in tried if isinstance(value, Real) and not isinstance(value, bool)}, key=float)
    if len(values) < 3 or chosen not in (values[0], values[-1]) or (chosen == values[-1] and None in tried):
        return
    upward = chosen == values[-1]
    neighbour = values[-2 if upward else 1]
    # On a plateau the first candidate wins by order alone, and going further would change nothing.
    if any(
        utilities[index] >= utilities[best]
        for index, value in enumerate(tried)
        if isinstance(value, Real) and value == neighbour
    ):
        return
    estimator = grid.candidates[best].build()
    further = [
        value
        for value in _next_values(values if upward else values[::-1])
        if allows(estimator, grid.space_of[best].paths[name], value)
    ]
    if further:
        yield Finding(
            "grid-edge",
            f"The best {quote(name)}, {chosen:g}, is the {'largest' if upward else 'smallest'} value tried, "
            "so a better one may lie "
            f"beyond the grid. Add {' and '.join(f'{value:g}' for value in further)}, and search again.",
        )


def _next_values(values: Sequence[Any]) -> list[Any]:
    """Return up to two values past the last, continuing the grid's difference or ratio, and never across zero."""
    before, previous, last = values[-3:]
    step = last - previous
    if np.isclose(previous - before, step) or previous * last <= 0:
        further = [last + step, last + 2 * step]
        further = [last / 2, last / 4] if last > 0 >= further[0] else further
    else:
        further = [last * last / previous, last**3 / previous**2]
    whole = all(isinstance(value, Integral) for value in values)
    rounded = [max(round(value), 1) if whole and last > 0 else float(f"{value:.2g}") for value in further]
    return [value for value in dict.fromkeys(rounded) if value != last and (value > 0 or last < 0)]
