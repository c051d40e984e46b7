"""Each regression metric as its plain mean over the targets, which is how scikit-learn averages it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Tabulation
from truescore.formulas.choice import metric_for
from truescore.formulas.metric import Metric, glossed
from truescore.summaries.summary import PLAIN, Formula, Pair, PseudoRowSide, Spread, Summary
from truescore.tasks.regression.relative import IN_THE_TARGETS_UNITS
from truescore.tasks.regression.task import Regression

# Averaging over targets shrinks the noise, but not the bias that each target's R² or RMSE has on few rows. So a bound
# moves by this many times the draws' own bias: once to undo that, and twice for the estimate's.
_BIAS_ALLOWANCE = 3


def target_predictions(data: Predictions, target: int) -> Predictions:
    """Return one column of the truth and of every output, as a plain regression on the same rows."""

    def selected() -> Predictions:
        return replace(
            data,
            task=Regression(),
            truth=np.ascontiguousarray(data.truth[:, target]),
            models={model: _column_of(output, target) for model, output in data.models.items()},
            baseline=data.baseline and _column_of(data.baseline, target),
        )

    return data.memo.once((target_predictions, target), selected)


def _column_of(output: Output, target: int) -> Output:
    return output.with_column("values", lambda values: values[:, target])


def _by_target(scored: Scored) -> list[Scored]:
    """Return the model on each target by itself."""

    def split() -> list[Scored]:
        targets = range(scored.data.truth.shape[1])
        return [Scored(target_predictions(scored.data, index), _column_of(scored.output, index)) for index in targets]

    return scored.once(_by_target, split)


@dataclass(frozen=True)
class MeanOverTargets(Summary[Floats]):
    """All targets get the same draws, so an interval allows for errors that go together within a row."""

    metric: Metric
    reads: str = "values"

    def _exact(self, scored: Scored) -> Floats:
        return np.array([np.mean([self.metric.value(target) for target in _by_target(scored)])])

    def tabulations(self, scored: Scored) -> Sequence[Tabulation]:
        """Return none, since each target's own summary tabulates its rows."""
        return []

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        """Average the targets' draws. What their pseudo-rows add is scaled down as much as their noise is.

        Each target's pseudo-row is its own worst row, and one row is worst in all only if the targets go together.
        """
        summary = self.metric.summary
        targets = _by_target(scored)
        plain = np.mean([summary.draws(self.metric, target, draws) for target in targets], axis=0)
        if pseudo_rows.side == PLAIN:
            return np.asarray(plain)
        # An unbounded median is the largest float, which a sum would overflow.
        leaning = sum(summary.draws(self.metric, target, draws, pseudo_rows) / len(targets) for target in targets)
        noises = np.array([summary.noise(self.metric, target, draws) for target in targets])
        apart = noises.std(axis=1).mean()
        shared = noises.mean(axis=0).std() / apart if apart > 0 else 1.0
        unseen = max(shared, 1 / np.sqrt(len(targets))) * (leaning - plain)
        outward = pseudo_rows.side * formula.direction
        bias = float(np.mean(plain) - self.exact(scored)[0])
        return np.asarray(plain + unseen + outward * max(-outward * _BIAS_ALLOWANCE * bias, 0))

    def check_time_order(self, scored: Scored) -> None:
        for target in _by_target(scored):
            self.metric.summary.check_time_order(target)

    @property
    def has_worst_case(self) -> bool:
        return self.metric.summary.has_worst_case

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread | None:
        first = replace(pair, scored=_by_target(pair.scored)[0], reference=_by_target(pair.reference)[0])
        return self.metric.summary.spread(first, pseudo_rows)

    def is_fixed_at(self, value: float) -> bool:
        return self.metric.summary.is_fixed_at(value)


@cache
def for_each_target(constant: Constant) -> Constant:
    """Return the rule that gives every target its own best constant."""
    return replace(constant, of=partial(_constants, constant))


def _constants(constant: Constant, data: Predictions) -> Floats:
    return np.array([constant.of(target_predictions(data, target)) for target in range(data.truth.shape[1])])


@cache
def averaged(metric: Metric) -> Metric:
    """Return the metric of the same name that is this regression metric's mean over the targets."""
    return replace(
        metric,
        explanation=f"{glossed(metric.title, metric.explanation)} for each target, averaged over the targets.",
        summary=MeanOverTargets(metric),
        formula=np.asarray,
        baseline=metric.baseline and for_each_target(metric.baseline),
        undefined=f"for some target, {metric.undefined}",
        # The target with the largest scale decides such a mean, so it is no ground for advice unless it was asked for.
        is_fragile=metric.is_fragile or metric.name in IN_THE_TARGETS_UNITS,
        finder=averaged_named,
    )


def averaged_named(name: str) -> Metric:
    return averaged(metric_for(Regression(), name))
