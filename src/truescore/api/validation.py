"""From columns, by the argument that each fills, to validated predictions and slices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from truescore.api.saved_study import SavedStudy
from truescore.api.stacked_runs import Unstacked, spread, unstack
from truescore.data.arrays import Categorical, check_indexes
from truescore.data.clusters import MIN_CLUSTERS
from truescore.data.levels import level_of
from truescore.data.matrices import is_matrix
from truescore.data.predictions import Predictions
from truescore.data.rows import RowInputs, read_rows
from truescore.data.runs import Recipes, runs_given_twice
from truescore.data.slicing import slice_columns, slice_inputs
from truescore.errors import Input, InputError, NeedsAllRows, Terms, arg, current_terms, speaking_in
from truescore.io.column_reader import OPTION_ROLES, TableColumns
from truescore.io.saved_predictions import BASELINE_COLUMN, STUDY_COLUMN
from truescore.io.searchable import Searchable
from truescore.io.typed_table import TypedTable
from truescore.tasks.inputs import PredictionInputs, TaskOptions, outputs_by_model
from truescore.tasks.reading import read_predictions, with_prices

if TYPE_CHECKING:
    from truescore.scan.schema_sample import SchemaSample

OUTPUT_ARGUMENTS = ("y_pred", "y_score", "quantiles")


@dataclass(frozen=True)
class Validated:
    """Predictions that are ready to be scored, with all else that their input held."""

    predictions: Predictions
    slices: dict[str, Categorical]
    # How many rows were given, before those of zero weight were left out.
    rows: int
    # The baseline_ columns of saved predictions, and what they record of their study.
    constants: Mapping[str, Any] | None = None
    study: SavedStudy | None = None
    # For a table: the line of the row at a position, and what those numbers count.
    line: Callable[[int], int] | None = None
    place: str = "position"
    # The columns to search for weak spots, if a search was asked for.
    searchable: Searchable | None = None

    def folded(self, recipes: Recipes) -> "Validated":
        """Return the same input, with the models that stand for runs folded into their recipes."""
        return replace(self, predictions=recipes.folded(self.predictions))

    def noting(self, notes: Sequence[str]) -> "Validated":
        """Return the same input in memory, with further notes."""
        data = self.predictions
        return replace(self, predictions=replace(data, notes=(*data.notes, *notes))) if notes else self

    def read_from(self, table: TypedTable, loaded: TableColumns) -> "Validated":
        """Return the same input, knowing where its rows stand in the table in memory that it was `loaded` from."""
        data = replace(self.predictions, in_table=table.given_rows(loaded.kept)[1])
        return replace(self, predictions=data, line=loaded.line, place=loaded.place)

    def terms(self) -> Terms:
        """Return the current terms of messages, with rows located as this table counts them."""
        if (line := self.line) is None:
            return current_terms()
        return replace(current_terms(), place=partial(located, self.place, line))


def located(place: str, line: Callable[[int], int], row: int) -> str:
    """Return the words that locate a table's row, such as "on line 5"."""
    return f"{'at' if place == 'position' else 'on'} {place} {line(row)}"


def validate(columns: Mapping[str, Any], options: TaskOptions, notes: Sequence[str] = ()) -> Validated:
    """Check the columns, and settle the task. `notes` say how they were read, and come first among the result's."""
    if "duration" in columns:
        _check_no_options(options)
        return validate_survival(columns, list(columns["score"]), options, notes)
    if columns.get("run") is not None:
        return _validate_stacked_runs(columns, options, notes)
    y_true, truth = columns["y_true"], Input("y_true")
    outputs = _record(PredictionInputs, columns)
    row_inputs = _record(RowInputs, columns)
    options = replace(options, **{role: columns[role] for role in OPTION_ROLES if role in columns})
    check_indexes({truth: y_true} | slice_inputs(outputs.by))
    constants = None
    if isinstance(outputs.baseline, Mapping) and not any(map(level_of, outputs.baseline)):
        constants = outputs.baseline
        outputs = replace(outputs, baseline=None)
    predictions = read_predictions(y_true, outputs, options, row_inputs).detached()
    baseline_model = outputs.baseline if isinstance(outputs.baseline, str) else None
    predictions = replace(predictions, notes=(*notes, *predictions.notes), baseline_model=baseline_model)
    rows = np.shape(y_true)[0] if hasattr(y_true, "toarray") else len(y_true)
    # A row with a count may be enough to judge by itself, and a value that a sample holds twice may be common.
    rows_to_judge = 1 if row_inputs.counts is not None else 2 if options.is_sample else MIN_CLUSTERS
    by = outputs.by
    if predictions.backtest and by is None:
        from truescore.tasks.forecasts.backtest import usual_slices

        by = usual_slices(outputs.horizon)
    slices = slice_columns(by, truth, rows, rows_to_judge)
    study = _saved_study(columns)
    if study and predictions.backtest and getattr(outputs.baseline, "name", None) == BASELINE_COLUMN:
        predictions = replace(predictions, backtest=replace(predictions.backtest, baseline_name=study.baseline_name))
    if study and options.costs is None:
        predictions = with_prices(predictions, study.costs)
    return Validated(predictions, slices, rows, constants, study).folded(columns.get("recipes") or Recipes())


def _validate_stacked_runs(columns: Mapping[str, Any], options: TaskOptions, notes: Sequence[str]) -> Validated:
    """Validate a table that holds the test rows once for each run."""
    if columns.get("recipes"):
        raise runs_given_twice()
    models, *outputs = outputs_by_model(_record(PredictionInputs, columns), is_matrix(columns["y_true"]))
    wide = unstack(columns, "y_true", models, dict(zip(OUTPUT_ARGUMENTS, outputs, strict=True)))
    return _validate_unstacked(
        columns,
        wide,
        lambda: validate(wide.columns, options, [*notes, wide.note]),
        lambda: validate({**columns, "run": None}, options),
    )


def _validate_unstacked(
    columns: Mapping[str, Any], wide: Unstacked, as_runs: Callable[[], Validated], as_one: Callable[[], object]
) -> Validated:
    """Return what `as_runs` validates, with positions in the long table. `as_one` validates that table as it is."""
    terms = current_terms()
    try:
        with speaking_in(replace(terms, place=lambda row: terms.place(int(wide.first[row])))):
            read = as_runs().folded(wide.recipes)
    except InputError as error:
        if error.row is not None:
            # The faulty value may be in a later run, and only the long table can say in which of its rows.
            as_one()
        raise
    data = replace(read.predictions, positions=wide.first[read.predictions.places])
    slices = {name: spread(column, wide) for name, column in read.slices.items()}
    constants = columns["baseline"] if read.constants is not None else None
    return replace(read, predictions=data, slices=slices, rows=wide.rows, constants=constants)


def validate_survival(
    columns: Mapping[str, Any], models: Sequence[str], options: TaskOptions, notes: Sequence[str] = ()
) -> Validated:
    """Check the durations, the events, and the scores and risks of these models. `notes` say how they were read."""
    from truescore.tasks.survival.reading import SurvivalModel, read_survival

    if columns.get("run") is not None:
        wide = unstack(columns, "duration", models, {name: columns[name] for name in ("score", "risk")})
        outputs = {name: wide.columns[name] or {} for name in ("score", "risk")}
        return _validate_unstacked(
            columns,
            wide,
            lambda: validate_survival(wide.columns | outputs, wide.models, options, [*notes, wide.note]),
            lambda: validate_survival({**columns, "run": None}, models, options),
        )
    duration = columns["duration"]
    check_indexes({Input("duration"): duration} | slice_inputs(columns["by"]))
    study = _saved_study(columns)
    if study and options.horizons is None and not columns["risk"]:
        options = replace(options, horizons=study.horizons)
    by_model = {model: SurvivalModel(columns["score"].get(model), columns["risk"].get(model)) for model in models}
    data = read_survival(duration, columns["event"], by_model, options, _record(RowInputs, columns))
    data = replace(data, notes=(*notes, *data.notes))
    slices = slice_columns(columns["by"], Input("duration"), len(duration))
    # The saved baseline holds risks at the study's horizons. A score, which suits any horizon, needs none.
    constants = columns.get("baseline") if columns["risk"] else None
    return Validated(data, slices, len(duration), constants, study)


def _check_no_options(options: TaskOptions) -> None:
    """Refuse the options of `evaluate` that saved predictions of survival would ignore."""
    for name in ("task", "pos_label", "labels", "threshold", "score_type", "log_target", "costs"):
        if (value := getattr(options, name)) is not None and not (name == "task" and value == "survival"):
            raise InputError(
                f"{arg(name)} does not apply to saved predictions of survival. Leave it out.", argument=name
            )


def _saved_study(columns: Mapping[str, Any]) -> SavedStudy | None:
    return None if columns.get(STUDY_COLUMN) is None else SavedStudy.read(columns[STUDY_COLUMN])


def validate_in_chunks(
    columns: Mapping[str, Any],
    options: TaskOptions,
    notes: Sequence[str],
    sample: "SchemaSample",
    check: Callable[[Validated], object],
) -> Validated:
    """Validate the columns of a large table's sample, and return predictions that stand for all of its rows."""
    from truescore.scan.schema_inference import chunked

    row_inputs = _record(RowInputs, columns)
    if row_inputs.fold is not None or row_inputs.row_id is not None:
        raise NeedsAllRows.of_option("row_id" if row_inputs.fold is None else "fold")
    with sample.speaking():
        # Rows of zero weight stay in, so that each row of the sample shows how its values are read.
        unweighted = {name: column for name, column in columns.items() if name not in vars(row_inputs)}
        validated = validate(unweighted, replace(options, is_sample=True), notes)
        facts = read_rows(row_inputs, Input("y_true"), validated.rows)
    if validated.constants is not None:
        raise NeedsAllRows.of("The baseline of saved predictions", argument="baseline")
    check(validated)
    predictions, slices = chunked(sample, validated.predictions, facts, validated.slices, options)
    return Validated(predictions, slices, sample.table.rows)


def _record(record_type: Any, columns: Mapping[str, Any]) -> Any:
    """Fill a dataclass with the columns that are named after its fields."""
    return record_type(**{field.name: columns.get(field.name) for field in fields(record_type)})
