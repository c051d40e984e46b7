"""Metrics of how scores order the rows."""

from collections.abc import Callable

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.losses import MeanLoss
from truescore.engine.ranks import Ranking, Ranks
from truescore.engine.scored import Scored
from truescore.metrics.registry import HIGHER, add, family, metric

_GRADES = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.5, "poor"))
_RANKING = {"best": HIGHER, "bounds": (0, 1), "constant": "flat"}


def grade(auc: float) -> str:
    """ROC AUC in words."""
    return next((word for least, word in _GRADES if auc >= least), "worse than chance")


def _aucs(ranks: Ranks) -> Floats:
    return 1 - ranks.misordered / (ranks.positives * ranks.negatives)


def _precisions(ranks: Ranks) -> Floats:
    return ranks.precision_sum / ranks.positives


def _mean(each: Callable[[Ranks], Floats]) -> Callable[[Ranks], Floats]:
    return lambda ranks: each(ranks).mean(axis=0)


def _by_size(each: Callable[[Ranks], Floats], size: Callable[[Ranks], Floats]) -> Callable[[Ranks], Floats]:
    return lambda ranks: np.where(size(ranks) > 0, each(ranks) * size(ranks), 0).sum(axis=0) / size(ranks).sum(axis=0)


@metric(
    title="ROC AUC",
    needs=Ranking("positive"),
    chance=0.5,
    without_positive="roc_auc_ovr",
    undefined="only one class occurs",
    **_RANKING,
)
def roc_auc(ranks: Ranks) -> Floats:
    """The chance that a positive row scores above a negative one: 0.5 is a coin toss, 1 is perfect.

    Formula: the share of positive-negative pairs in the right order, a tie counting half. In words, it is poor
    from 0.5, fair from 0.7, good from 0.8 and excellent from 0.9.

    Use: to compare how well models rank, before any threshold is chosen.

    Misleads: with very rare positives, where a high value can go with mostly false alarms.
    """
    return np.asarray(_aucs(ranks)[0])


@metric(
    title="Average precision",
    needs=Ranking("positive"),
    without_positive="average_precision_macro",
    undefined="no row is positive",
    **_RANKING,
)
def average_precision(ranks: Ranks) -> Floats:
    """How clean the top of the ranking is: precision, averaged over all levels of recall.

    Formula: Σ (step in recall) × precision over the distinct scores, with no interpolation.

    Use: where positives are rare and the highest scores are acted on.

    Misleads: across data sets, since chance level is the share of positives.
    """
    return np.asarray(_precisions(ranks)[0])


_ABSENT, _SINGLE = "a class has no rows", "only one class occurs"
add(
    "roc_auc_ovr",
    _mean(_aucs),
    "ROC AUC of each class against the rest, with every class counting equally.",
    title="ROC AUC (one vs rest)",
    needs=Ranking("each"),
    chance=0.5,
    undefined=_ABSENT,
    **_RANKING,
)
add(
    "roc_auc_ovr_weighted",
    _by_size(_aucs, lambda ranks: ranks.positives),
    "ROC AUC of each class against the rest, with each class counting by its size.",
    title="ROC AUC (one vs rest, weighted)",
    needs=Ranking("each"),
    chance=0.5,
    undefined=_SINGLE,
    **_RANKING,
)
add(
    "roc_auc_ovo",
    _mean(_aucs),
    "ROC AUC averaged over all pairs of classes, so class sizes have no effect.",
    title="ROC AUC (one vs one)",
    needs=Ranking("pairs"),
    chance=0.5,
    undefined=_SINGLE,
    **_RANKING,
)
add(
    "roc_auc_ovo_weighted",
    _by_size(_aucs, lambda ranks: ranks.positives + ranks.negatives),
    "ROC AUC averaged over all pairs of classes, with each pair counting by its size.",
    title="ROC AUC (one vs one, weighted)",
    needs=Ranking("pairs"),
    chance=0.5,
    undefined=_SINGLE,
    **_RANKING,
)
add(
    "average_precision_macro",
    _mean(_precisions),
    "Average precision of each class, with every class counting equally.",
    title="Average precision (macro)",
    needs=Ranking("each"),
    undefined=_ABSENT,
    **_RANKING,
)
add(
    "average_precision_weighted",
    _by_size(_precisions, lambda ranks: ranks.positives),
    "Average precision of each class, with each class counting by its size.",
    title="Average precision (weighted)",
    needs=Ranking("each"),
    **_RANKING,
)


def _classes_ahead(scored: Scored) -> Floats:
    """How many classes outscore each row's own. A tie goes to the later class, as in scikit-learn."""
    scores, truth = scored.read("scores"), scored.data.truth
    if scores.ndim == 1:
        called = scores > (0.5 if scored.output.probabilities is scores else 0)
        return np.asarray(called != (truth == scored.data.positive), float)
    own = scores[np.arange(len(truth)), truth][:, None]
    later = np.arange(scores.shape[1]) > truth[:, None]
    return np.asarray(((scores > own) | ((scores == own) & later)).sum(axis=1), float)


@family(r"top_([1-9]\d{0,5})_accuracy")
def top_k(k: str) -> None:
    def missed(scored: Scored) -> Floats:
        return (scored.once(_classes_ahead, lambda: _classes_ahead(scored)) >= int(k)).astype(float)

    doc = f"""The share of rows whose true class is among the {k} with the highest scores.

    Formula: rows with the true class in the top k / all rows. Any k works: top_3_accuracy, top_5_accuracy.

    Use: where a person picks from a short list.

    Misleads: with few classes, where the list holds most of them.
    """
    needs = MeanLoss(missed, "scores", worst=lambda _: 1)
    facts = _RANKING | {"constant": "shares"}
    add(f"top_{k}_accuracy", lambda share: 1 - share, doc, title=f"Top-{k} accuracy", needs=needs, **facts)


top_k("2")
