"""Findings about fits and grids."""

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.checks.finding import Finding
from truescore.checks.predictions import who
from truescore.data.arrays import Coded
from truescore.data.predictions import BASELINE
from truescore.errors import FIRST_ERROR, arg, plural, quote
from truescore.fitting.outcome import Failure
from truescore.fitting.splits import Split, trains_on_the_future
from truescore.selection.grids import Grid
from truescore.selection.scoreboard import Scoreboard


def overfitting(assessment: Assessment, model: str, training_score: float) -> Iterator[Finding]:
    """Forests are near perfect on their training rows and none the worse, so most of the gain must also be lost."""
    metric = assessment.main
    tested, constant = assessment.estimate(model, metric), assessment.estimate(BASELINE, metric).value
    possible, gained = metric.bounds[metric.best > 0] - constant, training_score - constant
    if not possible or not np.isfinite(possible) or not gained / possible >= 0.8:
        return
    beyond_noise = not tested.low <= training_score <= tested.high
    if (training_score - tested.value) / gained > 0.6 and beyond_noise:
        yield Finding(
            "overfitting",
            f"{who(assessment, model)} has {metric.title} {training_score:.3g} on its training rows but "
            f"{tested.value:.3g} on new "
            "ones, so most of what it learned is noise. Make it simpler, regularise it more, or add rows.",
        )


def failed_fits(subject: str, failures: Sequence[Failure], count: int, total: int, effect: str) -> Iterator[Finding]:
    if failures:
        yield Finding(
            "failed-fits",
            f"{count:,} of {plural(total, 'fit')} of {subject} failed. {effect} Mend the cause, "
            "or leave out what triggers it. "
            f"{FIRST_ERROR} {failures[0].summary}",
        )


def future_in_training(time: Coded | None, splits: Sequence[Split]) -> Iterator[Finding]:
    count = sum(trains_on_the_future(split, time.codes) for split in splits) if time else 0
    if count:
        yield Finding(
            "future-in-training",
            f"In {count:,} of {plural(len(splits), 'split')}, models train on rows that are later by "
            f"{arg('time')} than rows that they are tested on. No model in use can learn from the future, so the "
            f"score may flatter. Leave {arg('cv')} out to split forward in time.",
        )


def grid_findings(grid: Grid, board: Scoreboard, title: str) -> Iterator[Finding]:
    scores, best = board.scores, board.best()
    valid = scores[~np.isnan(scores)]
    if best is None or len(valid) < 2:
        return
    if np.ptp(valid) <= board.standard_error(best) / 10:
        yield Finding(
            "flat-grid",
            f"All {len(valid):,} candidates score alike: their {title} spans only {np.ptp(valid):.2g}, "
            "far less than the noise between "
            "folds. The choice among them is arbitrary. Try a much wider range or other parameters, "
            "or keep the defaults.",
        )
        return
    for name in grid.settings[best]:
        yield from _grid_edge(grid, scores * board.metric.best, best, name) if name in grid.listed else ()


def _grid_edge(grid: Grid, merit: Any, best: int, name: str) -> Iterator[Finding]:
    chosen, tried = grid.settings[best][name], [setting.get(name, "unset") for setting in grid.settings]
    values = sorted({value for value in tried if isinstance(value, Real) and not isinstance(value, bool)}, key=float)
    if len(values) < 3 or chosen not in (values[0], values[-1]) or (chosen == values[-1] and None in tried):
        return
    upward = chosen == values[-1]
    neighbour = values[-2 if upward else 1]
    # On a plateau the first candidate wins by order alone, and going further would change nothing.
    if any(
        merit[at] >= merit[best] for at, value in enumerate(tried) if isinstance(value, Real) and value == neighbour
    ):
        return
    estimator = grid.candidates[best].build()
    further = [
        value
        for value in _next_values(values if upward else values[::-1])
        if _allows(estimator, grid.listed[name], value)
    ]
    if further:
        yield Finding(
            "grid-edge",
            f"The best {quote(name)}, {chosen:g}, is the {'largest' if upward else 'smallest'} value tried, "
            "so a better one may lie "
            f"beyond the grid. Add {' and '.join(f'{value:g}' for value in further)}, and search again.",
        )


def _next_values(values: Sequence[Any]) -> list[Any]:
    """Two more steps past the last value, by the grid's own difference or ratio, and never across zero."""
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


def _allows(estimator: Any, path: str, value: Any) -> bool:
    """scikit-learn's estimators declare their parameters' ranges, which tells a natural bound from an edge."""
    owner, _, name = path.rpartition("__")
    constraints = getattr(estimator.get_params()[owner] if owner else estimator, "_parameter_constraints", {}).get(
        name, []
    )
    ranges = [constraint for constraint in constraints if hasattr(constraint, "left")]
    return not ranges or any(interval.is_satisfied_by(value) for interval in ranges)
