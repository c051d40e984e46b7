"""Metrics per slice, and which slices are weaker than the rest beyond what trying many would explain."""

from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Coded, Floats, Rows
from truescore.data.predictions import Predictions, rows_by_code
from truescore.engine.draws import Draws, Remainder, make_draws
from truescore.engine.scored import Scored
from truescore.engine.threads import in_threads
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.inference.interval import estimate
from truescore.inference.multiplicity import holm
from truescore.summaries.summary import MIN_UNITS, OPTIMISTIC, PESSIMISTIC, NoInterval

# A slice that could still be flagged gets at least this many draws in all.
_DRAWS_IF_UNDECIDED = 10_000
# A slice stays hopeful while its draws against a flag are within twice what a flag allows, and this many more.
_SLACK_DRAWS = 3
# With this many units, a small slice changes nothing about how the other rows are drawn, so it is just subtracted.
_UNITS_TO_SUBTRACT, _SMALL_SHARE = 20_000, 0.25


@dataclass(eq=False)
class Slice:
    """One model on one slice. `p_value` tests that it is worse there than on the other rows; NaN if not judged."""

    by: str
    name: str
    model: str
    rows: Rows
    size: int
    estimates: dict[Metric, Estimate] = field(default_factory=dict)
    no_worse: int = 0
    drawn: int = 0
    flagged: bool = False

    @property
    def p_value(self) -> float:
        return (1 + self.no_worse) / (self.drawn + 1) if self.drawn else np.nan


def assess_slices(assessment: Assessment, columns: dict[str, Coded]) -> list[Slice]:
    """Every model on every slice, worst first."""
    data, main = replace(assessment.data, folds=None), assessment.main
    parts = [
        (by, str(column.values[code]), rows)
        for by, column in columns.items()
        for code, rows in rows_by_code(column.codes if data.positions is None else column.codes[data.positions]).items()
    ]
    if parts:
        # Drawn before the threads start, so that they share one set.
        assessment.draws()
    measured = in_threads(lambda part: _measure(assessment, data, *part), parts, len(data))
    slices = [one for by_model in measured for one in by_model]
    _flag(assessment, data, [one for one in slices if one.drawn])

    def rank(one: Slice) -> tuple[int, float]:
        value = main.merit(one.estimates[main].value) if main in one.estimates else np.nan
        return assessment.models.index(one.model), np.inf if np.isnan(value) else value

    return sorted(slices, key=rank)


def _measure(assessment: Assessment, data: Predictions, by: str, name: str, rows: Rows) -> list[Slice]:
    part, settings = data.take(rows), assessment.settings
    draws = assessment.draws().on(rows, part)
    slices = []
    for model, output in part.models.items():
        one, scored = Slice(by, name, model, rows, part.rows), Scored(part, output)
        for metric in assessment.metrics:
            if assessment.applies(model, metric):
                one.estimates[metric] = estimate(metric, scored, settings, lambda: draws)
        judged = one.estimates.get(assessment.main, Estimate(np.nan))
        if part.units.count >= MIN_UNITS and len(rows) < len(data) and not np.isnan(judged.low):
            robust = assessment.robust().draws()
            _test(assessment, one, scored, draws if robust is assessment.draws() else robust.on(rows, part), robust)
        slices.append(one)
    draws.forget()
    return slices


def _test(assessment: Assessment, one: Slice, scored: Scored, own_draws: Draws, draws: Draws) -> None:
    metric = assessment.main
    try:
        rest = _rest(assessment, one, draws)
        own = metric.merit_draws(OPTIMISTIC, scored, own_draws)
    except NoInterval:
        return
    one.no_worse += int(np.count_nonzero(~(own < rest)))
    one.drawn += draws.count


def _rest(assessment: Assessment, one: Slice, draws: Draws) -> Floats:
    """Pessimistic draws of the main metric's merit on the rows outside the slice."""
    metric, data, whole = assessment.main, assessment.data, assessment.scored(one.model)
    rest_draws: Draws
    if metric.summary.subtracts and data.units.count > _UNITS_TO_SUBTRACT and len(one.rows) < len(data) * _SMALL_SHARE:
        rest, rest_draws = whole, Remainder(draws, one.rows)
    else:
        rows = np.delete(np.arange(len(data)), one.rows)
        part = replace(data, models={one.model: whole.output}, folds=None).take(rows)
        rest, rest_draws = Scored(part, part.models[one.model]), draws.on(rows, part)
        if part.units.count < MIN_UNITS or np.isnan(metric.value(rest)):
            raise NoInterval
    values = metric.merit_draws(PESSIMISTIC, rest, rest_draws)
    rest_draws.forget()
    return values


def _flag(assessment: Assessment, data: Predictions, judged: list[Slice]) -> None:
    """Holm over all slices, drawing more only for those that more draws could still flag."""
    alpha, batch = assessment.settings.alpha, assessment.settings.draws
    batches = ceil(max(_DRAWS_IF_UNDECIDED, 2 * len(judged) / alpha) / batch)
    for number in range(1, batches + 1):
        for one, adjusted in zip(judged, holm(np.array([one.p_value for one in judged])), strict=True):
            one.flagged = bool(adjusted < alpha)
        level = alpha / max(len(judged) - sum(one.p_value < alpha for one in judged) + 1, 1)
        hopeful = [one for one in judged if not one.flagged and one.no_worse <= 2 * level * one.drawn + _SLACK_DRAWS]
        if not hopeful or number == batches:
            return
        draws = make_draws(assessment.data, assessment.robust().settings, number)
        for one in hopeful:
            part = data.take(one.rows)
            own_draws = draws.on(one.rows, part)
            _test(assessment, one, Scored(part, part.models[one.model]), own_draws, draws)
            own_draws.forget()
