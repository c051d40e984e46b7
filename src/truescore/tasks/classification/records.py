"""The parts of a classification's result, and how each is measured."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.analysis.rounding import short_threshold
from truescore.data.arrays import Floats, Rows, Vector
from truescore.data.labels import Label
from truescore.data.output import BASELINE
from truescore.document.details import Extras, ListedRow, listed_row
from truescore.document.records import Record
from truescore.engine.scored import Scored
from truescore.engine.sorting import SortedScores, spread_ranks
from truescore.formulas.label import RATES, accuracy
from truescore.inference.estimate import Number
from truescore.summaries.counts import CONFUSION
from truescore.tasks.charting import bar_edges
from truescore.tasks.classification.tables import pairs_of, reliability_table

# A matrix holds the classes with most errors, if there are more.
_MOST_CLASSES = 200
_LIKELIEST_LISTED = 5
Count: TypeAlias = int | float


class ConfusionRecord(Record, frozen=True):
    """One model's confusion matrix."""

    model: str
    classes: list[Label]
    # The truth is in the rows.
    counts: list[list[Count]]


class ErrorCount(Record, frozen=True):
    """The number of errors of one type, and their share of the rows that could have had one."""

    count: Count
    rate: Number


class ErrorRecord(Record, frozen=True):
    """One binary model's false alarms (Type I errors) and misses (Type II errors)."""

    model: str
    type_1: ErrorCount
    type_2: ErrorCount


class ClassRecord(Record, frozen=True, rename={"label": "class"}):
    """One model's rates for one class, and the class's total weight as `support`."""

    model: str
    label: Label
    precision: Number
    recall: Number
    f1: Number
    specificity: Number
    support: float


class ConfusedPair(Record, frozen=True):
    """How often a model took one class for another: in rows, and as a share of the true class."""

    model: str
    truth: Label
    predicted: Label
    rows: float
    share: float


class Probability(Record, frozen=True, rename={"label": "class"}):
    """The probability that a model gave one class in one row."""

    label: Label
    value: float


class ClassRow(ListedRow, frozen=True, kw_only=True):
    """A row that the report lists, with its true class and what the model said about it."""

    truth: Label
    predicted: Label | None = None
    score: float | None = None
    probabilities: tuple[Probability, ...] = ()


class Curve(Record, frozen=True, rename={"label": "class"}):
    """One class's exact true and false positives at some thresholds, from the lowest up."""

    label: Label
    thresholds: list[Number]
    # The page's slider starts at this threshold.
    start: float | None
    tp: list[float]
    fp: list[float]
    positives: float
    negatives: float


class ScoreBars(Record, frozen=True):
    """A histogram of one model's scores, for the positive and the negative rows."""

    edges: list[float]
    positives: list[float]
    negatives: list[float]


class ReliabilityBin(Record, frozen=True, rename={"start": "from", "stop": "to"}):
    """One bin of stated probability: its mean, and the observed rate with an interval."""

    start: float
    stop: float
    rows: float
    predicted: float
    observed: float
    low: float
    high: float


class ClassCharts(Record, frozen=True):
    """One model's chart data, thinned so that its size does not grow with the rows."""

    model: str
    curves: tuple[Curve, ...] = ()
    scores: ScoreBars | None = None
    calibration: tuple[ReliabilityBin, ...] = ()


def labelled_models(assessment: Assessment) -> dict[str, Scored]:
    """Return the models that have predicted labels, by name."""
    return {model: assessment.scored(model) for model, output in assessment.data.models.items() if "labels" in output}


def confusion_records(assessment: Assessment) -> Iterator[ConfusionRecord]:
    """Yield the confusion matrix of each model that has labels, and then the baseline's."""
    data = assessment.data
    labelled = labelled_models(assessment)
    if not labelled:
        return
    classes = data.classification.classes
    confusion = CONFUSION.exact(next(iter(labelled.values())))
    shown = np.sort(np.argsort(-(confusion.missed + confusion.mistaken)[:, 0], kind="stable")[:_MOST_CLASSES])
    for model, scored in (labelled | {BASELINE: assessment.baseline(accuracy)}).items():
        counts = pairs_of(scored).matrix(shown)
        cells = counts if data.has_importance else counts.round().astype(int)
        yield ConfusionRecord(model, [classes[code] for code in shown], cells.tolist())


def error_record(model: str, scored: Scored) -> ErrorRecord:
    """Count a binary model's false alarms and misses, each with its rate."""
    counts = CONFUSION.exact(scored).of_positive

    def counted(errors: Floats, rate: str) -> ErrorCount:
        count = float(errors[0])
        with np.errstate(invalid="ignore"):
            return ErrorCount(count if scored.data.has_importance else round(count), float(RATES[rate](counts)[0]))

    return ErrorRecord(model, counted(counts.fp, "fpr"), counted(counts.fn, "fnr"))


def class_rows(
    scored: Scored, rows: Rows, columns: Mapping[str, Vector], model: str, extras: Extras
) -> Iterator[ClassRow]:
    """Yield a record for the report of each of these rows. `columns` are the task's `row_columns` for them."""
    shown = pl.DataFrame({name: columns[name] for name in ("truth", "predicted", "score") if name in columns})
    for row, fields in zip(rows, shown.to_dicts(), strict=True):
        yield ClassRow(
            **listed_row(scored.data, model, row, extras), **fields, probabilities=_likeliest_classes(scored, row)
        )


def _likeliest_classes(scored: Scored, row: int) -> tuple[Probability, ...]:
    """Return the probabilities of a row's likeliest classes, and of its true class if that is not among them."""
    if "probabilities" not in scored.output:
        return ()
    task = scored.data.classification
    (stated,) = task.by_class(scored.output["probabilities"][row : row + 1])
    listed = dict.fromkeys([*np.argsort(-stated, kind="stable")[:_LIKELIEST_LISTED], scored.data.truth[row]])
    return tuple(Probability(task.classes[label], float(stated[label])) for label in listed)


def thinned_curve(label: Label, ranked: SortedScores, points: int, start: float | None) -> Curve:
    """Count true and false positives at about `points` thresholds, which include `start` if it is given.

    Some thresholds are spread evenly over each class's scores, and some crowd their ends. Each is then
    shortened to few digits.
    """
    picked = []
    for side in filter(len, (ranked.negatives, ranked.positives)):
        at_ends = points // 6 if len(side) > points // 2 else points
        picked += [side[np.linspace(0, len(side) - 1, points // 3).astype(int)], side[spread_ranks(len(side), at_ends)]]
    scores = np.unique(np.concatenate(picked)).tolist()
    short = [short_threshold(ranked, score) for score in scores if score != start]
    cuts = np.unique(short if start is None else [*short, start])
    counts = ranked.counts_at(cuts)
    everything = ranked.counts_at(np.array([-np.inf]))
    totals = float(everything.tp[0]), float(everything.fp[0])
    return Curve(label, cuts.tolist(), start, counts.tp.tolist(), counts.fp.tolist(), *totals)


def score_bars(ranked: SortedScores, are_probabilities: bool) -> ScoreBars:
    """Return a histogram of each class's scores, from 0 to 1 for probabilities and otherwise over their range."""
    ends = [end for side in (ranked.negatives, ranked.positives) if len(side) for end in (side[0], side[-1])]
    edges = bar_edges(np.array([0, 1] if are_probabilities else ends))
    counts = ranked.counts_at(np.concatenate([[-np.inf], edges[1:-1], [np.inf]]))
    return ScoreBars(edges.tolist(), (-np.diff(counts.tp)).tolist(), (-np.diff(counts.fp)).tolist())


def reliability_records(scored: Scored, alpha: float) -> tuple[ReliabilityBin, ...]:
    """Return the bins of a model's calibration chart, or none if it has no probabilities."""
    if "probabilities" not in scored.output:
        return ()
    return tuple(ReliabilityBin(*row) for row in reliability_table(scored, alpha).rows())
