"""What one model said about each row, as named columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truescore.data.arrays import Array, Rows
from truescore.errors import arg

BASELINE = "baseline"
LONE_MODEL = "model"
# Ratings and the votes of a few neighbours have up to this many values, and two models may share them by chance.
MOST_LEVELS = 11


@dataclass(frozen=True)
class OutputColumn:
    """Words for messages about one column of an output: the tasks that have it, and how to supply it."""

    suits: str
    remedy: str
    arguments: tuple[str, ...]

    def wanted(self, renamed: Mapping[str, str] = {}) -> str:
        """Return what the user must give, with the arguments named as the task and the front end call them."""
        return self.remedy.format(*(arg(renamed.get(argument, argument)) for argument in self.arguments))


OUTPUTS = {
    "labels": OutputColumn(
        "classes", "predicted labels. Give {}, or set {} to turn the scores into labels", ("y_pred", "threshold")
    ),
    "scores": OutputColumn("classes", "scores. Give {}", ("y_score",)),
    "probabilities": OutputColumn(
        "classes", "probabilities. Give {} as numbers between 0 and 1, or set {} to logit", ("y_score", "score_type")
    ),
    "values": OutputColumn("regression", "predicted numbers. Give {}", ("y_pred",)),
    "quantiles": OutputColumn("forecasts", "predicted quantiles. Give {}", ("quantiles",)),
    "risks": OutputColumn("survival", "the risk of the event by that horizon. Give {}", ("risk",)),
    "rankings": OutputColumn("survival", "scores or risks. Give {} or {}", ("score", "risk")),
}


@dataclass(frozen=True, eq=False)
class Output:
    """One model's predictions, as named columns such as "labels" or "values". The task says which there are."""

    columns: Mapping[str, Array]
    # It says the same of every row, which spares sorting, and leaves no noise of its own in a comparison.
    is_constant: bool = False
    score_type: str | None = None
    threshold: float | None = None
    # The score columns came without names, so their order is an assumption.
    order_assumed: bool = False
    # The scores of several classes are no probabilities, and the user did not say what they are.
    may_be_logits: bool = False
    # For each class, the position of its column among the scores as they were given. Empty for one column.
    column_order: tuple[int, ...] = ()
    # Where the rows are read in chunks, the columns are absent, and this gives a chunk's output.
    of_chunk: "Callable[[Any], Output] | None" = None
    # For a recipe that was trained several times, each run's output. `columns` then serve only for tables of rows.
    runs: "tuple[Output, ...]" = ()

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def on(self, chunk: Any) -> "Output":
        """Return this output of a chunked table for one chunk of its rows."""
        assert self.of_chunk is not None
        return self.of_chunk(chunk)

    def take(self, rows: Rows) -> "Output":
        if self.is_constant:
            return self.with_each(lambda column: repeated(column[0], len(rows)))
        return self.with_each(lambda column: column[rows])

    def differs_from(self, other: "Output") -> bool:
        """Return whether any column's values differ from those of the other output."""
        return not all(np.array_equal(column, other[name]) for name, column in self.columns.items())

    def detached(self) -> "Output":
        """Return a copy that later changes to the caller's arrays cannot reach."""
        return self.with_each(own_copy)

    @staticmethod
    def joined(parts: "Sequence[Output]") -> "Output":
        """Return one model's outputs for several sets of rows, end to end."""
        first = parts[0]
        names = {id(column): name for name, column in first.columns.items()}
        return first.with_each(lambda column: np.concatenate([part[names[id(column)]] for part in parts]))

    def with_each(self, change: Callable[[Array], Array]) -> "Output":
        """Return a copy in which `change` has been applied to every column."""
        # One array may go by two names, and is then changed and held once.
        distinct = {id(column): column for column in self.columns.values()}
        changed = {key: change(column) for key, column in distinct.items()}
        columns = {name: changed[id(column)] for name, column in self.columns.items()}
        return replace(self, columns=columns, runs=tuple(run.with_each(change) for run in self.runs))

    def with_column(self, name: str, change: Callable[[Array], Array]) -> "Output":
        """Return a copy in which `change` has been applied to one column, also in every run."""
        runs = tuple(run.with_column(name, change) for run in self.runs)
        return replace(self, columns={**self.columns, name: change(self[name])}, runs=runs)


def is_continuous(scores: Array) -> bool:
    """Return whether the scores have many values, or a few with many digits, as a tree's leaves do."""
    levels = np.unique(scores)
    return len(levels) > MOST_LEVELS or (len(levels) > 2 and not np.allclose(levels, levels.round(2)))


def repeated(value: ArrayLike, rows: int) -> Array:
    """Return a read-only array with the same value in every row, which takes the memory of one."""
    return np.broadcast_to(value, (rows, *np.shape(value)))


def own_copy(column: Array) -> Array:
    """Return the column, copied if it may be the caller's. Validation passes only floats through uncopied."""
    return column.copy(order="K") if column.dtype.kind == "f" else column
