"""Predictions whose truth has several columns, as in a multilabel task. Each model has a column for each of them."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, arg, if_flag, listing, plural, quote
from truescore.io.column_reader import LayoutReader, TableColumns, matrix_columns
from truescore.io.column_spec import OutputSpec, Reference
from truescore.io.saved_predictions import LABEL_PREFIX, SAVED_LAYOUT, saved_columns
from truescore.io.table import FileTable


class MatrixReader(LayoutReader):
    """Reads matrices that are named by a prefix, by a list of their columns, or as one column of lists."""

    def read(self) -> TableColumns:
        spec = self.spec
        table = self.table
        if spec.quantiles or (spec.truth and spec.truth_prefix is not None):
            raise InputError(f"With {arg('truth_prefix')}, leave out {arg('y_true')} and {arg('quantiles')}.")
        if saved := saved_columns(table.names, table.get):
            table.take_verbatim()
            self.roles = saved.roles | self.roles
        prefix = LABEL_PREFIX if spec.truth_prefix is None else spec.truth_prefix
        truth = matrix_columns(self.solution, spec.truth) if spec.truth else self._truth_after(prefix)
        self.named["y_true"] = tuple(truth.values())
        arguments: dict[str, Any] = {"y_true": _frame(self.solution, truth)} | self._role_columns()
        holds = self.hints.truth_holds.get(arguments["task"])
        arguments |= self._outputs(
            truth, holds == "quantities" if holds else not _holds_labels("", arguments["y_true"])
        )
        if saved and saved.baseline and spec.baseline is None:
            arguments["baseline"] = {key: table.numbers(name) for key, name in saved.baseline.items()}
        return self._loaded(
            *self._with_slices(arguments, {}), spec.truth or f"{prefix}*", SAVED_LAYOUT if saved else ""
        )

    def _truth_after(self, prefix: str) -> dict[str, str]:
        """Return the truth's columns, by what follows the prefix in their names."""
        described = {name.lower() for name in [*self._describing_columns, *self.spec.on]}
        truth = {
            name[len(prefix) :]: name
            for name in self.solution.names
            if name.lower().startswith(prefix.lower()) and len(name) > len(prefix) and name.lower() not in described
        }
        if len(truth) < 2:
            raise InputError(
                f"{plural(len(truth), 'column starts', 'columns start')} with {quote(prefix)}, but the truth needs at "
                "least two such columns, one for each label. The columns are "
                f"{listing(self.solution.names, 40)}.{self.solution.header_doubts()}",
                argument="truth_prefix",
            )
        return truth

    def _outputs(self, truth: dict[str, str], are_quantities: bool) -> dict[str, Any]:
        """Return the arguments y_pred, y_score and baseline."""
        outputs: dict[str, dict[str, Any]] = {"y_pred": {}, "y_score": {}}
        for output in self.spec.models or [OutputSpec("proba", "", prefix) for prefix in self._prefixes(truth)]:
            frame = self._model_frame(output.column, truth)
            prefix = output.column if isinstance(output.column, str) else ""
            is_inferred = not self.spec.models
            is_predicted = output.role == "pred" or (is_inferred and (are_quantities or _holds_labels(prefix, frame)))
            model = (
                output.model or re.sub(r"(?i)^(y_)?(pred|score|proba?|p)(_|$)", "", prefix).strip(" _.") or LONE_MODEL
            )
            by_model = outputs["y_pred" if is_predicted else "y_score"]
            if by_model.get(model) is not None:
                example = if_flag("proba", f", as in {arg('proba')} NAME={prefix}")
                raise InputError(f"Model {quote(model)} is given twice. Give each model a different name{example}.")
            by_model[model] = frame
            # So that the models keep their order.
            outputs["y_pred"].setdefault(model, None)
        baseline: Any = self.spec.baseline
        if isinstance(baseline, Mapping):
            baseline = {key: self.table.numbers(self.table.find(name)) for key, name in baseline.items()}
        elif baseline is not None and baseline not in outputs["y_pred"]:
            baseline = self._model_frame(baseline, truth)
        return outputs | {"baseline": baseline}

    def _prefixes(self, truth: dict[str, str]) -> list[str]:
        """Return the prefixes, other than the truth's and the baseline's, that have a column for every label."""
        longest = max(truth, key=len).lower()
        taken = set(truth.values()) if self.solution is self.table else set()
        prefixes = [
            name[: -len(longest)] for name in self.table.names if name.lower().endswith(longest) and name not in taken
        ]
        prefixes = [
            prefix
            for prefix in prefixes
            if prefix != self.spec.baseline
            and not (self.roles.get("fold") and prefix.startswith("baseline_"))
            and all(self.table.get(prefix + label) for label in truth)
        ]
        if not prefixes:
            remedy = if_flag(
                "proba",
                f"Name the prefix of a model's columns with {arg('proba')} NAME=PREFIX.",
                f"List a model's columns in {arg('y_score')} or {arg('y_pred')}.",
            )
            raise InputError(
                f"No predictions were found: only the truth's prefix has a column for every label. {remedy}",
                argument="labels",
            )
        return prefixes

    def _model_frame(self, reference: Reference, truth: dict[str, str]) -> pl.DataFrame | pl.Series:
        if columns := matrix_columns(self.table, reference):
            self.prediction_columns += [reference] if isinstance(reference, str) else reference
            return _frame(self.table, columns)
        prefix = str(reference)
        if self.table.get(prefix) and not all(self.table.get(prefix + label) for label in truth):
            # One column beside a one-hot truth holds classes, and a frame's column may hold lists.
            self.prediction_columns.append(prefix)
            return self.table.labels(self.table.find(prefix))
        columns = {label: self.table.find(prefix + label) for label in truth}
        if self.solution is self.table and columns == truth:
            raise InputError(
                f"The prefix {quote(prefix)} selects the columns of the truth. Name the prefix of the model's columns "
                "instead.",
                argument="labels",
            )
        self.prediction_columns.append(f"{prefix}*")
        return _frame(self.table, columns)


def _frame(table: FileTable, names: dict[str, str]) -> pl.DataFrame:
    """Read columns of numbers, each under its key in `names`."""
    table.load(names.values())
    columns = [table.numbers_or_truth_values(name) for name in names.values()]
    if not table.options.drop_missing:
        # A refusal names a column as the file does.
        table.complete_rows(columns)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _holds_labels(prefix: str, frame: pl.DataFrame | pl.Series) -> bool:
    columns = pl.DataFrame(frame).get_columns()
    return not prefix.startswith("y_score") and all(
        column.cast(pl.Float64, strict=False).is_in([0.0, 1.0]).all() for column in columns
    )
