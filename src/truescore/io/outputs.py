"""A model's columns in a file, as the `y_pred` and `y_score` of `evaluate`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truescore.data.labels import Label, as_class, evident_positive, find_label, ordered, plain
from truescore.data.rounding import rounding_slack
from truescore.errors import InputError, arg, listing, quote
from truescore.io.table import FileTable

# Some models, such as a calibrated SVM, call a few rows against their own probabilities.
_ODD_SHARE = 0.05


def classes_in(columns: Sequence[pl.Series]) -> list[Label]:
    """Return the sorted classes of these columns of labels, typed as those of the first."""
    first = [plain(label) for label in columns[0].drop_nulls().unique()] or [""]
    return ordered(
        [*first, *(as_class(first, label) for column in columns[1:] for label in column.drop_nulls().unique())]
    )


def class_columns(
    table: FileTable, prefix: str, classes: list[Label], taken: set[str], numbered: bool = False
) -> dict[str, str]:
    """Return the class of each column that is named prefix plus a class, with absent classes that complete the sum.

    `numbered` is for a tool that is known to number the classes in sorted order.
    """
    rests = {
        name: name[len(prefix) :].strip()
        for name in table.names
        if name.casefold().startswith(prefix.casefold()) and name not in taken
    }
    by_column = {
        name: str(classes[index]) for name, rest in rests.items() if (index := find_label(classes, rest)) is not None
    }
    numbers = [rest for rest in rests.values() if rest.isdecimal()]
    if numbered and numbers == list(rests.values()) == [str(index) for index in range(len(classes))]:
        return dict(zip(rests, map(str, classes), strict=True))
    if len(by_column) == 1 and len(numbers) > 1:
        # Beside p0 or p2, p1 is a position or a model, whatever class has that name.
        return {}
    if len(set(by_column.values())) < len(classes):
        return by_column
    table.load(by_column)
    stated = _matrix(table, list(by_column))
    short = 1 - stated.sum(axis=1)
    if stated.min() >= 0 and stated.max() <= 1 and short.max() > 1e-6:
        table.load(rests)
        slack = rounding_slack(stated) * 2
        extra = {}
        others = [
            name
            for name in rests
            if name not in by_column and table.raw(name).dtype != pl.Boolean and table.holds_numbers(name)
        ]
        for name in sorted(others, key=lambda name: -float(_matrix(table, [name]).mean())):
            column = _matrix(table, [name])[:, 0]
            if (
                column.min() >= 0
                and (column <= short + slack).all()
                and (prefix or (column.any() and short.max() > 1e-6))
            ):
                extra[name], short = rests[name], short - column
        by_column |= extra if np.abs(short).max() <= slack * (1 + len(extra)) else {}
    return {name: by_column[name] for name in table.names if name in by_column}


def _matrix(table: FileTable, names: list[str]) -> np.ndarray:
    """Read these columns as probabilities. A gap counts as an even share, so that it decides nothing."""
    return (
        pl.DataFrame([table.numbers(name).cast(pl.Float64) for name in names])
        .fill_null(1 / len(names) if len(names) > 1 else 0)
        .to_numpy()
    )


def no_class_columns(table: FileTable, prefix: str, classes: list[Label], by_column: dict[str, str]) -> InputError:
    """Return the refusal that names the class columns which a prefix lacks."""
    absent = [f"{prefix}{label}" for label in classes if str(label) not in by_column.values()]
    return InputError(
        f"{arg('proba')} needs a column for each class, and there is no {listing(absent, 5)}. The columns are "
        f"{listing(table.names, 40)}. For one column of scores, use {arg('y_score')}.",
        argument="labels",
    )


def check_one_coding(truth: pl.Series, predicted: pl.Series) -> None:
    """Refuse predictions that number the classes from 0 where the truth numbers them otherwise."""
    if not (truth.dtype.is_integer() and predicted.dtype.is_integer()):
        return
    classes, labels = (column.drop_nulls().unique().sort().to_list() for column in (truth, predicted))
    if len(classes) > 1 and labels != classes and labels == list(range(len(classes))):
        raise InputError(
            f"Column {quote(predicted.name)} holds {listing(labels)}, but the truth holds {listing(classes)}, so the "
            "predictions may number the classes by position. Save the predictions with the same labels as the truth. "
            f"If the labels are already right, name the column with {arg('y_pred')}.",
            argument="y_pred",
            column=predicted.name,
        )


def positive_probability(
    predicted: pl.Series, confidence: pl.Series, classes: list[Label], pos_label: str | None
) -> pl.Series:
    """Turn PyCaret's confidence in the predicted class into the positive class's probability, named after it."""
    chosen = evident_positive(classes) if pos_label is None else find_label(classes, pos_label)
    positive = 1 if chosen is None else chosen
    labels = predicted.drop_nulls().unique().to_list()
    called = predicted.is_in([label for label in labels if find_label(classes, label) == positive])
    second = called if positive else ~called
    if _scores_second_class(confidence, second):
        called = pl.Series([bool(positive)] * len(called))
    return confidence.zip_with(called.fill_null(True), (1 - confidence).round(12)).alias(f"p_{classes[positive]}")


def _scores_second_class(scores: pl.Series, called_second: pl.Series) -> bool:
    """Say whether the scores are the second class's, as in PyCaret 4, and not the predicted class's.

    The labels follow from the scores under the true reading only.
    """
    first, second = (scores.filter(rows).drop_nulls().to_numpy() for rows in (~called_second, called_second))
    if not len(first) or first.min() >= 0.5:
        return False
    lowest_second = second.min(initial=1)
    if first.max() <= 0.5 <= lowest_second:
        return True
    if np.mean(1 - first > np.quantile(np.append(second, 1), _ODD_SHARE) + 1e-3) <= _ODD_SHARE:
        return False
    if first.max() <= lowest_second:
        return True
    raise InputError(
        f"It is not evident what {quote(scores.name)} is the probability of. The predicted labels do not match the "
        "column, whether it is read as the probability of the predicted class or of the second class. Save the "
        f"positive class's probability under another name and pass that column as {arg('y_score')}, or score only the "
        f"labels with {arg('y_pred')}.",
        argument="y_score",
    )


def labels_follow(predicted: pl.Series, scores: pl.Series | pl.DataFrame) -> bool:
    """Say whether the labels could have come from the scores, by a threshold or as the likeliest class."""
    if isinstance(scores, pl.DataFrame) and scores.width > 2:
        columns = {label: find_label(scores.columns, label) for label in predicted.unique()}
        called = predicted.replace_strict({label: place or 0 for label, place in columns.items()}).to_numpy()
        stated = scores.to_numpy()
        odd = np.count_nonzero(stated[np.arange(len(called)), called] < stated.max(axis=1) - 1e-6)
        rarer = len(called) / 2
    else:
        rows = slice(None, None, max(len(predicted) // 50_000, 1))
        values = (scores.to_series() if isinstance(scores, pl.DataFrame) else scores)[rows].cast(pl.Float64).to_numpy()
        first = (predicted[rows] == predicted[0]).to_numpy()
        order = np.argsort(values)
        # The mistakes of the best single cut, in either direction. Tied scores cannot be cut apart.
        cuts = np.flatnonzero(np.append(np.diff(values[order]) > 0, True))
        wrong = first.sum() - 2 * np.cumsum(first[order])[cuts] + cuts + 1
        odd = min(wrong.min(), len(values) - wrong.max())
        rarer = min(first.sum(), (~first).sum())
    return bool(odd <= max(2, rarer / 10))
