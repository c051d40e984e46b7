"""The user's columns as bins and conditions, without the columns that no rule should use."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from truescore.analysis.weak_spots.columns_cuts import MISSING_BIN, MOST_LEVELS, Bins, date_bins, number_bins
from truescore.analysis.weak_spots.columns_outcomes import PREDICTION, Outcomes
from truescore.analysis.weak_spots.conditions import MOST_BINS, BinnedColumn, BinnedTable, Condition
from truescore.data import names
from truescore.data.arrays import Array, Rows, Vector, factorize, is_pandas, missing, ordered_categories, take, vector
from truescore.data.features import feature_format, is_categorical, is_duration, is_prose
from truescore.data.forks import check_not_forked
from truescore.data.identifiers import could_be_key, is_identifier
from truescore.data.labels import plain
from truescore.data.predictions import Predictions
from truescore.errors import Input, InputError, arg, plural

MOST_COLUMNS = 500
_SAMPLE = 20_000
_OUTCOME_SAMPLE = 5000
# A rarer level could be no spot, and "is not" would put a single person's value in a rule.
_RAREST_LEVEL = 0.01
_FEWEST_ROWS_OF_LEVEL = 20
# Text whose values have more characters or words than these is free text.
_LONGEST_LEVEL = 60
_MOST_WORDS = 6
# So is text with more values than this, if it is prose or has many lengths, as text without spaces does.
_MOST_PHRASES = 50
_MOST_LENGTHS = 30
_ID = "is an id"
_CONSTANT = "is constant"
_NESTED = "does not hold one plain value per row"
_RARE = "has no value that is common enough for a rule"


class _UnusableError(Exception):
    """A column cannot be searched. The message is the reason, and follows the column's name in a sentence."""


def bin_columns(raw: Mapping[str, Any], data: Predictions, rows: int, are_named: bool) -> BinnedTable:
    """Put each usable column in bins, and give the reason for leaving out each other column.

    `raw` has a value for each of the input's `rows`. If the columns `are_named` by the user, ids and predictions are
    kept, and a column that cannot be searched is an error.
    """
    check_not_forked()
    for name, column in raw.items():
        if len(column) != rows:
            title = Input("explore", name)
            raise title.error(
                f"{title} has {plural(len(column), 'row')}, but the predictions have {rows:,}. Give one value for "
                "each row."
            )
    sample = _some_rows(rows, _SAMPLE)
    scored = _outcome_rows(data)
    places = data.input_positions(scored)
    outcomes = Outcomes(data, scored)
    for name in filter(names.like_model_output, raw):
        with suppress(_UnusableError):
            outcomes.add_unnamed_model(name, take(_read(name, raw[name], sample), places))
    columns: list[BinnedColumn] = []
    left_out = {}
    for name, column in raw.items():
        try:
            values = _read(name, column, sample)
            reason = outcomes.reason(name, take(values, places))
            if not are_named and _is_id(name, values, sample, raw):
                raise _UnusableError(_ID)
            if reason and not (are_named and reason == PREDICTION):
                raise _UnusableError(reason)
            columns.append(_binned(name, column, values, sample))
        except _UnusableError as unusable:
            if are_named:
                title = Input("explore", name)
                raise title.error(
                    f"{title} {unusable}, so the column cannot show a weak spot. Leave the column out of "
                    f"{arg('explore')}."
                ) from None
            left_out[name] = str(unusable)
        if len(columns) > MOST_COLUMNS:
            raise InputError(
                f"The search for weak spots takes at most {MOST_COLUMNS} columns, but there are {len(raw):,}. List up "
                f"to {MOST_COLUMNS} columns in {arg('explore')}, such as the model's most important features.",
                argument="explore",
            )
    return BinnedTable(columns, left_out)


def _some_rows(rows: int, most: int) -> Rows:
    """Return all rows, or a fixed random sample. Evenly spaced rows could fall in step with the table's layout."""
    return np.arange(rows) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _outcome_rows(data: Predictions) -> Rows:
    """Return a sample of the scored rows that has some rows of a rare class too."""
    sample = _some_rows(len(data), _OUTCOME_SAMPLE)
    codes, size = data.task.strata(data.truth)
    if size == 1:
        return sample
    counts = np.bincount(codes, minlength=size)
    rare = np.flatnonzero((counts < len(data) / 100)[codes])
    return np.union1d(sample, rare[_some_rows(len(rare), _OUTCOME_SAMPLE // 10)])


def _read(name: str, column: Any, sample: Rows) -> Vector:
    """Return a column as numbers, dates or text. Text that spells numbers or dates is parsed."""
    if _holds_containers(column, sample):
        raise _UnusableError(_NESTED)
    try:
        values = _vector(name, column)
    except InputError:
        raise _UnusableError(_NESTED) from None
    if isinstance(values, pl.Series) and not is_categorical(column):
        # Text that the parser refuses is still searched as text.
        with suppress(InputError):
            written = feature_format(values.gather(sample), name)
            if written.kind != "text":
                values = written.read(values, name)
    if isinstance(values, pl.Series):
        return values
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float16 else None)


def _vector(name: str, column: Any) -> Vector:
    """Convert a column. For pandas' categoricals and time zones, a short cut spares a Python object for each row."""
    if is_pandas(column) and getattr(column.dtype, "tz", None):
        return np.asarray(column.dt.tz_convert(None))
    if is_pandas(column) and is_categorical(column) and len(column.cat.categories):
        categories = vector(column.cat.categories.to_series(), Input("explore", name))
        if isinstance(categories, pl.Series):
            return categories.extend_constant(None, 1).gather(column.cat.codes.to_numpy().astype(np.int64))
    return vector(column, Input("explore", name))


def _first_objects(column: Any, sample: Rows) -> list[Any]:
    """Return some cells of a column of Python objects, and none of a column that has another type."""
    if isinstance(column, list | tuple):
        return [column[row] for row in sample[:1000]]
    return list(np.asarray(column)[sample[:1000]]) if str(getattr(column, "dtype", "")).lower() == "object" else []


def _holds_containers(column: Any, sample: Rows) -> bool:
    return any(isinstance(cell, list | tuple | dict | set | np.ndarray) for cell in _first_objects(column, sample))


def _is_id(name: str, values: Vector, sample: Rows, header: Collection[str]) -> bool:
    """Say whether a column identifies rows or individuals. Stores, countries and a few sites are categories."""
    some = take(values, sample)
    if not could_be_key(some):
        return False
    is_named = names.like_id(name) or (isinstance(some, pl.Series) and names.like_individual(name))
    if is_named and not names.like_series(name) and len(factorize(some).values) > MOST_LEVELS:
        return True
    if isinstance(some, pl.Series):
        return not _is_free_text(some) and is_identifier(name, some, header)
    return is_identifier(name, values, header)


def _is_free_text(some: pl.Series) -> bool:
    """Say whether text is written anew for each row, and is not one of a set of levels."""
    distinct = some.drop_nulls().unique(maintain_order=True)
    lengths = distinct.str.len_chars()
    is_long = (lengths > _LONGEST_LEVEL) | (distinct.str.count_matches(r"\S+") > _MOST_WORDS)
    if is_long.sum() > len(distinct) / 2:
        # Long hashes all have the same length.
        return lengths.n_unique() > 1 or is_prose(some)
    has_many = len(distinct) > min(_MOST_PHRASES, some.count() / 2)
    # Levels such as job titles have many values too, but most of their rows share a value with many others.
    is_varied = lengths.n_unique() > _MOST_LENGTHS and len(distinct) > some.count() / 2
    return has_many and (is_varied or is_prose(some))


def _binned(name: str, column: Any, values: Vector, sample: Rows) -> BinnedColumn:
    """Return a column's bins, with each condition that picks other rows than the conditions before it."""
    subject = _name_text(name)
    is_missing = missing(values)
    if is_missing.all():
        raise _UnusableError("is empty")
    some_rows = sample[~is_missing[sample]]
    if len(some_rows) < len(sample) / 10:
        present = np.flatnonzero(~is_missing)
        some_rows = present[_some_rows(len(present), _SAMPLE)]
    codes, conditions = _bins(name, column, values, some_rows)
    if is_missing.any():
        codes[is_missing] = MISSING_BIN
    conditions = [
        Condition(f"{subject} is missing", frozenset({MISSING_BIN})),
        *conditions,
        Condition(f"{subject} is not missing", frozenset(range(MISSING_BIN))),
    ]
    filled = frozenset(code for code in range(MOST_BINS) if (codes == code).any())
    distinct: dict[frozenset[int], Condition] = {}
    # "is not missing" says more plainly what a cut above all values would pick.
    for condition in sorted(conditions, key=lambda condition: not condition.text.endswith(" missing")):
        if frozenset() < condition.bins & filled < filled:
            distinct.setdefault(condition.bins & filled, condition)
    if not distinct:
        raise _UnusableError(_CONSTANT if (values == values[0]).all() else _RARE)
    return BinnedColumn(name, codes, tuple(distinct.values()))


def _bins(name: str, column: Any, values: Vector, some_rows: Rows) -> Bins:
    """Return the bins and conditions for the values that are not missing, of which `some_rows` are a sample."""
    subject = _name_text(name)
    if isinstance(values, pl.Series):
        if not _is_free_text(values.gather(some_rows)):
            return _level_bins(subject, values, some_rows)
        lengths = values.str.len_chars().cast(pl.Float64).to_numpy()
        return number_bins(f"length of {subject}", lengths, np.sort(lengths[some_rows]))
    dtype = getattr(column, "dtype", None)
    cell_types = set(map(type, _first_objects(column, some_rows)))
    if values.dtype.kind == "b" or str(dtype).lower().startswith("bool") or cell_types == {bool}:
        words = enumerate(("false", "true"))
        return (values == 1).view(np.uint8), [Condition(f"{subject} is {w}", frozenset({code})) for code, w in words]
    if isinstance(dtype, pl.Time):
        times = np.where(missing(values), np.iinfo(np.int64).min, values).astype(np.int64).view("M8[ns]")
        return date_bins(subject, times, np.sort(times[some_rows]), lambda cut: _date_text(cut, "m").split(" ")[1])
    some = np.sort(values[some_rows])
    if values.dtype.kind == "M":
        zone = " UTC" if getattr(dtype, "time_zone", None) or getattr(dtype, "tz", None) else ""
        return date_bins(subject, values, some, lambda cut: _date_text(cut, "D") + zone)
    if _are_codes(name, column, some):
        return _level_bins(subject, pl.Series(values, nan_to_null=True), some_rows)
    return number_bins(subject, values, some, " seconds" if is_duration(column) else "")


def _are_codes(name: str, column: Any, some: Array) -> bool:
    """Say whether numbers only name categories, so that their order means nothing."""
    if is_categorical(column):
        return not ordered_categories(column)
    return names.like_id(name) and could_be_key(some) and len(np.unique(some)) <= len(some) / 20


def _level_bins(subject: str, values: pl.Series, some_rows: Rows) -> Bins:
    """Give a bin to each of the commonest levels. "is not" holds for every other row, also if its value is missing."""
    counts = values.gather(some_rows).rename("level").value_counts().sort("count", "level", descending=[True, False])
    least = max(_RAREST_LEVEL * len(some_rows), min(_FEWEST_ROWS_OF_LEVEL, len(some_rows) / 10))
    levels = [level for level, count in counts.rows() if count >= least and len(str(level)) <= _LONGEST_LEVEL]
    levels = levels[:MOST_LEVELS]
    codes = np.zeros(len(values), np.uint8)
    equal = []
    unequal = []
    for code, level in enumerate(levels, 1):
        codes += (values == level).fill_null(False).to_numpy().view(np.uint8) * np.uint8(code)
        text = _quoted(level) if isinstance(level, str) else str(plain(level))
        equal.append(Condition(f"{subject} is {text}", frozenset({code})))
        unequal.append(Condition(f"{subject} is not {text}", frozenset(range(MOST_BINS)) - {code}))
    return codes, equal + unequal


def _date_text(moment: np.datetime64, coarsest: str) -> str:
    """Write a moment to the day, minute or second, or finer if it needs that, but at least to the `coarsest` unit."""
    units: list[Any] = ["D", "m", "s", "ms", "us", "ns"]
    unit = next(unit for unit in units[units.index(coarsest) :] if moment.astype(f"M8[{unit}]") == moment)
    return str(np.datetime_as_string(moment, unit)).replace("T", " ")


def _quoted(text: str) -> str:
    """Put text in double quotes, with escapes for quotes and for characters that cannot be seen."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _name_text(name: str) -> str:
    """Return a column's name for a rule, in backticks if the name could be read as part of the rule."""
    if re.fullmatch(r"[\w.()%/-]+( [\w.()%/-]+)*", name) and not re.search(r"(^| )(and|is)( |$)|^length of ", name):
        return name
    return "`" + _quoted(name)[1:-1].replace('\\"', '"').replace("`", "\\`") + "`"
