"""The path from the arguments of `evaluate`, or the command's flags, to predictions in memory or in chunks."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from truescore.api.explore_argument import ExploreRequest
from truescore.api.stacked_runs import leaves_of
from truescore.api.tables import as_name_tuples, frame_arguments, named_columns_of, with_columns
from truescore.api.validation import OUTPUT_ARGUMENTS, Validated, located, validate, validate_in_chunks
from truescore.data.arrays import Rows, check_indexes, check_rows, is_pandas
from truescore.data.runs import has_runs, runs_as_models, runs_given_twice, threshold_of_runs
from truescore.errors import Input, InputError, NeedsAllRows, arg, current_terms, quote, speaking_in
from truescore.formulas.metric import Metric
from truescore.io.column_reader import TableColumns, TaskHints
from truescore.io.column_spec import ColumnSpec, with_lists_as_mappings
from truescore.io.prediction_table import expecting, read_prediction_table, relates_rows
from truescore.io.run_columns import (
    are_folds_redrawn,
    pooled_model_notes,
    repeated_test_rows,
    repeating_columns,
    unnamed_run_columns,
)
from truescore.io.saved_predictions import STUDY_COLUMN
from truescore.io.searchable import Searchable
from truescore.io.source import ReadOptions, Source
from truescore.io.table import FileTable
from truescore.io.typed_table import FrameTable, TypedTable, column_names, frame_subset, is_lazy, with_nested_columns
from truescore.tasks.inputs import TaskOptions
from truescore.tasks.reading import TRUTH_HOLDS

if TYPE_CHECKING:
    from truescore.scan.executor import Executor
    from truescore.scan.files import LargeFiles
    from truescore.scan.table import LargeTable


class Readable(Protocol):
    """The arguments of any function that evaluates predictions against a truth."""

    def read(self, metrics: Sequence[str | Metric], check: Callable[[Validated], object]) -> Validated: ...


@dataclass(frozen=True)
class Inputs:
    """Where the predictions are, and what the caller said about them."""

    # A frame or a path, or None if `columns` holds the values themselves.
    data: Any
    # The command's spec, or the arguments of `evaluate` that hold columns.
    columns: ColumnSpec | Mapping[str, Any]
    options: TaskOptions
    scheduler: Any = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    # Whether only the scores are wanted, as for a threshold. A layout's labels, folds and baseline are then left out.
    needs_scores: bool = False
    # Whether the user said that rows which repeat under a column of seeds are mere samples.
    pools_seeds: bool = False
    # Whether some of the models in `columns` stand for the runs of a recipe.
    has_runs: bool = False
    explore: ExploreRequest | None = None

    def read(self, metrics: Sequence[str | Metric], check: Callable[[Validated], object]) -> Validated:
        """Read and validate the predictions. `check` may refuse a large table by its sample, before it is summed."""
        if isinstance(self.columns, ColumnSpec):
            return self._read_models(metrics, check)
        given = with_lists_as_mappings(self.columns) if self.data is not None else self.columns
        outputs = {name: given[name] for name in OUTPUT_ARGUMENTS if name in given}
        if not any(map(has_runs, [*outputs.values(), given.get("baseline")])):
            return self._read_models(metrics, check)
        if given.get("run") is not None:
            raise runs_given_twice()
        outputs, recipes = runs_as_models(outputs)
        if recipes and self.needs_scores:
            raise threshold_of_runs()
        columns = {**self.columns, **outputs}
        columns |= {"baseline": recipes.readable(given["baseline"])} if "baseline" in given else {}
        return replace(self, columns=columns, has_runs=bool(recipes))._read_models(metrics, check).folded(recipes)

    def _read_models(self, metrics: Sequence[str | Metric], check: Callable[[Validated], object]) -> Validated:
        if self.data is None:
            return self._from_values()
        if isinstance(self.data, str | os.PathLike):
            return self._from_files(os.fspath(self.data), metrics, check)
        return self._from_frame(metrics, check)

    @property
    def _arguments(self) -> Mapping[str, Any]:
        assert isinstance(self.columns, Mapping)
        return self.columns

    @property
    def _hints(self) -> TaskHints:
        has_labels = self.options.labels is not None
        refuses_seeds = not (self.pools_seeds or self.needs_scores)
        options = self.options
        return TaskHints(options.task, options.pos_label, TRUTH_HOLDS, has_labels, self.needs_scores, refuses_seeds)

    def _from_values(self) -> Validated:
        truth = self._arguments["y_true"]
        if truth is None:
            raise InputError(f"Give the truth as {arg('y_true')}, or a table as {arg('data')}.", argument="y_true")
        if isinstance(truth, str) or self.scheduler is not None:
            cause = f"{arg('y_true')} is a name" if self.scheduler is None else f"{arg('scheduler')} is set"
            raise InputError(f"{cause}, so give the table as {arg('data')}.", argument="data")
        read = validate(self._arguments, self.options)
        return self._exploring(read, lambda explore: explore.beside(leaves_of(self._arguments), read.rows))

    def _exploring(self, read: Validated, gather: Callable[[ExploreRequest], Searchable]) -> Validated:
        """Add the columns to search for weak spots, if a search was asked for."""
        if self.explore is None:
            return read
        from truescore.analysis.weak_spots.exploring import check_explorable

        check_explorable(read.predictions)
        return replace(read, searchable=replace(gather(self.explore), are_named=self.explore.are_named))

    def _exploring_chunks(
        self, read: Validated, table: FileTable, spec: ColumnSpec, with_roles: Sequence[str], files: "LargeFiles | None"
    ) -> Validated:
        """Add the columns to search for a sample of a large table's rows. `table` has the columns' names."""
        data = read.predictions
        return self._exploring(
            read, lambda explore: explore.of_chunks(data, explore.names_in_table(table, spec, with_roles, data), files)
        )

    def _explored_values(self) -> NeedsAllRows | None:
        """Return the refusal, for a table that is read in chunks, of columns to search that are not its own."""
        if not (self.explore and self.explore.values):
            return None
        remedy = "Add the columns to the table and name them"
        return NeedsAllRows.of(f"Giving values as {arg('explore')}", remedy, argument="explore")

    def _from_files(
        self, path: str, metrics: Sequence[str | Metric], check: Callable[[Validated], object]
    ) -> Validated:
        from truescore.scan.files import large_files

        spec = self.columns if isinstance(self.columns, ColumnSpec) else ColumnSpec.from_arguments(self.columns)
        options = expecting(spec, self.read_options)

        def read(source: Source | None) -> TableColumns:
            return self._load(TypedTable(path, options, source, spec.values), spec)

        executor = self._executor()
        if large := large_files(path, options, executor):
            from truescore.scan.schema_sample import first_rows, sample_files, why_all_rows

            start = TypedTable(path, options, first_rows(large, []), spec.values)
            obstacle = why_all_rows(spec, self.options.task, metrics, relates_rows(start, spec, self._hints))
            obstacle = obstacle or self._runs_need_all_rows(start, spec, large, executor) or self._explored_values()
            # A misspelt name is refused before any pass.
            list(map(start.find, self.explore.names if self.explore and not obstacle else ()))
            with _unless_in_memory(large, executor, obstacle) as is_chunked:
                if is_chunked and (sampled := sample_files(large, executor, read)):
                    sample, loaded = sampled
                    sample = replace(sample, named=loaded.named, kept=loaded.kept)
                    notes = [*loaded.notes, *self._unchecked(start, spec)]
                    validated = validate_in_chunks(loaded.arguments, self.options, notes, sample, check)
                    validated = replace(validated, line=large.line, place=loaded.place)
                    return self._exploring_chunks(validated, loaded.tables[0], spec, loaded.with_roles, large)
        whole, loaded = self._from_table(TypedTable(path, options, None, spec.values), spec)
        return self._exploring(whole, lambda explore: explore.of_files(loaded, spec, whole.predictions))

    def _from_frame(self, metrics: Sequence[str | Metric], check: Callable[[Validated], object]) -> Validated:
        frame = self.data
        spec = ColumnSpec.from_arguments(self._arguments)
        if self.scheduler is not None and not is_lazy(frame):
            raise InputError(f"{arg('scheduler')} needs a path or a Dask DataFrame as {arg('data')}.", argument="data")
        frame = with_nested_columns(frame, [*spec.column_names, *(self.explore.names if self.explore else ())])
        searched = self.explore.names_in_frame(frame) if self.explore else []
        table = FrameTable(frame, spec.values)
        # A baseline's name is a model's, if there is such a model, and otherwise a column's.
        is_model = isinstance(spec.baseline, str) and any(output.model == spec.baseline for output in spec.outputs)
        by_name = {"baseline": spec.baseline} if is_model else {}
        arguments = {name: value for name, value in self._arguments.items() if name not in by_name}
        names = named_columns_of(frame, arguments) if spec.truth and spec.outputs else []
        layout = relates_rows(table, spec, self._hints) if names else "A frame whose columns are not named"
        if is_lazy(frame):
            from truescore.scan.frames import large_frame
            from truescore.scan.schema_sample import sample_frame, why_all_rows

            executor = self._executor()
            if large := large_frame(frame, list(dict.fromkeys([*(names or table.names[:1]), *searched])), executor):
                obstacle = why_all_rows(spec, self.options.task, metrics, layout)
                obstacle = obstacle or self._runs_need_all_rows(table, spec, large, executor) or self._explored_values()
                with _unless_in_memory(large, executor, obstacle) as is_chunked:
                    if is_chunked:
                        sample = sample_frame(large, executor, names, as_name_tuples(arguments))
                        columns = with_columns(arguments, sample.batch.columns.get) | by_name
                        read = validate_in_chunks(columns, self.options, self._unchecked(table, spec), sample, check)
                        return self._exploring_chunks(read, table, spec, (), None)
            if self.explore:
                # A query that is run a second time may give its rows in another order.
                needed = column_names(frame) if layout or not names else [*names, *self._seed_columns(table, spec)]
                frame = frame_subset(frame, list(dict.fromkeys([*needed, *searched])))
                table = FrameTable(frame, spec.values)
        loaded = None
        if layout is None:
            columns = frame_arguments(frame, **arguments) | by_name
            read = validate(columns, self.options).noting(self._pooled_seeds(table, spec, columns, None))
        else:
            if is_pandas(frame):
                given = {Input(column=name): value for name, value in spec.values.items()}
                check_indexes({Input("data"): frame} | given)
            read, loaded = self._from_table(table, spec)
        if self.explore and layout is None:
            # The arguments that hold values are paired with the frame's columns even if no argument names one.
            check_indexes({Input("data"): frame} | leaves_of(columns))
            check_rows({Input("data"): len(frame), Input("y_true"): read.rows})
        return self._exploring(read, lambda explore: explore.of_frame(frame, table, spec, read.predictions, loaded))

    def _from_table(self, table: TypedTable, spec: ColumnSpec) -> tuple[Validated, TableColumns]:
        loaded = self._load(table, spec)
        with speaking_in(replace(current_terms(), place=partial(located, loaded.place, loaded.line))):
            read = validate(loaded.arguments, self.options, loaded.notes).read_from(table, loaded)
        return read.noting(self._pooled_seeds(table, spec, loaded.arguments, loaded.kept)), loaded

    def _seed_columns(self, table: TypedTable, spec: ColumnSpec) -> list[str]:
        return [] if self.pools_seeds else unnamed_run_columns(table, spec)

    def _pooled_seeds(
        self, table: TypedTable, spec: ColumnSpec, columns: Mapping[str, Any], kept: Rows | None
    ) -> list[str]:
        """Refuse test rows that repeat under an unnamed column of seeds, or note them where `run` is no remedy."""
        if "y_true" not in columns or columns.get(STUDY_COLUMN) is not None:
            return []
        name = next(repeating_columns(table, self._seed_columns(table, spec), columns, kept), None)
        if name is not None and are_folds_redrawn(columns):
            return [
                f"The folds differ between the values of column {quote(name)}, so those values were taken for repeats "
                "of a cross-validation, and not for training runs."
            ]
        if name is not None and self._hints.refuses_seeds:
            raise repeated_test_rows(name)
        note = (
            f"The same test rows occur under several values of column {quote(name)}, and were pooled. A threshold "
            "belongs to one fitted model, so if those values are training runs, keep only the rows of one run."
        )
        return pooled_model_notes(table, spec, columns, kept) + ([] if name is None else [note])

    def _runs_need_all_rows(
        self, table: TypedTable, spec: ColumnSpec, large: "LargeTable", executor: "Executor"
    ) -> NeedsAllRows | None:
        """Return why runs keep a large table from being read in chunks. One that fits is loaded to check its seeds."""
        if self.has_runs:
            return NeedsAllRows.of("A model with several runs", "Give one run")
        if self._seed_columns(table, spec) and large.fits_in_memory and not executor.has_scheduler:
            return NeedsAllRows.of("A column of seeds")
        return None

    def _unchecked(self, table: TypedTable, spec: ColumnSpec) -> list[str]:
        """Return a note on any column of seeds in a table that is read in chunks, where repeats cannot be seen."""
        return [
            f"Column {quote(name)} was ignored, and all rows were pooled. If that column marks several training runs "
            "on the same test rows, the intervals are too narrow. Runs are compared only in tables that fit in memory."
            for name in self._seed_columns(table, spec)[:1]
        ]

    def _executor(self) -> "Executor":
        from truescore.scan.executor import Executor

        return Executor(self.scheduler, current_terms().arguments)

    def _load(self, table: TypedTable, spec: ColumnSpec) -> TableColumns:
        """Read the table's columns, and leave out any that a threshold has no use for."""
        loaded = read_prediction_table(table, spec, self._hints)
        if not self.needs_scores:
            return loaded
        if not loaded.arguments.get("y_score"):
            raise InputError(f"A threshold needs scores. Name their column with {arg('y_score')}.", argument="y_score")
        arguments, named = (
            {name: value for name, value in by_argument.items() if name not in ("y_pred", "fold", "baseline")}
            for by_argument in (loaded.arguments, loaded.named)
        )
        return replace(loaded, arguments=arguments, named=named)


@contextmanager
def _unless_in_memory(table: "LargeTable", executor: "Executor", obstacle: NeedsAllRows | None) -> Iterator[bool]:
    """Say whether to read a large table in chunks, or refuse what needs all rows of one that cannot be in memory.

    A few needs show only in the values, such as a thousand classes. They end the block, and the caller goes on in
    memory. A table on a scheduler is never brought to one machine unasked.
    """
    can_be_in_memory = table.fits_in_memory and not executor.has_scheduler
    if obstacle and not can_be_in_memory:
        raise obstacle
    try:
        yield obstacle is None
    except NeedsAllRows:
        if not can_be_in_memory:
            raise
