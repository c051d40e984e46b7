"""Candidates' scores on the parts that make one choice, and the rules for making it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.fitting.readers import Arrays
from truescore.formulas.metric import Metric
from truescore.inference.folds import mostly_defined
from truescore.selection.dataset import Dataset, value_or_nan
from truescore.selection.grids import Grid
from truescore.selection.simplicity import complexities

RULES = ("best", "one_se")


class Scoreboard:
    """Each candidate's score on each of the test `parts` that make one choice of a winner.

    Predictions are scored as they arrive and then dropped, so memory does not grow with the candidates. Only where the
    parts are too small to score are they kept until a candidate's are all in, and pooled.

    A fit that another choice asked for may bring a score for this one too. It stays hidden until this one asks, since
    its being there at all depends on rows that this choice must not see.
    """

    def __init__(self, dataset: Dataset, metric: Metric, parts: Sequence[Rows]) -> None:
        self.dataset = dataset
        self.metric = metric
        self.parts = parts
        # Each of these tables has a row for each candidate and a column for each part.
        self._known = np.empty((0, len(parts)))
        self._is_known, self._is_asked = (np.empty(self._known.shape, bool) for _ in range(2))
        # In a race, these parts have no say in who is dropped.
        self.unraced: Sequence[int] = range(len(parts))
        # After each round of a race, this says how far each family is behind the leader.
        self.standings: list[dict[int, float]] = []
        self._data = [dataset.part(rows) if dataset.scorable(rows) else None for rows in parts]
        # Where even perfect predictions have no score, the part is at fault and not the candidate.
        perfect = np.array([self._perfect_score(data) for data in self._data])
        self.defined: Mask = ~np.isnan(perfect)
        self.pooled = bool(np.median([len(rows) for rows in parts]) <= 1) or not mostly_defined(perfect)
        self._waiting: dict[int, dict[int, Arrays]] = {}
        self._pooled_scores = np.empty(0)
        # By candidate and part, these are the utilities on which a booster was stopped or left to grow.
        self.judged: dict[tuple[int, int], list[float]] = {}

    def _perfect_score(self, data: Predictions | None) -> float:
        """Return the score of perfect predictions for a part, which is NaN where the metric is undefined on it."""
        if data is None:
            return np.nan
        perfect = Scored(data, self.dataset.learning.perfect_output(data.truth))
        try:
            return self.metric.value(perfect)
        except Exception:
            # A function of the user's may refuse perfect predictions, as a calibration slope does, and score real ones.
            # Any other cause of the error shows when the first candidate is scored.
            return 0.0

    def make_room(self, candidates: int) -> None:
        """Grow the tables to hold this many candidates in all."""
        if (more := (0, candidates - len(self._known)))[1]:
            self._known = np.pad(self._known, (more, (0, 0)), constant_values=np.nan)
            self._is_known, self._is_asked = (np.pad(mask, (more, (0, 0))) for mask in (self._is_known, self._is_asked))
            self._pooled_scores = np.pad(self._pooled_scores, more, constant_values=np.nan)

    def ask(self, candidates: range, fold: int) -> Mask:
        """Mark these candidates' scores on a fold as asked for, and return which of them are known already."""
        self._is_asked[candidates.start : candidates.stop, fold] = True
        return self._is_known[candidates.start : candidates.stop, fold]

    @property
    def folds(self) -> Floats:
        """The scores as candidates × parts, with NaN for any that is unknown or was not asked for."""
        return np.where(self._is_asked, self._known, np.nan)

    @property
    def arrived(self) -> Mask:
        """Whether each score, as candidates × parts, has been both asked for and computed."""
        return self._is_asked & self._is_known

    def add(self, candidate: int, fold: int, arrays: Arrays, judged_by: Sequence[Metric] = ()) -> None:
        """Score a candidate's predictions for one fold and record the result, unless it is known already.

        Its utilities by the metrics `judged_by` are recorded too.
        """
        if self._is_known[candidate, fold]:
            return
        self._is_known[candidate, fold] = True
        if (data := self._data[fold]) is not None:
            scored = self.dataset.scored(data, [arrays])
            self._known[candidate, fold] = value_or_nan(self.metric, scored)
            if judged_by:
                self.judged[candidate, fold] = [metric.utility(value_or_nan(metric, scored)) for metric in judged_by]
        if self.pooled:
            self._waiting.setdefault(candidate, {})[fold] = arrays
            if self._is_known[candidate].all():
                parts = [arrays for _, arrays in sorted(self._waiting.pop(candidate).items())]
                pooled = self.dataset.scored(self.dataset.part(np.concatenate(self.parts)), parts)
                self._pooled_scores[candidate] = value_or_nan(self.metric, pooled)

    @property
    def scores(self) -> Floats:
        """Each candidate's mean or pooled score over all parts.

        It is NaN for a candidate that was dropped, or has a failed fit, or an undefined score where others have one.
        """
        means = self._pooled_scores
        if not self.pooled:
            # Contiguous, so that the sums round as scikit-learn's do.
            means = np.ascontiguousarray(self._known[:, self.defined]).mean(axis=1)
        return np.where(self.arrived.all(axis=1), means, np.nan)

    @property
    def utilities(self) -> Floats:
        """Each candidate's overall score on a scale where higher is better."""
        return self.metric.utility(self.scores)

    def best(self) -> int | None:
        """Return the best candidate, the first of any tied as in scikit-learn, or None if none has a score."""
        utilities = self.utilities
        return None if np.isnan(utilities).all() else int(np.nanargmax(utilities))

    def standard_error(self, candidate: int) -> float:
        """Return the standard error of a candidate's mean over the folds, or 0 with one fold or pooled scores."""
        scores = self.folds[candidate, self.defined]
        return float(scores.std(ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 and not self.pooled else 0.0

    def choose(self, rule: str, grid: Grid, count: int | None) -> int | None:
        """Return the winner by `rule` among the first `count` candidates (None for all), or None if none has a score.

        The rule "one_se" takes the simplest candidate within one standard error of the best.
        """
        utilities = self.utilities[:count]
        if np.isnan(utilities).all():
            return None
        best = int(np.nanargmax(utilities))
        if rule == "best":
            return best
        shortfall = utilities[best] - utilities
        near = np.flatnonzero(shortfall <= self.standard_error(best))
        return int(near[np.lexsort((shortfall[near], complexities(grid, len(utilities))[near]))[0]])

    def tied_with_best(self, alpha: float, test_share: float) -> Mask:
        """Return for each candidate whether its score is not significantly different from the best one's.

        The test is Nadeau and Bengio's t-test on the folds' differences, which allows for their shared training rows.
        """
        best = self.best()
        folds = int(self.defined.sum())
        if best is None or folds < 2:
            return np.asarray(self.scores == self.scores[best or 0])
        gaps = (self.folds - self.folds[best])[:, self.defined]
        error = gaps.std(axis=1, ddof=1) * np.sqrt(1 / folds + test_share / (1 - test_share))
        with np.errstate(all="ignore"):
            p_values = 2 * stdtr(folds - 1, -np.abs(gaps.mean(axis=1)) / error)
        return np.asarray(~np.isnan(self.scores) & ((p_values >= alpha) | (self.scores == self.scores[best])))
