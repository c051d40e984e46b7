"""The arguments that turn a cross-validation or a search into a back-test."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from truescore.api.named_columns import columns_named
from truescore.data.arrays import Floats, check_indexes, check_rows, identifiers, missing, numbers, take, vector
from truescore.errors import Input, InputError, arg, check_whole
from truescore.fitting.schemes import Scheme
from truescore.selection.backtest.panel import Panel
from truescore.selection.backtest.windows import Backtest, usual_windows
from truescore.selection.dataset import Dataset
from truescore.tasks.forecasts.backtest import BacktestForecasts, usual_slices
from truescore.tasks.forecasts.records import Placing
from truescore.tasks.inputs import TaskOptions

HORIZON = "horizon"


@dataclass(frozen=True)
class BacktestArguments:
    """The public arguments of a back-test, as they were given. `series` and `baseline` may name columns of X."""

    horizon: Any
    series: Any = None
    windows: Any = None
    season: Any = None
    baseline: Any = None

    @staticmethod
    def if_any(horizon: Any, series: Any, windows: Any, season: Any, baseline: Any) -> "BacktestArguments | None":
        """Return the checked arguments, or None if none is given."""
        arguments = BacktestArguments(horizon, series, windows, season, baseline)
        given = [name for name, value in vars(arguments).items() if value is not None]
        if not given:
            return None
        if horizon is None:
            raise InputError(
                f"{arg(given[0])} is for a back-test, which also needs {arg('horizon')}: how many time steps ahead to "
                f"forecast. Set {arg('horizon')}, or leave {arg(given[0])} out.",
                argument="horizon",
            )
        for name in (name for name in given if name not in ("series", "baseline")):
            check_whole(name, getattr(arguments, name), 1)
        return arguments

    def check_beside(self, cv: Any, groups: Any, time: Any, models: Iterable[Any]) -> None:
        """Refuse the other arguments that a back-test cannot follow, and ask for the time if it is missing."""
        if time is None:
            raise InputError(
                f"A back-test needs each row's time. Name the column of dates or step numbers as {arg('time')}.",
                argument="time",
            )
        if cv is not None and not (isinstance(cv, Scheme) and cv == Scheme()):
            raise InputError(
                f"A back-test makes its own splits, so it takes neither {arg('cv')} nor its options, such as "
                f"{arg('folds')} and {arg('gap')}. Leave them out, and set the number of cut-offs with "
                f"{arg('windows')}.",
                argument="cv",
            )
        if groups is not None:
            raise InputError(
                f"A back-test trains on the past of every series that it tests, so it cannot keep {arg('groups')} "
                f"apart. Leave {arg('groups')} out, and name the column that tells the series apart as "
                f"{arg('series')}.",
                argument="groups",
            )
        if any(hasattr(model, "__sklearn_tags__") and is_classifier(model) for model in models):
            raise _not_numbers("a model is a classifier", "models")

    def task_options(self, stated: TaskOptions) -> TaskOptions:
        """Return the options under which the target is read as numbers, even if those are few and whole."""
        if stated.task not in (None, "regression", "forecast"):
            raise _not_numbers(f"{arg('task')} is {stated.task}", "task")
        return replace(stated, task="regression")

    def added_to(self, dataset: Dataset, table: Any) -> Dataset:
        """Return the dataset as a back-test, with its series checked. `table` is X with all its columns."""
        assert dataset.facts.time is not None
        if dataset.truth.ndim > 1:
            raise InputError(f"A back-test forecasts one target. Give one column as {arg('y')}.", argument="y")
        series, baseline = (self._column(table, name, len(dataset.truth)) for name in ("series", "baseline"))
        panel = Panel(None if series is None else identifiers(series, Input("series")), dataset.facts.time)
        panel.check_even()
        horizon = int(self.horizon)
        season = self.season and int(self.season)
        backtest = Backtest(
            panel,
            np.asarray(dataset.truth, float),
            horizon,
            int(self.windows or usual_windows(len(panel.time.values), horizon, season)),
            season,
            None if baseline is None else _numbers_with_gaps(baseline),
            _name_of(baseline),
            _name_of(series),
        )
        backtest.check()
        placing = Placing(panel.series, identifiers(backtest.horizons, Input(HORIZON)), panel.time)
        task = BacktestForecasts((), placing, backtest.cutoff_times, bool(backtest.rows.scales[backtest.tested].any()))
        return replace(dataset, task=task, backtest=backtest)

    def _column(self, table: Any, argument: str, rows: int) -> Any:
        """Return the values of `series` or `baseline`, or None. A column that is named stays among the features."""
        column = getattr(self, argument)
        if isinstance(column, str):
            return columns_named(table, [column])[column]
        if column is not None:
            check_indexes({Input("X"): table, Input(argument): column})
            check_rows({Input("X"): rows, Input(argument): len(vector(column, Input(argument)))})
        return column


def slices_of_backtest(table: Any, by: Any, backtest: Backtest, is_sliced: bool) -> Any:
    """Return the columns to slice a back-test by, where the name "horizon" means each forecast's horizon.

    With no `by`, the slices are the horizons if the result `is_sliced` at all.
    """
    if by is None:
        return usual_slices(backtest.horizons) if is_sliced else None
    names = [by] if isinstance(by, str) else by
    rows = len(backtest.truth)
    if isinstance(names, list | tuple) and len(names) != rows and all(isinstance(name, str) for name in names):
        by = {name: name if name == HORIZON else columns_named(table, [name])[name] for name in names}
    if not isinstance(by, Mapping):
        return by
    return {
        title: backtest.horizons if isinstance(column, str) and column == HORIZON else column
        for title, column in by.items()
    }


def _not_numbers(cause: str, argument: str) -> InputError:
    """Return the error for a back-test of anything but one column of numbers."""
    return InputError(
        f"A back-test forecasts one column of numbers, but {cause}. To test other models on later rows, keep "
        f"{arg('time')} and leave out {arg('horizon')} and its options.",
        argument=argument,
    )


def _name_of(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _numbers_with_gaps(column: Any) -> Floats:
    """Read the baseline as numbers, with NaN where it is missing, as it may be in rows that are never tested."""
    name = Input("baseline")
    values = vector(column, name)
    known = np.flatnonzero(~missing(values))
    result = np.full(len(values), np.nan)
    result[known] = numbers(take(values, known), name)
    return result
