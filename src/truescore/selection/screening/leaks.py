"""Columns that give the target away."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.data import names
from truescore.data.arrays import Floats, Vector, take
from truescore.data.rows import RowFacts
from truescore.selection.screening.columns import Columns, level_codes
from truescore.selection.screening.lags import is_lag
from truescore.selection.screening.skill import LEAKING_SKILL, forest_predictions, guess, in_targets_units, likeliest
from truescore.selection.screening.target import Target

# With fewer rows, or no other column to measure against, only a plain copy shows.
_FEWEST_ROWS = 50
_FEWEST_ROWS_FOR_A_COPY = 20
# The other columns together stay this far behind a leak's skill.
_MARGIN = 0.125
# Each suspect costs a look at the table's order. A table with more is one of near-copies, and the best speak for it.
_MOST_SUSPECTS = 30


@dataclass(frozen=True)
class Leak:
    """The columns that give the target away, with the best one's skill `alone` and the weak columns' `without` them.

    A copy is the target in another form. It leaks whatever the others' skill, which is then not measured.
    """

    columns: list[str]
    alone: float = 1.0
    without: float = np.nan
    is_copy: bool = False


def can_find_leaks(columns: int, sample: Target) -> bool:
    """Say whether the columns and the target's sample can show a leak that is not a plain copy of the target."""
    return columns >= 2 and len(sample.truth) >= _FEWEST_ROWS and len(np.unique(sample.truth)) >= 2


def leaky_columns(columns: Columns, whole: Target, facts: RowFacts, known: Collection[str]) -> Leak | None:
    """Return the columns that each all but give the target away, for no honest reason that the table shows, or None.

    `whole` is the target of all rows, and `known` names the columns that were found to be known beforehand.
    """
    rows = whole.sample()
    target = whole.take(rows)
    if len(rows) < _FEWEST_ROWS_FOR_A_COPY or len(np.unique(target.truth)) < 2:
        return None
    sample = dict(likeliest({name: take(column, rows) for name, column in columns.items()}, target.table))
    if not can_find_leaks(len(columns), target):
        copies = [name for name, column in sample.items() if target.is_plain_copy(column)]
        return Leak(copies, is_copy=True) if copies else None

    guesses = {name: guess(column, target.table) for name, column in sample.items()}
    alone = {name: target.skill(predicted) for name, predicted in guesses.items()}
    strong = sorted((name for name in alone if alone[name] >= LEAKING_SKILL), key=lambda name: -alone[name])
    weak = {name: column for name, column in sample.items() if name not in strong}
    weak_guesses = [guesses[name] for name in weak]
    exact = [name for name in strong if target.is_exact(sample[name])]
    near = [name for name in strong if target.is_near_copy(sample[name])]
    if not exact and not near and (not strong or _comes_close(weak_guesses, target, alone[strong[0]])):
        return None

    def is_honest(name: str) -> bool:
        """Say whether a strong column is known before the outcome: an entity, series or time, or a lag."""
        return name in known or target.is_known_beforehand(name, sample[name]) or is_lag(name, columns, whole, facts)

    judged = list(dict.fromkeys([*exact, *near, *strong]))[:_MOST_SUSPECTS]
    honest = {name: sample[name] for name in judged if is_honest(name)}
    unexplained = {name: column for name, column in sample.items() if name in judged and name not in honest}
    suspects = target.beyond(unexplained, honest, facts.groups.codes[rows] if facts.groups else None)
    if copies := [name for name in unexplained if name in exact or (name in near and name in suspects)]:
        return Leak(copies, is_copy=True)
    if not any(_looks_like_outcome(name, sample[name], target, weak) for name in suspects):
        return None
    best = max(alone[name] for name in suspects)
    if _comes_close(weak_guesses, target, best):
        return None
    without = target.skill(forest_predictions(np.column_stack(list(map(level_codes, weak.values()))), target.table))
    return Leak(suspects, best, without) if without <= best - _MARGIN else None


def _comes_close(guesses: list[Floats], target: Target, best: float) -> bool:
    """Say whether any weak column's guess, or their average, comes near the skill `best`, which saves a forest.

    With no weak columns to measure against, the answer is yes.
    """
    if not guesses:
        return True
    return any(target.skill(predicted) > best - _MARGIN for predicted in [*guesses, np.mean(guesses, axis=0)])


def _looks_like_outcome(name: str, column: Vector, target: Target, others: Columns) -> bool:
    """Say whether a strong column looks recorded after the outcome, by its type, name, units or lack of noise."""
    if isinstance(column, pl.Series) or names.like_outcome(name) or names.like_band(name):
        return True
    return in_targets_units(column, target.truth) or target.is_no_measurement(column, others)
