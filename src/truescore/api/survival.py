"""`evaluate_survival`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any, Literal, TypeAlias

from truescore.api.evaluate import evaluate_inputs, given_settings
from truescore.api.evaluation import Evaluation
from truescore.api.tables import frame_arguments
from truescore.api.types import ByRecipe, Column, Rules, Shaped, SliceColumns, Table
from truescore.api.validation import Validated, located, validate_survival
from truescore.data.arrays import Rows
from truescore.data.labels import Label
from truescore.data.runs import Runs, runs_given_twice
from truescore.errors import InputError, arg, current_terms, quote, speaking_in
from truescore.formulas.choice import MetricNames
from truescore.formulas.metric import Metric
from truescore.io.column_spec import ColumnSpec
from truescore.io.run_columns import repeated_test_rows, repeating_columns, unnamed_run_columns
from truescore.io.saved_predictions import STUDY_COLUMN
from truescore.io.source import ReadOptions
from truescore.io.survival_file import SurvivalReader, names_among, saved_survival
from truescore.io.typed_table import FrameTable, TypedTable, column_names, with_nested_columns
from truescore.tasks.inputs import TaskOptions
from truescore.tasks.survival.arguments import ModelArguments

Horizon: TypeAlias = float | timedelta
Risks: TypeAlias = Mapping[Any, Column] | Shaped | str


def evaluate_survival(
    duration: Column,
    event: Column,
    score: ByRecipe | None = None,
    risk: Risks | Runs | Mapping[str, Risks | Runs | None] | None = None,
    cause: Label = 1,
    *,
    data: Table | None = None,
    censored: Label | None = None,
    horizons: Horizon | Iterable[Horizon] | None = None,
    sample_weight: Column | None = None,
    groups: Column | None = None,
    run: Column | Literal[False] | None = None,
    row_id: Column | None = None,
    by: SliceColumns | None = None,
    metrics: MetricNames = None,
    require: Rules = None,
    confidence: float | None = None,
    random_state: int | None = None,
) -> Evaluation:
    """Score predictions of the time to an event, where some rows are censored or have a competing event.

    Args:
        duration: How long each row was followed, until its event or its censoring. Timedeltas count in days.
        event: How follow-up ended: 0 or False for censored, and a code, a word or True for each kind of event.
        score: A risk score, where higher means an earlier event, or {model name: scores}. Here and in `risk`, `Runs`
            gives several training runs in place of one model.
        risk: {horizon: the probability of the event by then}, or {model name: {horizon: probabilities}}. With `data`,
            a prefix may stand for a model's columns: ``"risk_"`` reads risk_365 and risk_1825.
        cause: The event that the models predict. Any other event is a competing event.
        data: A frame, or the path of a file, a folder or a glob. The other arguments then name its columns.
        censored: The value of `event` that means censored, where that is not 0 and not evident.
        horizons: The times at which to judge a score. With `risk`, they pick some of its horizons, or name the
            columns of an array.
        metrics: Such as "c_index", "c_index_uno@365", "roc_auc@365", "brier_score@365", "brier_skill@365",
            "oe_ratio@365", "calibration_slope@365", "ici@365" or "net_benefit_20@365".

    The other arguments are those of `evaluate`.

    Example:
        >>> evaluate_survival([2, 5, 7, 9], [1, 1, 0, 1], score=[0.9, 0.3, 0.4, 0.1])["c_index"].value
        0.8
    """
    options = TaskOptions(horizons=horizons, cause=cause, censored=censored)
    rows = {"sample_weight": sample_weight, "groups": groups, "by": by}
    rows |= {"run": None if run is False else run, "row_id": row_id}
    inputs = SurvivalInputs(
        data, duration, event, ModelArguments.of(score, risk), rows, options, pools_seeds=run is False
    )
    return evaluate_inputs(inputs, metrics, require, None, given_settings(confidence, random_state))[0]


@dataclass(frozen=True)
class SurvivalInputs:
    """Where the survival predictions are, and what the caller said about them. Python and the command both fill it."""

    # A frame or a path, or None if the other fields hold the values themselves.
    data: Any
    duration: Any
    event: Any
    predictions: ModelArguments
    # `by`, and the arguments that weigh and relate the rows.
    rows: Mapping[str, Any]
    options: TaskOptions
    read_options: ReadOptions = field(default_factory=ReadOptions)
    # Whether the user said that rows which repeat under a column of seeds are mere samples.
    pools_seeds: bool = False

    def read(self, metrics: Sequence[str | Metric], check: Callable[[Validated], object]) -> Validated:
        """Read and validate all rows. Ranks and censoring weights need them in memory, so nothing is checked sooner."""
        if isinstance(self.data, str | os.PathLike):
            return self._from_file(os.fspath(self.data))
        if self.data is None:
            for name in self._names():
                raise InputError(f"{quote(name)} is a name, so give the table as {arg('data')}.", argument="data")
            return self._validated(self._columns(()) | dict(self.rows))
        frame = with_nested_columns(self.data, [*self._names(), *self._spec().column_names])
        if saved_survival(table := FrameTable(frame, self._spec().values)):
            return self._from_table(table)
        columns = self._columns([name for name in column_names(frame) if isinstance(name, str)])
        columns = frame_arguments(frame, **columns, **self.rows)
        validated = self._validated(columns)
        self._check_seeds(table, columns, None)
        return validated

    def _check_seeds(self, table: TypedTable, columns: Mapping[str, Any], kept: Rows | None) -> None:
        """Refuse test rows that repeat under a column of seeds that has no role."""
        if self.pools_seeds or columns.get(STUDY_COLUMN) is not None:
            return
        taken = set(map(table.get, self._names()))
        names = [name for name in unnamed_run_columns(table, self._spec()) if name not in taken]
        for name in repeating_columns(table, names, columns, kept):
            raise repeated_test_rows(name)

    def _names(self) -> list[str]:
        """Return the names and prefixes of the columns of outcomes and predictions."""
        outputs = {"score": self.predictions.scores, "risk": self.predictions.risks}
        return names_among({"duration": self.duration, "event": self.event} | outputs)

    def _spec(self) -> ColumnSpec:
        return ColumnSpec.from_arguments(self.rows)

    def _columns(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the arguments about outcomes and models, with each prefix replaced by its columns among `names`."""
        risks = self.predictions.risks_by_horizon(self.options.horizons, names)
        return {"duration": self.duration, "event": self.event, "score": self.predictions.scores, "risk": risks}

    def _from_file(self, path: str) -> Validated:
        named = tuple(self._names())
        options = replace(self.read_options, expected=named, named=named)
        return self._from_table(TypedTable(path, options, None, self._spec().values))

    def _from_table(self, table: TypedTable) -> Validated:
        loaded = SurvivalReader(table, self._columns(table.names), self._spec()).read()
        self._check_seeds(table, loaded.arguments, loaded.kept)
        with speaking_in(replace(current_terms(), place=partial(located, loaded.place, loaded.line))):
            return self._validated(loaded.arguments, loaded.notes).read_from(table, loaded)

    def _validated(self, columns: Mapping[str, Any], notes: Sequence[str] = ()) -> Validated:
        """Validate the columns' values. `notes` say how they were read."""
        if self.predictions.recipes and columns.get("run") is not None:
            raise runs_given_twice()
        return validate_survival(columns, self.predictions.models, self.options, notes).folded(self.predictions.recipes)
