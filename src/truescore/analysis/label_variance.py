"""How the variance of a judged mean or difference would change with more human labels."""

from dataclasses import dataclass

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.formulas.metric import Metric
from truescore.inference.dependence import Statistic
from truescore.inference.variance import estimate_variance
from truescore.summaries.judged import JudgedMean
from truescore.summaries.summary import PLAIN, Pair, PseudoRowSide


@dataclass(frozen=True)
class LabelVariance:
    """A variance that rests on so many `labels` of each model, among so many `items`."""

    labels: int
    items: int
    variance: float
    # The part of the variance that labelling all these items would leave.
    floor: float
    # For a difference: how far one unseen label could move it, which its t-test adds at a Gamma(0.5) weight.
    unseen: float = 0.0

    def at(self, labels: float) -> float:
        """Return the variance with so many random labels of each model. Past `items`, new items are labelled too."""
        if labels >= self.items or self.labels == self.items:
            return self.floor * self.items / labels
        left = (1 / labels - 1 / self.items) / (1 / self.labels - 1 / self.items)
        return self.floor + (self.variance - self.floor) * left

    def labels_for(self, growth: float) -> float:
        """Return the number of labels of each model at which the variance is `growth` times smaller."""
        wanted = self.variance / growth
        if not wanted:
            return self.labels * growth
        if wanted <= self.floor:
            return self.items * self.floor / wanted
        left = (wanted - self.floor) / (self.variance - self.floor)
        return 1 / (1 / self.items + left * (1 / self.labels - 1 / self.items))

    def unseen_at(self, labels: float) -> float:
        """Return the allowance for an unseen label with so many labels of each model."""
        return self.unseen * self.labels / labels


def label_variance(assessment: Assessment, metric: Metric, model: str, reference: str | None = None) -> LabelVariance:
    """Split the variance of a model's judged mean, or of its difference from a reference, by what labels can remove.

    Where two models have different numbers of labels, `labels` is the smaller. It raises `NoInterval` where the labels
    cannot show a variance.
    """
    summary = metric.summary
    assert isinstance(summary, JudgedMean)
    scored = assessment.scored(model)
    other = None if reference is None else assessment.scored(reference)
    estimated = estimate_variance(Statistic(metric, scored, other), assessment.draws())
    unseen = 0.0
    if other is not None:
        pair = Pair(metric, scored, other, assessment.settings)
        unseen = summary.spread(pair, PseudoRowSide(PLAIN, estimated.design_effect)).up
    labels = min(summary.correction(side).labels for side in (scored, other) if side)
    items = len(assessment.data)
    contrast = summary.contrast(scored, other)
    # A labelled item's influence is mostly what the judge cannot predict of it, and the rest is that of any item.
    of_any_item = np.where(contrast.is_labelled, 0, contrast.influences)
    unlabelled = max(items - contrast.labels, 1)
    of_judge = float(np.sum(of_any_item**2)) * items / unlabelled
    floor = of_judge + max(estimated.variance - of_judge, 0) * labels / items
    if assessment.data.factors:
        # What the items of a group have in common stays, unless more labels reach more groups.
        groups = assessment.data.clusters
        shared = estimated.variance - Statistic(metric, scored, other).level(assessment.draws().by_rows()).variance
        floor += max(shared, 0) * max(groups.count_holding(contrast.is_labelled) / groups.count - labels / items, 0)
    return LabelVariance(labels, items, estimated.variance, min(floor, estimated.variance), unseen)
