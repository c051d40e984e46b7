"""Candidates' scores on the parts that make one choice, and the rules for making it."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtr

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Output, Predictions
from truescore.engine.scored import Scored
from truescore.fitting.readers import Arrays
from truescore.inference.folds import mostly_defined
from truescore.metrics.registry import Metric
from truescore.selection.dataset import Dataset, output_of

RULES = ("best", "one_se")
# Parameters whose larger values give a simpler model. For other numbers, smaller is taken as simpler.
_SIMPLER_IF_LARGER = (
    "alpha",
    "n_neighbors",
    "min_samples_leaf",
    "min_samples_split",
    "min_child_samples",
    "min_child_weight",
    "min_impurity_decrease",
    "min_split_gain",
    "l2_regularization",
    "reg_lambda",
    "var_smoothing",
    "epsilon",
    "shrinkage",
)


class Scoreboard:
    """Predictions are scored as they arrive and then dropped, so memory does not grow with the candidates.

    Only where the parts are too small to score are they kept until a candidate's are all in, and pooled.
    """

    def __init__(self, dataset: Dataset, metric: Metric, parts: Sequence[Rows], candidates: int) -> None:
        self.dataset, self.metric, self.parts = dataset, metric, parts
        self.folds = np.full((candidates, len(parts)), np.nan)
        self.arrived = np.zeros(self.folds.shape, bool)
        self._data = [dataset.part(rows) if dataset.scorable(rows) else None for rows in parts]
        perfect = np.array(
            [np.nan if data is None else metric.value(Scored(data, _perfect(data))) for data in self._data]
        )
        self.defined: Mask = ~np.isnan(perfect)
        self.pooled = bool(np.median([len(rows) for rows in parts]) <= 1) or not mostly_defined(perfect)
        self._waiting: dict[int, dict[int, Arrays]] = {}
        self._pooled_scores = np.full(candidates, np.nan)

    def add(self, candidate: int, fold: int, arrays: Arrays) -> None:
        self.arrived[candidate, fold] = True
        self.folds[candidate, fold] = self._score(self._data[fold], [arrays])
        if self.pooled:
            self._waiting.setdefault(candidate, {})[fold] = arrays
            if self.arrived[candidate].all():
                parts = [arrays for _, arrays in sorted(self._waiting.pop(candidate).items())]
                self._pooled_scores[candidate] = self._score(self.dataset.part(np.concatenate(self.parts)), parts)

    def _score(self, data: Predictions | None, parts: list[Arrays]) -> float:
        output = output_of(parts)
        if data is None or not output.has(self.metric.needs.reads):
            return np.nan
        return self.metric.value(Scored(data, output if data.positions is None else output.take(data.positions)))

    @property
    def scores(self) -> Floats:
        """NaN for a candidate with a failed fit, or an undefined score where others have one."""
        if self.pooled:
            return self._pooled_scores
        return np.where(
            self.arrived.all(axis=1), np.ascontiguousarray(self.folds[:, self.defined]).mean(axis=1), np.nan
        )

    def best(self) -> int | None:
        """The first of the best, as in scikit-learn."""
        scores = self.scores
        return None if np.isnan(scores).all() else int(np.nanargmax(scores * self.metric.best))

    def standard_error(self, candidate: int) -> float:
        scores = self.folds[candidate, self.defined]
        return float(scores.std(ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 and not self.pooled else 0.0

    def choose(self, rule: str, settings: Sequence[Mapping[str, Any]]) -> int | None:
        best = self.best()
        if best is None or rule == "best":
            return best
        shortfall = (self.scores[best] - self.scores) * self.metric.best
        near = np.flatnonzero(shortfall <= self.standard_error(best))
        complexity = _complexity(settings)
        return int(near[np.lexsort((shortfall[near], complexity[near]))[0]])

    def tied_with_best(self, alpha: float, test_share: float) -> Mask:
        """By Nadeau and Bengio's t-test on the folds' differences, which allows for their shared training rows."""
        best, folds = self.best(), int(self.defined.sum())
        if best is None or folds < 2:
            return np.asarray(self.scores == self.scores[best or 0])
        gaps = (self.folds - self.folds[best])[:, self.defined]
        error = gaps.std(axis=1, ddof=1) * np.sqrt(1 / folds + test_share / (1 - test_share))
        with np.errstate(all="ignore"):
            p_values = 2 * stdtr(folds - 1, -np.abs(gaps.mean(axis=1)) / error)
        return np.asarray(~np.isnan(self.scores) & ((p_values >= alpha) | (self.scores == self.scores[best])))


def _perfect(data: Predictions) -> Output:
    """Where even perfect predictions have no score, the part is at fault and not the candidate."""
    if data.task == "regression":
        return Output(values=data.truth)
    certain = (data.truth[:, None] == np.arange(len(data.classes))).astype(float)
    scores = certain if data.positive is None else np.ascontiguousarray(certain[:, data.positive])
    return Output(data.truth, scores, scores)


def _complexity(settings: Sequence[Mapping[str, Any]]) -> Floats:
    """The sum of each numeric parameter's rank among its values. None, as in max_depth, is the most complex."""
    total = np.zeros(len(settings))
    for name in {name for setting in settings for name in setting}:
        values = [setting.get(name, np.nan) for setting in settings]
        numeric = np.array([float(v) if isinstance(v, Real) else np.inf if v is None else np.nan for v in values])
        numeric *= -1 if name.endswith(_SIMPLER_IF_LARGER) else 1
        levels = np.unique(numeric[~np.isnan(numeric)])
        total += np.where(np.isnan(numeric), 0, np.searchsorted(levels, numeric) / max(len(levels) - 1, 1))
    return total
