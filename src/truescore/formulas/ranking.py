"""Metrics of how scores order the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.formulas.constants import ONE_SCORE, SHARES
from truescore.formulas.metric import HIGHER, Metric, glossed
from truescore.formulas.registry import family, metric, register
from truescore.summaries.mean import Mean, at_most_one, complement
from truescore.summaries.ranks import Ranking, Ranks
from truescore.summaries.textbook import DeLong

_GRADES = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.5, "poor"))
_RANKING = {"direction": HIGHER, "bounds": (0, 1), "baseline": ONE_SCORE}


def _grade(auc: float) -> str:
    """Return the word for a ROC AUC, such as "good"."""
    return next((word for least, word in _GRADES if auc >= least), "worse than chance")


_AUC = _RANKING | {"chance": 0.5, "in_words": _grade}


def _aucs(ranks: Ranks) -> Floats:
    """Return the ROC AUC of each ranking."""
    return 1 - ranks.misordered / (ranks.positives * ranks.negatives)


def _precisions(ranks: Ranks) -> Floats:
    """Return the average precision of each ranking."""
    return ranks.precision_sum / ranks.positives


def _plain_mean(each: Callable[[Ranks], Floats]) -> Callable[[Ranks], Floats]:
    """Return a formula that averages `each` over the rankings, all counting equally."""
    return lambda ranks: each(ranks).mean(axis=0)


def _weighted_mean(each: Callable[[Ranks], Floats], size: Callable[[Ranks], Floats]) -> Callable[[Ranks], Floats]:
    """Return a formula that averages `each` over the rankings, weighted by `size`."""
    return lambda ranks: np.where(size(ranks) > 0, each(ranks) * size(ranks), 0).sum(axis=0) / size(ranks).sum(axis=0)


@metric(
    title="ROC AUC",
    summary=Ranking("positive"),
    without_positive="roc_auc_ovr",
    textbook=DeLong(),
    textbook_error=DeLong().error,
    undefined="only one class occurs",
    **_AUC,
)
def roc_auc(ranks: Ranks) -> Floats:
    """The chance that a random positive scores higher than a random negative: 0.5 is guessing and 1 is perfect."""
    return np.asarray(_aucs(ranks)[0])


@metric(
    title="Average precision",
    summary=Ranking("positive"),
    without_positive="average_precision_macro",
    undefined="no row is positive",
    **_RANKING,
)
def average_precision(ranks: Ranks) -> Floats:
    """How well the highest scores pick out the positives: the area under the precision-recall curve."""
    return np.asarray(_precisions(ranks)[0])


def of_each_class(metric: Metric, scored: Scored) -> Floats:
    """Return a ranking metric of the positive class for each class against the rest, or NaN where it is undefined."""
    ranks = Ranking("each").exact(scored)
    # The formula reads one ranking over many draws, so each class stands for a draw.
    return metric.compute(Ranks(*(sums.T for sums in vars(ranks).values())))


_ABSENT = "a class has no rows"
_SINGLE = "only one class occurs"
_ROC_AUC = glossed(roc_auc.title, roc_auc.explanation)
_AVERAGE_PRECISION = glossed(average_precision.title, average_precision.explanation)
register(
    "roc_auc_ovr",
    _plain_mean(_aucs),
    f"{_ROC_AUC} for each class against the rest, averaged with every class counting equally.",
    title="ROC AUC (one vs rest)",
    summary=Ranking("each"),
    undefined=_ABSENT,
    **_AUC,
)
register(
    "roc_auc_ovr_weighted",
    _weighted_mean(_aucs, lambda ranks: ranks.positives),
    f"{_ROC_AUC} for each class against the rest, averaged with larger classes counting more.",
    title="ROC AUC (one vs rest, weighted)",
    summary=Ranking("each"),
    undefined=_SINGLE,
    **_AUC,
)
register(
    "roc_auc_ovo",
    _plain_mean(_aucs),
    f"{_ROC_AUC} for each pair of classes, averaged with every pair counting equally.",
    title="ROC AUC (one vs one)",
    summary=Ranking("pairs"),
    undefined=_SINGLE,
    **_AUC,
)
register(
    "roc_auc_ovo_weighted",
    _weighted_mean(_aucs, lambda ranks: ranks.positives + ranks.negatives),
    f"{_ROC_AUC} for each pair of classes, averaged with larger pairs counting more.",
    title="ROC AUC (one vs one, weighted)",
    summary=Ranking("pairs"),
    undefined=_SINGLE,
    **_AUC,
)
register(
    "average_precision_macro",
    _plain_mean(_precisions),
    f"{_AVERAGE_PRECISION} for each class, averaged with every class counting equally.",
    title="Average precision (macro)",
    summary=Ranking("each"),
    undefined=_ABSENT,
    **_RANKING,
)
register(
    "average_precision_weighted",
    _weighted_mean(_precisions, lambda ranks: ranks.positives),
    f"{_AVERAGE_PRECISION} for each class, averaged with larger classes counting more.",
    title="Average precision (weighted)",
    summary=Ranking("each"),
    **_RANKING,
)


def _beyond_the_top(k: int, scored: Scored) -> Floats:
    """Return 1 for each row whose true class is not among the k with the highest scores, and 0 for the others."""
    task = scored.data.classification
    ahead = scored.once(_beyond_the_top, lambda: task.classes_ahead(scored.data.truth, scored.output))
    return (ahead >= k).astype(float)


@family(r"top_([1-9]\d{0,5})_accuracy")
def top_k(k: str) -> None:
    """Register top-k accuracy for this k."""
    register(
        f"top_{k}_accuracy",
        complement,
        f"The share of rows whose true class is among the {k} classes that the model scores highest.",
        title=f"Top-{k} accuracy",
        summary=Mean(partial(_beyond_the_top, int(k)), "scores", worst=at_most_one),
        direction=HIGHER,
        bounds=(0, 1),
        baseline=SHARES,
        parameters={"k": int(k)},
    )


top_k("2")
