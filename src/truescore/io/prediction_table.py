"""The one reader of predictions: it tells a table's layout, and returns its columns as the arguments of `evaluate`."""

from dataclasses import replace

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, arg
from truescore.io.column_reader import TableColumns, TaskHints, matrix_columns
from truescore.io.column_spec import ColumnSpec, OutputSpec
from truescore.io.forecast_file import ForecastReader, forecast_tool
from truescore.io.hub_rows import hub_columns
from truescore.io.join import align, look_up
from truescore.io.layouts import KNOWN_NAMES, recognise
from truescore.io.matrix_file import MatrixReader
from truescore.io.prediction_file import PlainReader
from truescore.io.run_columns import with_runs_as_models
from truescore.io.saved_predictions import STUDY_COLUMN, saved_columns
from truescore.io.source import ReadOptions
from truescore.io.survival_file import read_saved_survival, saved_survival
from truescore.io.table import FileTable


def expecting(spec: ColumnSpec, options: ReadOptions) -> ReadOptions:
    """Add to the options the names that the file's header may hold."""
    return replace(options, expected=(*spec.header_names, *KNOWN_NAMES), named=tuple(spec.header_names))


def read_prediction_table(table: FileTable, spec: ColumnSpec, hints: TaskHints) -> TableColumns:
    if (spec.truth_file is None) != (not spec.on):
        raise InputError(
            f"{arg('truth_file')} and {arg('on')} go together. Give the file with the truth as {arg('truth_file')}, "
            f"and the id column that both files share as {arg('on')}.",
            argument="truth_file",
        )
    # Without a study's record, a table in which the user names the truth only has its columns named alike.
    if saved_survival(table) and (spec.truth is None or table.get(STUDY_COLUMN)):
        return read_saved_survival(table, spec)
    solution = table
    if spec.truth_file:
        solution = FileTable(spec.truth_file, replace(table.options, sheet=None))
        (look_up if hub_columns(table) else align)(table, solution, spec.on)
    spec, recipes = with_runs_as_models(table, solution, spec)
    loaded = _read_layout(table, solution, spec, hints)
    return replace(loaded, arguments=loaded.arguments | {"recipes": recipes}) if recipes else loaded


def _read_layout(table: FileTable, solution: FileTable, spec: ColumnSpec, hints: TaskHints) -> TableColumns:
    if spec.truth is None and spec.truth_prefix is None and solution.vector_columns("y_true"):
        usual = (OutputSpec("pred", LONE_MODEL, "y_pred"), OutputSpec("score", LONE_MODEL, "y_score"))
        present = [output for output in usual if matrix_columns(table, output.column)]
        spec = replace(spec, truth="y_true", outputs=spec.outputs or present)
    if _has_matrix_truth(solution, spec):
        return MatrixReader(table, solution, spec, hints).read()
    if _holds_forecasts(table, spec, hints):
        return ForecastReader(table, solution, spec, hints).read()
    return PlainReader(table, solution, spec, hints).read()


def relates_rows(table: FileTable, spec: ColumnSpec, hints: TaskHints) -> str | None:
    """Name the layout, if its columns mean more than their values row by row. It then needs all rows at once."""
    if spec.truth_file:
        return arg("truth_file")
    if spec.has_run_prefixes:
        return arg("runs")
    if _holds_forecasts(table, spec, hints):
        return "A table of forecasts"
    if (saved := saved_columns(table.names, table.get)) and (not saved.is_survival or saved_survival(table)):
        return "A table of saved predictions"
    layout = recognise(table, table.get(spec.truth) if isinstance(spec.truth, str) else None)
    has_confidence = any(model.confidence for model in layout.models.values())
    if layout.training[0] or layout.roles.get("row_id") or has_confidence or (layout.fold and not spec.models):
        return f"The format of {layout.tool or 'this file'}"
    return None


def _has_matrix_truth(solution: FileTable, spec: ColumnSpec) -> bool:
    if spec.truth is not None:
        return spec.truth_prefix is not None or bool(matrix_columns(solution, spec.truth))
    saved = saved_columns(solution.names, solution.get)
    return spec.truth_prefix is not None or (saved is not None and saved.has_matrix)


def _holds_forecasts(table: FileTable, spec: ColumnSpec, hints: TaskHints) -> bool:
    """Say whether the user named quantiles, or asks for numbers from a table in a forecasting tool's layout."""
    is_of_numbers = hints.task in (None, "regression", "forecast") and all(
        output.role == "pred" for output in spec.models
    )
    if spec.quantiles or not is_of_numbers or not forecast_tool(table):
        return bool(spec.quantiles)
    # A back-test may hold a further column of classes, which the user can name as the truth.
    truth = table.get(spec.truth) if isinstance(spec.truth, str) and hints.task is None else None
    return truth in (None, table.get("y")) or (table.holds_numbers(str(truth)) and table.raw(str(truth)).n_unique() > 2)
