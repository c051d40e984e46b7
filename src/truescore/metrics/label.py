"""Metrics of predicted labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.confusion import Confusion, Counts
from truescore.metrics.registry import HIGHER, LOWER, add, family, metric

Rate = Callable[[Counts], Floats]
RATES: dict[str, Rate] = {}


@metric(
    title="Accuracy",
    needs=Confusion,
    best=HIGHER,
    bounds=(0, 1),
    constant="majority",
    pooled=True,
    trials=lambda confusion: confusion.total,
)
def accuracy(confusion: Confusion) -> Floats:
    """The share of all predictions that are right.

    Formula: right rows / all rows.

    Use: where classes are of similar size and all mistakes cost the same.

    Misleads: with a rare class, since never predicting it already scores high.
    """
    return _sum(confusion.right) / confusion.total


@metric(title="Balanced accuracy", needs=Confusion, best=HIGHER, bounds=(0, 1), constant="majority")
def balanced_accuracy(confusion: Confusion) -> Floats:
    """Accuracy with every class counting equally, however rare.

    Formula: the mean recall of the classes that occur.

    Use: in place of accuracy where classes differ in size.

    Misleads: where false alarms are costly, since few of a rare class's alarms may be true.
    """
    occurs = confusion.actual > 0
    return _sum(np.where(occurs, confusion.right / confusion.actual, 0)) / _sum(occurs)


@metric(
    title="MCC",
    needs=Confusion,
    best=HIGHER,
    bounds=(-1, 1),
    constant="majority",
    chance=0,
    undefined="the truth or the predictions hold a single class",
)
def mcc(confusion: Confusion) -> Floats:
    """The correlation between prediction and truth: 1 is perfect and 0 is guessing.

    Formula: (TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN)), and Gorodkin's form for more classes.

    Use: as one number that is high only if all four cells of the confusion matrix are good.

    Misleads: across data sets with different class shares.
    """
    actual, predicted = confusion.actual / confusion.total, confusion.predicted / _sum(confusion.predicted)
    spread = _sum(actual * (1 - actual)) * _sum(predicted * (1 - predicted))
    return np.where(spread > 0, _beyond_chance(confusion) / np.sqrt(spread), np.nan)


@metric(
    title="Cohen's kappa",
    needs=Confusion,
    best=HIGHER,
    bounds=(-1, 1),
    constant="majority",
    chance=0,
    undefined="the truth and the predictions hold the same single class",
)
def cohen_kappa(confusion: Confusion) -> Floats:
    """How far accuracy goes from chance agreement (0) towards perfect (1).

    Formula: (accuracy − chance) / (1 − chance), where chance is Σ true share × predicted share.

    Use: for agreement between two labellers, or a model and a labeller.

    Misleads: across data sets with different class shares.
    """
    return _beyond_chance(confusion) / (1 - _sum(confusion.actual * confusion.predicted) / confusion.total**2)


def _beyond_chance(confusion: Confusion) -> Floats:
    counts = confusion.counts(slice(None))
    return _sum(counts.tp * counts.tn - counts.fp * counts.fn) / confusion.total**2


def _sum(by_class: Any) -> Floats:
    return np.asarray(by_class.sum(axis=0))


def rate(title: str, best: int, undefined: str, trials: Rate | None = None, **facts: Any) -> Callable[[Rate], Rate]:
    """Register a formula for the positive class, and its macro, weighted and micro averages over all classes."""

    def register(formula: Rate) -> Rate:
        name = formula.__name__
        RATES[name] = formula
        common = {"needs": Confusion, "best": best, "bounds": (0, 1), "undefined": undefined}

        def of_positive(function: Rate) -> Callable[[Confusion], Floats]:
            return lambda confusion: function(confusion.counts(confusion.positive or 0))

        def each(confusion: Confusion) -> Floats:
            # A class that is never predicted counts as the worst, not as absent.
            values = formula(confusion.counts(confusion.seen))
            values[np.isnan(values)] = 0 if best == HIGHER else 1
            return values

        def macro(confusion: Confusion) -> Floats:
            return _sum(each(confusion)) / float(confusion.seen.sum())

        def weighted(confusion: Confusion) -> Floats:
            sizes = confusion.actual[confusion.seen]
            return _sum(each(confusion) * sizes) / _sum(sizes)

        def micro(confusion: Confusion) -> Floats:
            return formula(Counts(*map(_sum, vars(confusion.counts(confusion.seen)).values())))

        own: dict[str, Any] = {
            "title": title,
            "without_positive": f"{name}_macro",
            "trials": trials and of_positive(trials),
        }
        add(name, of_positive(formula), formula.__doc__, **common, **own, **facts)
        for average, how in (
            (macro, "averaged with every class counting equally"),
            (weighted, "averaged with each class counting by its size"),
            (micro, "over the counts of all classes added up"),
        ):
            kind = average.__name__
            own = {"title": f"{title} ({kind})", "constant": "majority", "pooled": average is micro}
            add(f"{name}_{kind}", average, f"{title} of each class, {how}.", **common, **own)
        return formula

    return register


@rate("Precision", HIGHER, "no row was predicted positive", lambda c: c.tp + c.fp, constant="positive")
def precision(counts: Counts) -> Floats:
    """Of the rows called positive, the share that really are.

    Formula: TP / (TP + FP).

    Use: where a false alarm is costly.

    Misleads: alone, since raising one sure alarm makes it perfect; and it falls as positives get rarer.
    """
    return counts.tp / (counts.tp + counts.fp)


@rate("Recall", HIGHER, "no row is positive", lambda c: c.tp + c.fn, constant="positive", gameable=True)
def recall(counts: Counts) -> Floats:
    """Of the rows that really are positive, the share that are found.

    Formula: TP / (TP + FN). Also called sensitivity or the true positive rate.

    Use: where a miss is costly.

    Misleads: alone, since calling every row positive makes it perfect.
    """
    return counts.tp / (counts.tp + counts.fn)


@rate("Specificity", HIGHER, "no row is negative", lambda c: c.tn + c.fp, constant="negative", gameable=True)
def specificity(counts: Counts) -> Floats:
    """Of the rows that really are negative, the share that are left alone.

    Formula: TN / (TN + FP). Also called the true negative rate.

    Use: beside recall, for screening tests.

    Misleads: with rare positives, where 0.99 can still mean mostly false alarms.
    """
    return counts.tn / (counts.tn + counts.fp)


@rate("NPV", HIGHER, "no row was predicted negative", lambda c: c.tn + c.fn, constant="negative")
def npv(counts: Counts) -> Floats:
    """Of the rows called negative, the share that really are.

    Formula: TN / (TN + FN), the negative predictive value.

    Use: where a negative result ends the inquiry.

    Misleads: with rare positives, where it is high for any model.
    """
    return counts.tn / (counts.tn + counts.fn)


@rate("False positive rate", LOWER, "no row is negative", lambda c: c.tn + c.fp, constant="negative", gameable=True)
def fpr(counts: Counts) -> Floats:
    """Of the rows that really are negative, the share that raise a false alarm.

    Formula: FP / (FP + TN), the type I error rate α.

    Use: to budget false alarms.

    Misleads: alone, since never raising an alarm makes it 0.
    """
    return counts.fp / (counts.fp + counts.tn)


@rate("False negative rate", LOWER, "no row is positive", lambda c: c.tp + c.fn, constant="positive", gameable=True)
def fnr(counts: Counts) -> Floats:
    """Of the rows that really are positive, the share that are missed.

    Formula: FN / (FN + TP), the type II error rate β.

    Use: to budget misses.

    Misleads: alone, since calling every row positive makes it 0.
    """
    return counts.fn / (counts.fn + counts.tp)


@family(r"f(\d{1,6}(?:\.\d+)?)(?:_macro|_micro|_weighted)?")
def f_score(beta: str) -> None:
    def formula(counts: Counts) -> Floats:
        square = float(beta) ** 2
        return (1 + square) * counts.tp / ((1 + square) * counts.tp + square * counts.fn + counts.fp)

    leaning = "" if float(beta) == 1 else f", with recall counting {beta} times as much"
    formula.__name__ = f"f{beta}"
    formula.__doc__ = f"""One number that is high only if precision and recall both are{leaning}.

    Formula: (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Any β works: f1, f2, f0.5.

    Use: where the positive class is rare and both kinds of mistake matter.

    Misleads: where positives are common, since it ignores true negatives.
    """
    rate(f"F{beta}", HIGHER, "no row is positive or was predicted positive", constant="positive")(formula)


f_score("1")
f_score("2")
