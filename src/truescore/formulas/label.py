"""Metrics of predicted labels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from truescore.data.arrays import Array, Floats
from truescore.data.task import Constant
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.formulas.constants import ALL_NEGATIVE, ALL_POSITIVE, MAJORITY
from truescore.formulas.metric import HIGHER, LOWER, glossed
from truescore.formulas.registry import family, metric, register
from truescore.summaries.counts import CONFUSION, Confusion
from truescore.summaries.mean import Mean, at_most_one
from truescore.summaries.textbook import Proportion, ShareRight

Rate = Callable[[Counts], Floats]
RATES: dict[str, Rate] = {}


@metric(
    title="Accuracy",
    summary=CONFUSION,
    direction=HIGHER,
    bounds=(0, 1),
    baseline=MAJORITY,
    pooled=True,
    textbook=ShareRight(lambda confusion: confusion.total),
)
def accuracy(confusion: Confusion) -> Floats:
    """The share of all predictions that are right."""
    return _sum(confusion.right) / confusion.total


@metric(title="Balanced accuracy", summary=CONFUSION, direction=HIGHER, bounds=(0, 1), baseline=MAJORITY)
def balanced_accuracy(confusion: Confusion) -> Floats:
    """The share of each class's rows that are predicted correctly, averaged so that rare classes count equally."""
    occurs = confusion.actual > 0
    return _sum(np.where(occurs, confusion.right / confusion.actual, 0)) / _sum(occurs)


@metric(
    title="MCC",
    summary=CONFUSION,
    direction=HIGHER,
    bounds=(-1, 1),
    baseline=MAJORITY,
    chance=0,
    undefined="the truth or the predictions hold a single class",
)
def mcc(confusion: Confusion) -> Floats:
    """The Matthews correlation between predicted and true classes: 0 is guessing and 1 is perfect."""
    actual = confusion.actual / confusion.total
    predicted = confusion.predicted / _sum(confusion.predicted)
    spread = _sum(actual * (1 - actual)) * _sum(predicted * (1 - predicted))
    return np.where(spread > 0, _beyond_chance(confusion) / np.sqrt(spread), np.nan)


@metric(
    title="Cohen's kappa",
    summary=CONFUSION,
    direction=HIGHER,
    bounds=(-1, 1),
    baseline=MAJORITY,
    chance=0,
    undefined="the truth and the predictions hold the same single class",
)
def cohen_kappa(confusion: Confusion) -> Floats:
    """Accuracy corrected for agreement by chance: 0 is guessing and 1 is perfect."""
    return _beyond_chance(confusion) / (1 - _sum(confusion.actual * confusion.predicted) / confusion.total**2)


def _beyond_chance(confusion: Confusion) -> Floats:
    """Return accuracy less the agreement expected by chance, which is the numerator of MCC and of kappa."""
    counts = confusion.of_all
    return _sum(counts.tp * counts.tn - counts.fp * counts.fn) / confusion.total**2


def _sum(by_class: Array) -> Floats:
    """Add up over the classes, leaving a total for each draw."""
    return np.asarray(np.add.reduce(by_class))


def _of_positive(formula: Rate, confusion: Confusion) -> Floats:
    """Return a rate of the positive class."""
    return formula(confusion.of_positive)


def _of_each_class(formula: Rate, direction: int, confusion: Confusion) -> Floats:
    """Return a rate of each class that occurs.

    Where it is undefined, as for the precision of a class that is never predicted, the class counts as the worst, not
    as absent.
    """
    values = formula(confusion.of_seen)
    values[np.isnan(values)] = 0 if direction == HIGHER else 1
    return values


def _macro(formula: Rate, direction: int, confusion: Confusion) -> Floats:
    """Return the plain mean of a rate over the classes that occur."""
    return _sum(_of_each_class(formula, direction, confusion)) / float(confusion.seen.sum())


def _weighted(formula: Rate, direction: int, confusion: Confusion) -> Floats:
    """Return the mean of a rate over the classes, weighted by their sizes."""
    sizes = confusion.actual[confusion.seen]
    return _sum(_of_each_class(formula, direction, confusion) * sizes) / _sum(sizes)


def _micro(formula: Rate, direction: int, confusion: Confusion) -> Floats:
    """Return a rate of the counts of all classes added up."""
    return formula(Counts(*map(_sum, vars(confusion.of_seen).values())))


_AVERAGES = {
    "macro": (_macro, "for each class, averaged with every class counting equally"),
    "weighted": (_weighted, "for each class, averaged with larger classes counting more"),
    "micro": (_micro, "computed once, from the counts of all classes added together"),
}


def rate(
    title: str,
    direction: int,
    undefined: str,
    trials: Rate | None = None,
    *,
    baseline: Constant,
    gameable: bool = False,
    **parameters: float,
) -> Callable[[Rate], Rate]:
    """Return a decorator that registers a formula as a metric of the positive class, with its three averages.

    For a rate that is a proportion, `trials` gives the denominator.
    """
    shared = {"summary": CONFUSION, "direction": direction, "bounds": (0, 1), "undefined": undefined}
    shared |= {"parameters": parameters}

    def add(formula: Rate) -> Rate:
        name = formula.__name__
        explanation = formula.__doc__ or ""
        RATES[name] = formula
        register(
            name,
            partial(_of_positive, formula),
            explanation,
            title=title,
            baseline=baseline,
            gameable=gameable,
            without_positive=f"{name}_macro",
            textbook=trials and Proportion(partial(_of_positive, trials)),
            **shared,
        )
        for average, (averaged, how) in _AVERAGES.items():
            register(
                f"{name}_{average}",
                partial(averaged, formula, direction),
                f"{glossed(title, explanation)} {how}.",
                title=f"{title} ({average})",
                baseline=MAJORITY,
                pooled=averaged is _micro,
                **shared,
            )
        return formula

    return add


@rate("Precision", HIGHER, "no row was predicted positive", lambda c: c.tp + c.fp, baseline=ALL_POSITIVE)
def precision(counts: Counts) -> Floats:
    """The share of predicted positives that really are positive."""
    return counts.tp / (counts.tp + counts.fp)


@rate("Recall", HIGHER, "no row is positive", lambda c: c.tp + c.fn, baseline=ALL_POSITIVE, gameable=True)
def recall(counts: Counts) -> Floats:
    """The share of actual positives that the model finds."""
    return counts.tp / (counts.tp + counts.fn)


@rate("Specificity", HIGHER, "no row is negative", lambda c: c.tn + c.fp, baseline=ALL_NEGATIVE, gameable=True)
def specificity(counts: Counts) -> Floats:
    """The share of actual negatives that the model predicts as negative."""
    return counts.tn / (counts.tn + counts.fp)


@rate("NPV", HIGHER, "no row was predicted negative", lambda c: c.tn + c.fn, baseline=ALL_NEGATIVE)
def npv(counts: Counts) -> Floats:
    """The share of predicted negatives that really are negative."""
    return counts.tn / (counts.tn + counts.fn)


@rate("False positive rate", LOWER, "no row is negative", lambda c: c.tn + c.fp, baseline=ALL_NEGATIVE, gameable=True)
def fpr(counts: Counts) -> Floats:
    """The share of actual negatives that the model wrongly predicts as positive."""
    return counts.fp / (counts.fp + counts.tn)


@rate("False negative rate", LOWER, "no row is positive", lambda c: c.tp + c.fn, baseline=ALL_POSITIVE, gameable=True)
def fnr(counts: Counts) -> Floats:
    """The share of actual positives that the model misses."""
    return counts.fn / (counts.fn + counts.tp)


def _is_selected(scored: Scored) -> Floats:
    """Return 1 for each row that is predicted positive, and 0 for the others."""
    return np.asarray(scored.output["labels"] == scored.data.binary.positive, float)


@metric(
    title="Selection rate",
    summary=Mean(_is_selected, "labels", worst=at_most_one),
    direction=LOWER,
    bounds=(0, 1),
    baseline=ALL_NEGATIVE,
    gameable=True,
    is_neutral=True,
    without_positive="the confusion matrix",
)
def selection_rate(mean: Floats) -> Floats:
    """The share of all rows that the model predicts as positive."""
    return mean


@family(r"f(\d{1,6}(?:\.\d+)?)(?:_macro|_micro|_weighted)?")
def f_score(beta: str) -> None:
    """Register the F-score with this beta, and its averages."""

    def formula(counts: Counts) -> Floats:
        square = float(beta) ** 2
        return (1 + square) * counts.tp / ((1 + square) * counts.tp + square * counts.fn + counts.fp)

    leaning = "" if float(beta) == 1 else f", with recall counting {beta} times as much"
    formula.__name__ = f"f{beta}"
    formula.__doc__ = f"""A score that is high only if precision and recall are both high{leaning}."""
    rate(f"F{beta}", HIGHER, "no row is positive or was predicted positive", baseline=ALL_POSITIVE, beta=float(beta))(
        formula
    )


f_score("1")
f_score("2")
