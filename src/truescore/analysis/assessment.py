"""Estimates and verdicts for a set of predictions, each computed once and on demand."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from math import ceil, log10

import numpy as np
from scipy.special import ndtri

from truescore.analysis.baseline import Baselines
from truescore.analysis.training import Training
from truescore.data.arrays import Floats
from truescore.data.predictions import BASELINE, Predictions
from truescore.engine.confusion import Confusion
from truescore.engine.losses import MeanLoss
from truescore.engine.scored import Memo, Scored
from truescore.engine.threads import in_threads
from truescore.errors import unknown
from truescore.inference.draws import Draws, make_draws
from truescore.inference.estimate import BETTER, WORSE, Difference, Estimate, Settings
from truescore.inference.interval import estimate
from truescore.inference.paired import difference, holm
from truescore.metrics.choice import remedy_for
from truescore.metrics.registry import Metric

# Out-of-fold predictions share training rows, so they vary together: docs/methods.md has the measured coverage.
CROSS_VALIDATED, NESTED, LEARNERS_COMPARED = 1.5, 2.0, 2.0
_POWER = 0.8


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
    fuller: dict[str, "Assessment"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings = replace(self.settings, family=len(self.models) - 1)

    @property
    def main(self) -> Metric:
        return self.metrics[0]

    @property
    def models(self) -> list[str]:
        return list(self.data.models)

    def check_model(self, name: str) -> str:
        if name != BASELINE and name not in self.data.models:
            raise unknown("model", name, [*self.models, BASELINE])
        return name

    def applies(self, model: str, metric: Metric) -> bool:
        return model == BASELINE or self.data.models[model].has(metric.needs.reads)

    def scored(self, model: str) -> Scored:
        return self.once(("model", model), lambda: Scored(self.data, self.data.models[model]))

    def baseline(self, metric: Metric) -> Scored:
        return self.once("baselines", lambda: Baselines(self.data, self.training)).of(metric)

    def side(self, model: str, metric: Metric) -> Scored | float:
        """What stands for a model in a metric. For the baseline that may be a fixed chance level."""
        if model != BASELINE:
            return self.scored(model)
        if metric.chance is not None and np.count_nonzero(self.data.class_totals) > 1:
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
                # Users' own functions may not be safe in threads, and ranks have threads of their own.
                if self.applies(model, metric) and (metric.needs is Confusion or isinstance(metric.needs, MeanLoss)):
                    by_summary.setdefault((self.side(model, metric), metric.needs), []).append((model, metric))
        if self.settings.intervals:
            self.draws()
        in_threads(lambda pairs: [self.estimate(*pair) for pair in pairs], by_summary.values(), len(self.data) / 32)

    def robust(self) -> "Assessment":
        """Findings and flags rest on the robust method, whichever intervals are shown."""
        if self.settings.intervals == "robust":
            return self
        return self.once("robust", lambda: replace(self, settings=replace(self.settings, intervals="robust")))

    def estimate(self, model: str, metric: Metric) -> Estimate:
        if model in self.fuller:
            return self.fuller[model].estimate(model, metric)
        return self.once((model, metric), lambda: self._estimate(model, metric))

    def _estimate(self, model: str, metric: Metric) -> Estimate:
        if not self.applies(model, metric):
            return Estimate(np.nan, reason=f"it needs {remedy_for(metric.needs.reads)}")
        side = self.side(model, metric)
        if isinstance(side, Scored):
            return estimate(metric, side, self.settings, self.draws)
        return Estimate(side, side, side, "chance level") if self.settings.intervals else Estimate(side)

    def compare(self, reference: str, model: str, metric: Metric) -> Difference:
        """`model` minus `reference`, with a verdict that allows for the other comparisons in its family."""
        order = [BASELINE, *self.models]
        if order.index(reference) > order.index(model):
            return self.compare(model, reference, metric).reversed()
        family = [(reference, model)]
        if reference not in (BASELINE, model):
            family = [pair for pair in combinations(self.models, 2) if reference != order[1] or pair[0] == reference]
        settings = replace(self.settings, family=max(len(family), self.settings.family))
        found = [self._difference(*pair, metric, settings) for pair in family]
        at = family.index((reference, model))
        adjusted = _adjusted(found)[at]
        if len(family) > 1 and settings.batches > 1 and found[at].p_value < settings.alpha <= adjusted:
            # Only this pair gets all the draws that so large a family needs. The others' p-values err high.
            found[at] = self._difference(reference, model, metric, settings, settings.batches)
            adjusted = _adjusted(found)[at]
        return self._with_verdict(replace(found[at], p_adjusted=float(adjusted)), metric)

    def _difference(self, reference: str, model: str, metric: Metric, shared: Settings, batches: int = 1) -> Difference:
        def compute() -> Difference:
            other, own = self.side(reference, metric), self.side(model, metric)
            if not (self.applies(reference, metric) and self.applies(model, metric) and isinstance(own, Scored)):
                return Difference(np.nan, reason=f"both models need {metric.needs.reads}")
            settings = shared
            if settings.inflation > 1 and isinstance(other, Scored):
                settings = replace(settings, inflation=LEARNERS_COMPARED)
            found = difference(metric, other, own, settings, lambda: self.draws(settings), batches)
            if reference == BASELINE and metric.gameable:
                return Difference(found.value, reason="a constant can make this metric perfect")
            return found

        return self.once((reference, model, metric, shared, batches), compute)

    def _with_verdict(self, found: Difference, metric: Metric) -> Difference:
        if found.p_adjusted < self.settings.alpha:
            return replace(found, verdict=BETTER if found.value * metric.best > 0 else WORSE)
        if not abs(found.value) > 1e-12 or not np.isfinite(found.high - found.low):
            return found
        # An interval narrows with the root of the rows; aim past the edge, so that a verdict is likely.
        z = -ndtri(self.settings.alpha / 2)
        reach = found.value - found.low if found.value > 0 else found.high - found.value
        rows = self.data.rows * max((reach / found.value * (z + ndtri(_POWER)) / z) ** 2, 2)
        return replace(found, rows_needed=roughly(rows))
