"""Columns that repeat the truth or a prediction, or that are computed from both.

A rule on the truth or on an error picks rows by their outcome, so every model would seem wrong there.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.arrays import Array, Floats, Rows, Vector, factorize, missing
from truescore.data.labels import spelling
from truescore.data.output import MOST_LEVELS, Output
from truescore.data.predictions import Predictions

TRUTH = "repeats the truth"
SCORES = "repeats the scores"
PREDICTION = "is a prediction"
ERROR = "is computed from the truth and a prediction"
# In fewer rows, a column may follow the outcome by chance.
_FEWEST_ROWS = 20
# The rank correlation that survives the rounding of a saved file.
_SAME_ORDER = 0.9999
# The correlation with the truth or a model that a column needs to be a prediction, if its name is plain or vague.
_RELATED = 0.2
_CLOSELY_RELATED = 0.5
_MOST_CLASS_COLUMNS = 30
_FIRST_LOOK = 200


class _Values:
    """A column on the sampled rows, as numbers. Text is numbered in alphabetical order, and NaN is missing."""

    def __init__(self, column: Vector) -> None:
        self.words: Array | None = None
        if isinstance(column, pl.Series):
            coded = factorize(column)
            self.words = coded.values
            self.numbers: Floats = np.where(coded.codes < 0, np.nan, coded.codes)
        else:
            self.numbers = np.where(missing(column), np.nan, column.astype(float))

    @cached_property
    def codes(self) -> Rows:
        return np.unique(self.numbers, return_inverse=True)[1]

    @cached_property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def member(self) -> Rows:
        """For each row, one fixed row that has the same value."""
        return np.unique(self.codes, return_index=True)[1][self.codes]

    def decides(self, other: "_Values") -> bool:
        """Say whether rows that are equal here are always equal in the other column."""
        return bool(np.array_equal(other.numbers[self.member], other.numbers, equal_nan=True))

    def is_relabelled_as(self, other: "_Values") -> bool:
        """Say whether the other column renames or merges these values, which recur often enough to show that."""
        return self.levels <= len(self.numbers) / 5 and self.decides(other) and other.levels > 1

    def orders(self, other: "_Values", is_rounded: bool = False) -> bool:
        """Say whether the other column is a monotone function of this one, or for text, bands of this one."""
        for rows in (slice(None, None, max(len(self.numbers) // _FIRST_LOOK, 1)), slice(None)):
            is_known = np.isfinite(self.numbers[rows]) & ~np.isnan(other.numbers[rows])
            source = self.numbers[rows][is_known]
            result = other.numbers[rows][is_known]
            if not _is_monotone(source, result, other.words is not None, is_rounded):
                return False
        return len(source) >= _FEWEST_ROWS and result.min() < result.max()


def _is_monotone(source: Floats, result: Floats, is_text: bool, is_rounded: bool) -> bool:
    order = np.argsort(source)
    ordered = result[order]
    changes = ordered[1:] != ordered[:-1]
    if not changes.any():
        return True
    if (np.diff(source[order])[changes] > 0).all():
        if is_text:
            return bool(changes.sum() < min(len(np.unique(result)), max(len(result) / 5, MOST_LEVELS)))
        if (ordered[1:] >= ordered[:-1]).all() or (ordered[1:] <= ordered[:-1]).all():
            return True
    return is_rounded and not is_text and abs(_correlation(_ranks(source), _ranks(result))) >= _SAME_ORDER


def _ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _correlation(first: Floats, second: Floats) -> float:
    """Return the correlation over the rows where both are finite, or 0 if either is constant there."""
    is_known = np.isfinite(first) & np.isfinite(second)
    if is_known.sum() < _FEWEST_ROWS:
        return 0.0
    return float(np.nan_to_num(np.corrcoef(first[is_known], second[is_known])[0, 1]))


def _is_copy(column: Floats, source: Floats) -> bool:
    """Say whether a column equals another, apart from rounding."""
    is_known = np.isfinite(column) & np.isfinite(source)
    known = column[is_known]
    digits = next((digits for digits in range(7) if np.allclose(known, known.round(digits), 1e-7, 0)), 7)
    return bool(is_known.any()) and np.allclose(known, source[is_known], 1e-6, 0.51 * 10.0**-digits)


class Outcomes:
    """The truth, the predictions and their errors on some scored rows, to compare columns with."""

    def __init__(self, data: Predictions, rows: Rows) -> None:
        self._classes = [spelling(label) for label in getattr(data.task, "classes", ())]
        self._positive = getattr(data.task, "positive", None)
        self._models = {spelling(name) for name in data.models}
        self._truth = _Values(data.truth[rows].reshape(len(rows), -1)[:, 0])
        self._predictions: list[_Values] = []
        self._errors: list[_Values] = []
        # The cells of each model's confusion matrix, with its labels.
        self._cells: list[tuple[_Values, _Values]] = []
        # The scores of items are outcomes themselves.
        self._item_scores: list[_Values] = []
        with np.errstate(all="ignore"):
            for output in data.models.values():
                for run in (output, *output.runs):
                    if data.task.name == "items":
                        self._item_scores += [_Values(run[name][rows]) for name in ("scores", "human") if name in run]
                    elif not run.is_constant:
                        self._add(run.take(rows))

    def _add(self, output: Output) -> None:
        truth = self._truth.numbers
        if "labels" in output:
            self._add_labels(output["labels"])
        for column in {id(column): column for name, column in output.columns.items() if name != "labels"}.values():
            if column.ndim == 1:
                self._add_numbers(column)
            elif self._classes:
                top = np.sort(column, axis=1)
                entropy = np.nansum(column * np.log(column), axis=1)
                of_truth = column[np.arange(len(truth)), truth.astype(int)]
                summaries = (top[:, -1], top[:, -1] - top[:, -2], entropy)
                self._predictions += map(_Values, (*column.T[:_MOST_CLASS_COLUMNS], *summaries))
                self._errors += map(_Values, (of_truth, (column**2).sum(axis=1) - 2 * of_truth))
                self._add_labels(column.argmax(axis=1))

    def _add_labels(self, labels: Array) -> None:
        predicted = _Values(labels)
        self._predictions.append(predicted)
        self._cells.append((_Values(self._truth.numbers * len(self._classes) + labels), predicted))

    def _add_numbers(self, predicted: Floats) -> None:
        truth = self._truth.numbers
        self._predictions.append(_Values(predicted))
        if self._positive is not None:
            truth = (truth == self._positive).astype(float)
            self._predictions.append(_Values(np.abs(predicted - 0.5)))
            self._add_labels(np.where(predicted >= 0.5, self._positive, 1 - self._positive))
        residual = truth - predicted
        errors = [residual] if self._classes else [residual, residual / truth, residual / predicted]
        self._errors += map(_Values, (*errors, *map(np.abs, errors)))

    def add_unnamed_model(self, name: str, column: Vector) -> None:
        """Take note of a column that is evidently a prediction, so that its errors are recognised too."""
        values = _Values(column)
        named = len(self._predictions)
        with np.errstate(all="ignore"):
            if not self._item_scores and self._is_unnamed_model(name, values):
                if (labels := self._as_labels(values)) is not None:
                    self._add_labels(labels)
                elif self._positive is not None or not self._classes:
                    self._add_numbers(values.numbers)
        # What that model was computed from is still a feature of the models that are searched.
        del self._predictions[named:]

    def reason(self, name: str, column: Vector) -> str | None:
        """Return the reason to leave out a column on the sampled rows, or None for an ordinary column."""
        if len(column) < _FEWEST_ROWS:
            return None
        values = _Values(column)
        with np.errstate(all="ignore"):
            if self._item_scores:
                return SCORES if any(self._repeats(scores, values) for scores in self._item_scores) else None
            if self._repeats(self._truth, values):
                return TRUTH
            if any(error.orders(values, is_rounded=True) for error in self._errors):
                return ERROR
            if any(cells.is_relabelled_as(values) and not labels.decides(values) for cells, labels in self._cells):
                return ERROR
            if self._is_unnamed_model(name, values) or any(self._transforms(name, values)):
                return PREDICTION
        return None

    def _repeats(self, outcome: _Values, values: _Values) -> bool:
        """Say whether a column's values, or the places of its missing values, follow from an outcome alone."""
        gaps = np.isnan(values.numbers)
        if gaps.any() and outcome.levels == 2 and outcome.is_relabelled_as(_Values(gaps)):
            return True
        return outcome.is_relabelled_as(values) or outcome.orders(values)

    def _transforms(self, name: str, values: _Values) -> Iterator[bool]:
        """Say for each prediction whether the column was computed from it, and is not the feature that it came from."""
        is_named = names.like_prediction(name) or bool(self._models & {spelling(name), *names.words_of(name)})
        may_be_named = is_named or names.like_model_output(name) or names.like_band(name) or "rank" in name.lower()
        for predicted in self._predictions:
            if predicted.levels <= MOST_LEVELS:
                # A stump's feature decides its predictions, so the values alone cannot tell which came first.
                is_copy = bool((values.numbers % 1 > 0).any()) and _is_copy(values.numbers, predicted.numbers)
                has_class_names = values.words is not None and self._as_labels(values) is not None
                yield is_copy or ((may_be_named or has_class_names) and predicted.is_relabelled_as(values))
            elif predicted.orders(values, is_rounded=True):
                if is_named or (values.levels > 2 and _is_rescaled(values.numbers, predicted.numbers)):
                    yield True
                elif values.levels < predicted.levels / 2:
                    yield may_be_named
                else:
                    yield values.levels <= 1.05 * predicted.levels and not self._is_linear_in(predicted, values)

    def _is_linear_in(self, predicted: _Values, feature: _Values) -> bool:
        """Say whether the predictions are those of a linear, logistic or log-linear model of this feature alone."""
        numbers = predicted.numbers
        is_probability = bool(self._classes) and numbers.min() >= 0 and numbers.max() <= 1
        links = [np.log(numbers / (1 - numbers))] if is_probability else [numbers, np.log(numbers)]
        return any(abs(_correlation(link, feature.numbers)) >= _SAME_ORDER for link in links)

    def _as_labels(self, values: _Values) -> Floats | None:
        """Return the class that each value names, or None unless all values name classes."""
        if not self._classes or values.levels > len(self._classes) or np.isnan(values.numbers).any():
            return None
        held = [f"{number:g}" for number in np.unique(values.numbers)] if values.words is None else values.words
        with suppress(ValueError):
            return np.array([self._classes.index(spelling(label)) for label in held], float)[values.codes]
        return None

    def _is_unnamed_model(self, name: str, values: _Values) -> bool:
        """Say whether a column is named like a prediction, is on a prediction's scale and follows the outcome."""
        if not names.like_model_output(name):
            return False
        is_plain = names.like_prediction(name)
        truth = self._truth.numbers
        numbers = values.numbers
        if (labels := self._as_labels(values)) is not None:
            return is_plain and bool(np.mean(labels == truth) > np.mean(labels == np.roll(truth, len(truth) // 2)))
        known = numbers[np.isfinite(numbers)]
        if values.words is not None or len(known) < _FEWEST_ROWS:
            return False
        if self._classes:
            is_on_scale = (known.min() >= 0 and known.max() <= 1 and values.levels > 2) or "logit" in name.lower()
        else:
            is_on_scale = abs(known.mean() - truth.mean()) < truth.std() / 2 and known.std() < 1.5 * truth.std()
        if not is_on_scale:
            return False
        related = [predicted.numbers for predicted in self._predictions] + [truth] * is_plain
        least = _RELATED if is_plain else _CLOSELY_RELATED
        return any(abs(_correlation(numbers, other)) >= least for other in related)


def _is_rescaled(column: Floats, predicted: Floats) -> bool:
    """Say whether a column is a prediction on one of the usual scales."""
    log_odds = np.log(predicted / (1 - predicted))
    scales = (predicted, -predicted, 1 - predicted, 100 * predicted, np.log(predicted), log_odds, -log_odds)
    return any(_is_copy(column, scale) for scale in scales)
