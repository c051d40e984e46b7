"""The confusion matrix, and the tables by class, by pair of classes and by stated probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betaincinv

from truescore.data.arrays import Array, Floats, Rows
from truescore.data.labels import as_class
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.engine.table import Cells, cross_table, typical_cluster_by_cell
from truescore.errors import InputError, arg, check_choice, listing
from truescore.formulas.label import RATES
from truescore.summaries.calibration import CALIBRATION_BINS, binned_events
from truescore.summaries.counts import CONFUSION
from truescore.tasks.charting import largest

_AXES = {"true": 1, "truth": 1, "pred": 0, "prediction": 0, "all": None, "total": None}


@dataclass(frozen=True, eq=False)
class Pairs:
    """A sparse confusion matrix: the weight of each pair of a true and a predicted class that occurs.

    A full matrix of many classes would be nearly empty.
    """

    classes: int
    # Each pair is coded as truth × classes + prediction, and the codes are sorted.
    codes: Rows
    weights: Floats

    @staticmethod
    def gathered(classes: int, codes: Rows, weights: Floats | None) -> "Pairs":
        """Build the matrix from pair codes that may repeat, by summing the weights of each or counting them."""
        distinct, places = np.unique(codes, return_inverse=True)
        return Pairs(classes, distinct, np.bincount(places, weights).astype(float))

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs.gathered(self.classes, np.append(self.codes, other.codes), np.append(self.weights, other.weights))

    def matrix(self, shown: Rows | list[int]) -> Floats:
        """Return the dense matrix of the classes `shown`, with the truth in the rows. -1 gives a class of zeros."""
        # One more row and column take the classes that are not shown.
        places = np.full(self.classes + 1, len(shown), np.int32)
        size = len(shown) + 1
        places[shown] = np.arange(len(shown))
        truth, predicted = np.divmod(self.codes, self.classes)
        return cross_table(places[truth], places[predicted], self.weights, (size, size))[:-1, :-1]


def pairs_of(scored: Scored) -> Pairs:
    """Return a model's sparse confusion matrix over all rows, which is computed only once."""
    return scored.once(Pairs, lambda: (scored.by_class or scored).summed(_count_pairs))


def _count_pairs(scored: Scored) -> Pairs:
    """Return the sparse confusion matrix of one chunk of rows."""
    data = scored.data
    labels = scored.output["labels"]
    classes = len(scored.data.classification.classes)
    if classes**2 > len(data):
        return Pairs.gathered(classes, data.truth.astype(np.int64) * classes + labels, data.weights)
    matrix = cross_table(data.truth, labels, data.weights, (classes, classes)).ravel()
    return Pairs(classes, np.flatnonzero(matrix), matrix[matrix > 0])


def _check_one_class_a_row(scored: Scored) -> None:
    """Refuse multilabel data, which has no confusion between classes."""
    if scored.data.sample().truth.ndim > 1:
        raise InputError("A row can have several labels, so none is confused with another. See per_class().")


def class_positions(scored: Scored, labels: Any) -> list[int]:
    """Return each label's position among the data's classes, or -1 for one that does not occur.

    If `labels` is None, return the positions of all classes that are true or predicted in some row.
    """
    _check_one_class_a_row(scored)
    classes = scored.data.classification.classes
    seen = np.flatnonzero(CONFUSION.exact(scored).seen).tolist()
    if labels is None:
        return list(seen)
    wanted = [as_class(classes, label) for label in labels]
    absent = [label for label in wanted if label not in classes]
    # A class may be absent, or left out on purpose; both at once is a misspelling.
    if len(set(wanted)) < len(wanted) or not wanted or (absent and any(classes[code] not in wanted for code in seen)):
        raise InputError(
            f"{arg('labels')} is {listing(wanted)}, but the classes are {listing(classes)}. Name each once.",
            argument="labels",
        )
    return [classes.index(label) if label in classes else -1 for label in wanted]


def normalised(matrix: Floats, normalize: str | None) -> Floats:
    """Divide a confusion matrix by its row totals, column totals or grand total, as `normalize` says."""
    if normalize is None:
        return matrix
    check_choice("normalize", normalize, _AXES)
    with np.errstate(invalid="ignore"):
        return np.asarray(matrix / matrix.sum(axis=_AXES[normalize], keepdims=True))


def matrix_of(scored: Scored, labels: Any = None, normalize: str | None = None) -> Array:
    """Return a model's confusion matrix in the order of `labels`, with the truth in the rows."""
    order = class_positions(scored, labels)
    matrix = normalised(pairs_of(scored).matrix(order), normalize)
    return matrix if normalize or scored.data.has_importance else matrix.round().astype(np.int64)


def class_table(scored: Scored, scale: float = 1.0) -> pl.DataFrame:
    """Return the precision, recall, F1, specificity and support of each class. `scale` multiplies the support."""
    confusions = [CONFUSION.exact(run) for run in scored.runs or [scored]]
    seen = np.flatnonzero(np.any([confusion.seen for confusion in confusions], axis=0))
    rates = rates_by_class([confusion.of_all for confusion in confusions])
    names = pl.Series([scored.data.classification.classes[code] for code in seen], strict=False)
    columns = {name: values[seen] for name, values in rates.items()}
    return pl.DataFrame({"class": names, **columns, "support": confusions[0].actual[seen, 0] * scale})


def rates_by_class(by_run: Sequence[Counts]) -> dict[str, Floats]:
    """Return each class's precision, recall, F1 and specificity, as means over the runs that have these counts.

    A rate that only some runs leave undefined counts as 0 there, as it does in an average over classes.
    """
    rates = {}
    for name in ("precision", "recall", "f1", "specificity"):
        with np.errstate(invalid="ignore"):
            values = np.array([RATES[name](counts)[:, 0] for counts in by_run])
        rates[name] = np.where(np.isnan(values).all(axis=0), np.nan, np.nan_to_num(values).mean(axis=0))
    return rates


def confused_pairs(scored: Scored, count: int) -> pl.DataFrame:
    """Return the `count` commonest pairs of a true and a wrong class, each with its share of the true class."""
    _check_one_class_a_row(scored)
    data = scored.data
    pairs = pairs_of(scored)
    truth, predicted = np.divmod(pairs.codes, pairs.classes)
    wrong = np.flatnonzero(truth != predicted)
    top = wrong[largest(pairs.weights[wrong], count)]
    rows = pairs.weights
    truth, predicted = truth[top], predicted[top]
    classes = pl.Series(data.classification.classes, strict=False)
    columns = {"truth": classes.gather(truth), "predicted": classes.gather(predicted), "rows": rows[top]}
    return pl.DataFrame(columns | {"share": rows[top] / data.stratum_totals[truth]})


def _stated_bins(scored: Scored) -> Cells:
    """Assign each row to its calibration bin, by its stated probability."""
    return Cells(binned_events(scored)[0], CALIBRATION_BINS)


def _by_stated_bin(scored: Scored) -> Floats:
    """Sum the weight, the stated probabilities and the events in each calibration bin."""
    bins, stated, happened = binned_events(scored)
    summed = (Cells(bins, CALIBRATION_BINS, values) for values in (None, stated, happened.astype(np.float64)))
    return np.array([cells.totals(scored.data.weights)[:, 0] for cells in summed])


def reliability_table(scored: Scored, alpha: float) -> pl.DataFrame:
    """Return how often the event followed in each bin of stated probability.

    Each rate has an exact interval, on the bin's effective number of clusters.
    """
    (weight, stated_sum, events), typical = scored.data.together(
        partial(scored.summed, _by_stated_bin), partial(typical_cluster_by_cell, scored, _stated_bins)
    )
    used = weight > 0
    weight = weight[used]
    predicted, observed = stated_sum[used] / weight, np.clip(events[used] / weight, 0, 1)
    effective = weight / typical[used]
    hits, misses = observed * effective, (1 - observed) * effective
    start = np.flatnonzero(used)
    return pl.DataFrame(
        {
            "from": start / CALIBRATION_BINS,
            "to": (start + 1) / CALIBRATION_BINS,
            "rows": weight,
            "predicted": predicted,
            "observed": observed,
            "low": np.minimum(np.nan_to_num(betaincinv(hits, misses + 1, alpha / 2), nan=0), observed),
            "high": np.maximum(np.nan_to_num(betaincinv(hits + 1, misses, 1 - alpha / 2), nan=1), observed),
        }
    )
