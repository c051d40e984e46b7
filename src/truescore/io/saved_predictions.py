"""The columns of saved predictions, which every reader of a table must recognise in the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from truescore.errors import InputError, listing, quote

SAVED_LAYOUT = "truescore"
STUDY_COLUMN = "saved_study"
BASELINE_PREFIX = "baseline_"
LABEL_PREFIX = "y_true_"
# Only the predictions of a back-test have these two columns.
BASELINE_COLUMN = "baseline"
SCALE_COLUMN = "mase_scale"
# Each of these columns is named after the argument of `evaluate` that it fills.
_ARGUMENTS = ("row_id", "fold", "sample_weight", "groups", "time", "pos_label", "task", STUDY_COLUMN)
# Every file that a release saved without its study names one of these as its task.
_TASKS = ("binary", "multiclass", "multilabel", "regression")


@dataclass(frozen=True)
class SavedColumns:
    """The columns that saved predictions have beside the truth and the outputs."""

    # The columns that describe the rows and the study, by argument.
    roles: dict[str, str]
    # The columns of what a model that learns nothing predicts, by statistic.
    baseline: dict[str, str]
    has_matrix: bool
    # The column of a back-test's baseline, which takes the place of those.
    baseline_forecasts: str | None = None
    # The truth is in the columns duration and event.
    is_survival: bool = False

    def are_of_a_study(self, column: Callable[[str], pl.Series]) -> bool:
        """Say whether the rows are a study's, or the user has only named the columns alike."""
        if STUDY_COLUMN in self.roles or ("task" in self.roles and column(self.roles["task"]).first() in _TASKS):
            return True
        return bool(column(self.roles["row_id"]).is_duplicated().any())


def saved_columns(names: Sequence[str], get: Callable[[str], str | None]) -> SavedColumns | None:
    """Return the columns of saved predictions, or None for any other table. `get` finds a column by its name."""
    has_matrix = bool(not get("y_true") and get("task") and any(name.startswith(LABEL_PREFIX) for name in names))
    is_survival = bool(not get("y_true") and not has_matrix and get("duration") and get("event"))
    lacking = [name for name in ("fold", "row_id", *([] if has_matrix or is_survival else ["y_true"])) if not get(name)]
    if lacking and get(STUDY_COLUMN):
        raise InputError(
            f"The column {quote(STUDY_COLUMN)} marks this table as saved predictions, but the table has no "
            f"{listing(lacking)}. Keep the columns under the names that they were saved with.",
            column=lacking[0],
        )
    if lacking:
        return None
    roles = {argument: column for argument in _ARGUMENTS if (column := get(argument))}
    if get(SCALE_COLUMN) and (forecasts := get(BASELINE_COLUMN)):
        roles |= {name: column for name in ("series", "horizon", SCALE_COLUMN) if (column := get(name))}
        return SavedColumns(roles, {}, has_matrix, forecasts)
    baseline = {name.removeprefix(BASELINE_PREFIX): name for name in names if name.startswith(BASELINE_PREFIX)}
    return SavedColumns(roles, baseline, has_matrix, is_survival=is_survival)
