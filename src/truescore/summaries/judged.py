"""The mean human score of rows that a judge scored, and of which humans labelled a random sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, sqrt

import numpy as np
from scipy.special import betaincinv

from truescore.data.arrays import Floats, Mask
from truescore.data.clusters import MIN_CLUSTERS, Clusters
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Tabulation
from truescore.errors import arg, plural
from truescore.summaries.corrections import Correction, corrected_bias, corrected_difference, corrected_mean
from truescore.summaries.mean import Summed
from truescore.summaries.score import Score
from truescore.summaries.summary import (
    PESSIMISTIC,
    PLAIN,
    ROUNDING,
    Formula,
    NoInterval,
    Pair,
    PseudoRowSide,
    Spread,
    Summary,
    drawn_share,
)

CORRECTED = "prediction-powered"
# Stored results are recognised by these very words.
FEW_LABELS = "the score rests on only"
NO_LABELS = "no item there has a human label"


@dataclass(frozen=True)
class JudgedMean(Summary[Floats]):
    """The summary of the mean human score. Like its two parts, it works on losses.

    Where every row is labelled, it gives exactly what the summary of the human scores gives.
    """

    judge: Score
    human: Score
    reads: str = "scores"
    draws_show_differences = False

    def correction(self, scored: Scored) -> Correction:
        """Return the estimate with the rows' influence values, computed once for a model."""
        return scored.once((self, Correction), partial(self._correction, scored))

    def _correction(self, scored: Scored) -> Correction:
        return corrected_mean(self.human.losses(scored), self.judge.losses(scored), self.human.limits)

    def contrast(self, scored: Scored, reference: Scored | None) -> Correction:
        """Return the estimate of a model's mean or, given a reference, of the difference that the paired test uses."""
        if reference is None:
            return self.correction(scored)
        return corrected_difference(self.correction(scored), self.correction(reference))

    def _is_plain(self, *sides: Scored | None) -> bool:
        """Say whether the human scores alone give the answer, because these models have a label on every row."""
        return all(side is None or self.correction(side).is_labelled.all() for side in sides)

    def _exact(self, scored: Scored) -> Floats:
        return self.human.exact(scored) if self._is_plain(scored) else np.array([self.correction(scored).value])

    def _influences(self, scored: Scored) -> Floats:
        return self.correction(scored).influences

    def tabulations(self, scored: Scored) -> Sequence[Tabulation]:
        return [Summed(self._influences)]

    @property
    def has_worst_case(self) -> bool:
        return self.human.has_worst_case

    def why_undefined(self, scored: Scored) -> str:
        return NO_LABELS

    def caveat(self, scored: Scored) -> str | None:
        labels = self.correction(scored).labels
        if labels >= MIN_CLUSTERS or self._is_plain(scored):
            return None
        return f"{FEW_LABELS} {plural(labels, 'human label')}"

    def method(self, scored: Scored) -> str | None:
        return None if self._is_plain(scored) else f"{CORRECTED} interval with pseudo-rows"

    def informative_clusters(self, scored: Scored, reference: Scored | None, data: Predictions) -> float:
        """Return Kish's effective number of the clusters that hold labels, for the model that has the fewest."""
        if self._is_plain(scored, reference):
            return inf
        masks = [self.correction(side).is_labelled for side in (scored, reference) if side]
        return min(np.count_nonzero(mask) / _labels_in_a_cluster(mask, data.clusters) for mask in masks)

    def variance(
        self, formula: Formula, scored: Scored, reference: Scored | None, draws: Draws, clusters: float
    ) -> float:
        """Return the variance from the clusters' influence values. A mean's also allows for unseen judge errors."""
        if self._is_plain(scored, reference):
            return self.human.variance(formula, scored, reference, draws, clusters)
        factor = draws.data.clusters
        for side in filter(None, (scored, reference)):
            if not factor.are_rows and factor.count_holding(self.correction(side).is_labelled) < 2:
                raise NoInterval(f"all human labels are in one of the {factor.kind}")
        contrast = self.contrast(scored, reference)
        variance = float(np.sum(factor.totals(contrast.influences) ** 2)) * clusters / (clusters - 1)
        if reference is not None or not contrast.slope:
            return variance
        unseen = self._variance_of_labels(scored) * contrast.variance_ratio - float(np.sum(contrast.influences**2))
        return variance + max(unseen, 0) * clusters / (clusters - 1)

    def _variance_of_labels(self, scored: Scored) -> float:
        """Return the variance of the labels' mean, as it would be if that mean were the corrected one.

        Bounded scores vary less near their limits, as a proportion does.
        """
        correction = self.correction(scored)
        variance = float(np.sum(correction.of_labels**2))
        if self.human.limits is None:
            return variance
        least, most = self.human.limits
        now, before = ((mean - least) * (most - mean) for mean in (correction.value, correction.uncorrected))
        return variance * now / before

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        """Return draws like those of the labels alone, but around the corrected mean and for as many as it is worth."""
        if self._is_plain(scored):
            return self.human.draws(formula, scored, draws, pseudo_rows)
        correction = self.correction(scored)
        if not correction.labels:
            return np.full(draws.count, np.nan)
        losses = draws.once((scored, self), lambda: self._plain_losses(formula, scored, draws))
        if pseudo_rows.side == PLAIN:
            return formula.compute(losses)
        in_a_cluster = _labels_in_a_cluster(correction.is_labelled, scored.data.clusters)
        rows = min(pseudo_rows.rows, in_a_cluster)
        worth = correction.labels / correction.variance_ratio
        # The rows' total weight is random too, which for scores of 0 and 1 makes the bounds Clopper and Pearson's.
        total = rows * draws.pseudo(worth / rows, 1, PLAIN)[0]
        weight = rows * pseudo_rows.gammas(draws, 1)[0]
        extreme = self._extremes(scored)[pseudo_rows.side == PESSIMISTIC]
        return formula.compute((total * losses + weight * extreme) / (total + weight))

    def _extremes(self, scored: Scored) -> tuple[float, float]:
        """Return the least and the greatest loss that is possible or, without limits, that any label has."""
        if self.human.limits:
            return self.human.limits
        losses = self.human.losses(scored)
        least, most = float(np.nanmin(losses)), float(np.nanmax(losses))
        if least == most:
            raise NoInterval(f"all human scores are the same, so an interval needs their {arg('bounds')}")
        return least, most

    def _plain_losses(self, formula: Formula, scored: Scored, draws: Draws) -> Floats:
        """Return draws of the mean loss with no pseudo-rows, in the order of the reweighted influence values.

        That order ties them to the draws of other models. Within limits they follow a beta distribution.
        """
        correction = self.correction(scored)
        if not self.has_worst_case:
            _require_labels(correction.labels, "an interval")
        clusters = max(self.informative_clusters(scored, None, draws.data), 2)
        variance = self.variance(formula, scored, None, draws, clusters) * drawn_share(clusters, draws.settings)
        shifts = draws.totals(scored, self.tabulations(scored)[0])[0]
        if not sqrt(variance) > ROUNDING * abs(correction.value) or not shifts.std():
            return np.full(draws.count, correction.value)
        if self.human.limits:
            least, most = self.human.limits
            size = (correction.value - least) * (most - correction.value) / variance - 1
            if size > 0:
                share = (correction.value - least) / (most - least)
                quantiles = (shifts.argsort().argsort() + 0.5) / draws.count
                return np.asarray(least + (most - least) * betaincinv(size * share, size * (1 - share), quantiles))
        return np.asarray(correction.value + (shifts - shifts.mean()) * sqrt(variance) / shifts.std())

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread:
        """Return the allowance for one unseen label, and how far the test's own estimate lies from the difference."""
        sides = pair.scored, pair.reference
        if self._is_plain(*sides):
            return self.human.spread(pair, pseudo_rows)
        model, reference = map(self.correction, sides)
        scarcer = min(model, reference, key=lambda correction: correction.labels)
        _require_labels(scarcer.labels, "a test")
        rows = min(pseudo_rows.rows, _labels_in_a_cluster(scarcer.is_labelled, pair.scored.data.clusters))
        unseen = self._unseen_difference(pair) * rows / scarcer.labels
        values = np.array([self.contrast(*sides).value, model.value - reference.value])
        tested, reported = pair.formula.compute(values)
        return Spread(f"{CORRECTED} paired t-test", unseen, unseen, shift=float(tested - reported))

    def _unseen_difference(self, pair: Pair) -> float:
        """Return how far the two models' human scores could differ on a row that no label shows."""
        losses, reference_losses = map(self.human.losses, (pair.scored, pair.reference))
        is_shared = ~np.isnan(losses + reference_losses)
        if np.count_nonzero(is_shared) >= MIN_CLUSTERS:
            return self.human.unseen_difference(losses[is_shared], reference_losses[is_shared])
        # With hardly any rows in common, each model's labels are set against the other's mean.
        labelled = np.append(losses, reference_losses)
        labelled = labelled[~np.isnan(labelled)]
        return self.human.unseen_difference(labelled, np.full(len(labelled), labelled.mean()))

    def sees_no_difference(self, pair: Pair) -> bool:
        return self._is_plain(pair.scored, pair.reference) and self.human.sees_no_difference(pair)


@dataclass(frozen=True)
class JudgeBias(JudgedMean):
    """The summary of the judge's mean minus the mean human score. It serves paired tests only."""

    def _correction(self, scored: Scored) -> Correction:
        return corrected_bias(self.human.losses(scored), self.judge.losses(scored), super()._correction(scored))

    def _is_plain(self, *sides: Scored | None) -> bool:
        return False

    def _unseen_difference(self, pair: Pair) -> float:
        """Return how far the judge could err on a row that no label shows."""
        judge, human = (summary.losses(pair.scored) for summary in (self.judge, self.human))
        is_labelled = ~np.isnan(human)
        return self.human.unseen_difference(judge[is_labelled], human[is_labelled])


def _require_labels(labels: int, what: str) -> None:
    if labels < MIN_CLUSTERS:
        raise NoInterval(f"{what} needs {MIN_CLUSTERS} human labels of each model, and a model has only {labels}")


def _labels_in_a_cluster(is_labelled: Mask, clusters: Clusters) -> float:
    """Return how many labels the cluster of a typical label holds."""
    if clusters.codes is None:
        return 1.0
    counts = clusters.totals(is_labelled.astype(float))
    return float(np.sum(counts**2) / counts.sum())
