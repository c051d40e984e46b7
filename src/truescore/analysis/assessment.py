"""Estimates and verdicts for a set of predictions, each computed once and on demand."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from math import ceil, log10

import numpy as np
from scipy.special import ndtri

from truescore.analysis.baseline import Baselines
from truescore.analysis.training import Training
from truescore.data.arrays import Floats
from truescore.data.output import BASELINE, OUTPUTS
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, make_draws
from truescore.engine.memo import Memo
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.threads import in_threads
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, WORSE, Difference, Estimate
from truescore.inference.folds import fold_scores
from truescore.inference.interval import estimate
from truescore.inference.multiplicity import holm
from truescore.inference.paired import Sampling, difference, from_chance

# Out-of-fold predictions share training rows, so they vary together: docs/methods.md has the measured coverage.
CROSS_VALIDATED, NESTED, LEARNERS_COMPARED = 1.5, 2.0, 2.0
# "Enough rows" give a verdict or a certificate this often.
POWER = 0.8
# Threads gain time for whole summaries only on this many times the rows that a single pass needs.
_ROWS_A_SUMMARY = 32
# No number of rows would settle a smaller difference.
_NO_DIFFERENCE = 1e-12
# A difference that only Holm's correction keeps open still takes many more rows.
_LEAST_GROWTH = 2


def roughly(rows: float) -> int:
    """Rounded up to two figures."""
    step: int = 10 ** max(int(log10(max(rows, 1))) - 1, 0)
    return ceil(rows / step) * step


def _adjusted(family: list[Difference]) -> Floats:
    """Holm's p-values. A comparison that can have no verdict is no test."""
    return holm(np.array([np.nan if one.reason else one.p_value for one in family]))


@dataclass(eq=False)
class Assessment(Memo):
    data: Predictions
    metrics: list[Metric]
    settings: Settings
    training: Training | None = None
    # Models with predictions on more folds than the others, each assessed on all of its own.
    on_own_folds: dict[str, "Assessment"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings = replace(self.settings, family=len(self.models) - 1)

    @property
    def main(self) -> Metric:
        return self.metrics[0]

    @property
    def models(self) -> list[str]:
        return list(self.data.models)

    def applies(self, model: str, metric: Metric) -> bool:
        return model == BASELINE or metric.reads in self.data.models[model]

    def scored(self, model: str) -> Scored:
        return self.once(("model", model), lambda: Scored(self.data, self.data.models[model]))

    def baseline(self, metric: Metric) -> Scored:
        return self.once("baselines", lambda: Baselines(self.data, self.training)).of(metric)

    def side(self, model: str, metric: Metric) -> Scored | float:
        """What stands for a model in a metric. For the baseline that may be a fixed chance level."""
        if model != BASELINE:
            return self.scored(model)
        if metric.chance is not None and np.count_nonzero(self.data.stratum_totals) > 1:
            return float(metric.chance)
        return self.baseline(metric)

    def draws(self, settings: Settings | None = None) -> Draws:
        chosen = settings or self.settings
        return self.once(chosen, lambda: make_draws(self.data, chosen))

    def estimate_all(self) -> None:
        """On millions of rows, what shares no summary is estimated side by side; on fewer, threads cost more."""
        by_summary: dict[object, list[tuple[str, Metric]]] = {}
        for model in [*self.models, BASELINE]:
            for metric in self.metrics:
                if self.applies(model, metric) and metric.summary.suits_threads:
                    by_summary.setdefault((self.side(model, metric), metric.summary), []).append((model, metric))
        if self.settings.intervals:
            self.draws()
        size = len(self.data) / _ROWS_A_SUMMARY
        in_threads(lambda pairs: [self.estimate(*pair) for pair in pairs], by_summary.values(), size)

    def robust(self) -> "Assessment":
        """Findings and flags rest on the robust method, whichever intervals are shown."""
        if self.settings.intervals == "robust":
            return self
        return self.once("robust", lambda: replace(self, settings=replace(self.settings, intervals="robust")))

    def estimate(self, model: str, metric: Metric) -> Estimate:
        if model in self.on_own_folds:
            return self.on_own_folds[model].estimate(model, metric)
        return self.once((model, metric), lambda: self._estimate(model, metric))

    def _estimate(self, model: str, metric: Metric) -> Estimate:
        if not self.applies(model, metric):
            return Estimate(np.nan, reason=f"it needs {OUTPUTS[metric.reads].wanted()}")
        side = self.side(model, metric)
        if isinstance(side, Scored):
            return estimate(metric, side, self.settings, self.draws)
        return Estimate(side, side, side, "chance level") if self.settings.intervals else Estimate(side)

    def compare(self, reference: str, model: str, metric: Metric) -> Difference:
        """`model` minus `reference`, with a verdict that allows for the other comparisons in its family."""
        order = [BASELINE, *self.models]
        if order.index(reference) > order.index(model):
            return self.compare(model, reference, metric).reversed()
        family = self._family(reference, model)
        settings = replace(self.settings, family=max(len(family), self.settings.family))
        found = [self._difference(*pair, metric, settings) for pair in family]
        at = family.index((reference, model))
        adjusted = _adjusted(found)[at]
        if len(family) > 1 and settings.batches > 1 and found[at].p_value < settings.alpha <= adjusted:
            # Only this pair gets all the draws that so large a family needs. The others' p-values err high.
            found[at] = self._difference(reference, model, metric, settings, settings.batches)
            adjusted = _adjusted(found)[at]
        return self._with_verdict(replace(found[at], p_adjusted=float(adjusted)), model, metric)

    def _family(self, reference: str, model: str) -> list[tuple[str, str]]:
        """The comparisons that share an error rate: the first model's rivals, or else all pairs."""
        first, *others = self.models
        if reference in (BASELINE, model):
            return [(reference, model)]
        if reference == first:
            return [(first, other) for other in others]
        return list(combinations(self.models, 2))

    def _difference(self, reference: str, model: str, metric: Metric, shared: Settings, batches: int = 1) -> Difference:
        key = (reference, model, metric, shared, batches)
        return self.once(key, lambda: self._tested(*key))

    def _tested(self, reference: str, model: str, metric: Metric, settings: Settings, batches: int) -> Difference:
        other, own = self.side(reference, metric), self.side(model, metric)
        if not (self.applies(reference, metric) and self.applies(model, metric) and isinstance(own, Scored)):
            return Difference(np.nan, reason=f"both models need {metric.reads}")
        if not isinstance(other, Scored):
            return from_chance(metric, own, other, Sampling(settings, partial(self.draws, settings), batches))
        if settings.inflation > 1:
            settings = replace(settings, inflation=LEARNERS_COMPARED)
        found = difference(metric, own, other, Sampling(settings, partial(self.draws, settings), batches))
        if reference == BASELINE and metric.gameable:
            return Difference(found.value, reason="a constant can make this metric perfect")
        return found

    def is_ahead(self, model: str, metric: Metric, difference: float) -> bool:
        """Whether a model that differs from another by so much is the better of the two."""
        midpoint = self.estimate(model, metric).value - difference / 2
        return difference * metric.improving(midpoint) > 0

    def _with_verdict(self, found: Difference, model: str, metric: Metric) -> Difference:
        if found.p_adjusted < self.settings.alpha:
            return replace(found, verdict=BETTER if self.is_ahead(model, metric, found.value) else WORSE)
        if not abs(found.value) > _NO_DIFFERENCE or not np.isfinite(found.high - found.low):
            return found
        # An interval narrows with the root of the rows; aim past the edge, so that a verdict is likely.
        z = -ndtri(self.settings.alpha / 2)
        reach = found.value - found.low if found.value > 0 else found.high - found.value
        growth = (reach / found.value * (z + ndtri(POWER)) / z) ** 2
        return replace(found, rows_needed=roughly(self.data.rows * max(growth, _LEAST_GROWTH)))


def scores_by_fold(assessment: Assessment, model: str) -> dict[int, dict[str, float]]:
    """By the fold's number, from 1, and the metric's name. Empty for a model that has no score."""
    assessment = assessment.on_own_folds.get(model, assessment)
    data = assessment.data
    if model not in data.models or data.folds is None:
        return {}
    metrics = [metric for metric in assessment.metrics if assessment.applies(model, metric)]
    scores = {metric.name: fold_scores(metric, assessment.scored(model)) for metric in metrics}
    numbers = data.folds.values[list(data.fold_parts)].tolist()
    return {number: {name: float(values[at]) for name, values in scores.items()} for at, number in enumerate(numbers)}
