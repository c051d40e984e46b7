"""Predictions whose truth is one column: the columns that the user names, or those of another tool's layout."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Rows, is_fractional, positional_names, vector
from truescore.data.labels import MAX_CLASSES, MAX_EVIDENT_CLASSES, evident_positive, find_label
from truescore.data.output import LONE_MODEL
from truescore.data.runs import names_runs
from truescore.errors import Input, InputError, arg, if_flag, listing, quote
from truescore.io import guess, outputs
from truescore.io.candidates import rows_by_candidate, side_by_side
from truescore.io.column_reader import ID_ROLES, LayoutReader, TableColumns, TaskHints, matrix_columns
from truescore.io.column_spec import ColumnSpec, OutputSpec, names_in
from truescore.io.layouts import ModelColumns, recognise
from truescore.io.run_columns import repeated_test_rows
from truescore.io.table import FileTable

_ARGUMENTS = {"pred": "y_pred", "score": "y_score", "proba": "proba"}


class PlainReader(LayoutReader):
    def __init__(self, table: FileTable, solution: FileTable, spec: ColumnSpec, hints: TaskHints) -> None:
        super().__init__(table, solution, spec, hints)
        self.layout = recognise(table, solution.get(str(spec.truth)) if spec.truth else None)
        self.truth = self._truth_column()
        if self.layout.tool == "PyCaret 2" and spec.models and self._is_truth("Label"):
            # Turning the scores by a copy of the truth would make any of them perfect.
            self.layout = recognise(table, "Label")
        # Unnamed labels and unnamed scores, one of each, are taken as one model.
        roles = sorted(output.role == "pred" for output in spec.models if not output.model)
        self.is_lone_pair = len(spec.models) == 2 and roles == [False, True]
        self.models = self._named_models() or self.layout.models

    def read(self) -> TableColumns:
        self._load_known_columns()
        self._check_truth_is_no_prediction()
        self._skip_training_rows()
        # The user says what to score, but rows that a tool repeated are never extra evidence, and a study stays one.
        row_id = self.layout.roles.get("row_id")
        has_repeats = bool(row_id and self.table.ids(row_id).is_duplicated().any())
        follows_layout = not self.spec.models or has_repeats or self.layout.is_study
        arguments = self._row_arguments(follows_layout)
        arguments |= self._outputs(arguments, follows_layout)
        arguments, rows = self._with_slices(arguments, {})
        self._check_one_model(arguments)
        if follows_layout and (by_candidate := self._candidates(arguments, rows)):
            arguments, first = side_by_side(arguments, by_candidate)
            rows = first if rows is None else rows[first]
        return self._loaded(arguments, rows, self.truth, "" if self.spec.models else self.layout.tool)

    def _not_evident(self, what: str, truth: str | None = None) -> InputError:
        """Return the refusal that asks for the column of `what`, with a suggestion if only one reading is open."""
        message = (
            f"It is not evident which column holds the {what}. The columns are {listing(self.table.names, 40)}."
            f"{self.table.header_doubts()}"
        )
        can_guess = self.solution is self.table and not self.spec.models and not self.layout.tool
        evident = guess.evident_arguments(self.table, truth) if can_guess else None
        if evident and ("y_score" in evident or not self.hints.needs_scores):
            return InputError(
                f"{message} Add the column names to your other options, for example: {self.spec.example(evident)}"
            )
        if what == "truth":
            return InputError(f"{message} Name the truth column with {arg('y_true')}.", argument="y_true")
        if self.hints.needs_scores:
            return InputError(f"{message} Name the column of scores with {arg('y_score')}.", argument="y_pred")
        per_class = if_flag("proba", f", or a column for each class with {arg('proba')}")
        return InputError(
            f"{message} Name scores with {arg('y_score')}, or predicted labels or numbers with "
            f"{arg('y_pred')}{per_class}.",
            argument="y_pred",
        )

    def _beside_the_ids(self, table: FileTable) -> list[str]:
        """Return the columns of a submission or a solution, without its ids and Kaggle's Usage."""
        return [name for name in table.names if name not in map(table.get, [*self.spec.on, "Usage"])]

    def _truth_column(self) -> str:
        if self.spec.truth is not None:
            return self.solution.find(str(self.spec.truth))
        truth = self.layout.truth
        if self.solution is not self.table:
            others = self._beside_the_ids(self.solution)
            shared = [name for name in others if self.table.get(name)]
            only = (names[0] for names in (others, shared) if len(names) == 1)
            truth = next(only, recognise(self.solution, None).truth)
        if truth is None:
            raise self._not_evident("truth")
        return truth

    def _is_truth(self, name: str) -> bool:
        """Say whether this column equals the truth in every row, under whatever name or type that was given."""
        columns = self.table.labels(name), self.solution.labels(self.truth)
        are_numbers = all(column.dtype.is_numeric() or column.dtype == pl.Boolean for column in columns)
        first, second = (column.cast(pl.Float64 if are_numbers else pl.String) for column in columns)
        return first.equals(second)

    def _output_specs(self) -> list[OutputSpec]:
        """Return the outputs that the user named or, with none named, the only column of a submission."""
        others = self._beside_the_ids(self.table)
        if not self.spec.models and self.solution is not self.table and len(others) == 1:
            is_score = guess.is_score(self.table, others[0], self.solution.raw(self.truth))
            return [OutputSpec("score" if is_score else "pred", LONE_MODEL, others[0])]
        return [
            replace(output, model="", column=output.flag)
            if output.flag and output.role != "proba" and self.table.get(output.flag)
            else output
            for output in self.spec.models
        ]

    def _named_models(self) -> dict[str, ModelColumns]:
        specs = self._output_specs()
        models: dict[str, ModelColumns] = {}
        for output in specs:
            namesake = next(other for other in specs if other.role == "pred") if self.is_lone_pair else output
            name = output.model or _default_name(namesake)
            model = models.setdefault(name, ModelColumns())
            if model.pred if output.role == "pred" else model.has_scores:
                raise InputError(
                    f"Model {quote(name)} is given twice. Give each model a different name, as in "
                    f"{arg(_ARGUMENTS[output.role])} NAME={output.column}."
                )
            matrix = matrix_columns(self.table, output.column) if output.column else {}
            if output.role == "pred" and matrix:
                raise InputError(
                    f"{arg('y_pred')} takes one label or number for each row, but got several columns. If the columns "
                    f"hold a score for each class, give them as {arg('y_score')}.",
                    argument="y_pred",
                )
            if matrix:
                model.matrix = matrix
            elif output.role == "proba":
                model.prefixes = (str(output.column),)
            else:
                setattr(model, output.role, self.table.find(str(output.column)))
        for known in self.layout.models.values():
            for model in models.values():
                # A study's labels need not follow from its scores where those are 0.5.
                if self.layout.is_study and known.score and model.score == known.score:
                    model.pred = model.pred or known.pred
                # PyCaret's score belongs to the predicted class, also when it is named as a score.
                if known.confidence and model.score == known.confidence:
                    model.pred = model.pred or known.pred
                    model.score = None
                    model.confidence = known.confidence
        return models

    def _load_known_columns(self) -> None:
        """Read every column that is known by now, in one pass over the file."""
        named = [
            name
            for model in self.models.values()
            for name in (model.pred, model.score, model.confidence, *model.matrix.values())
            if name
        ]
        if self.solution is self.table:
            # From Python, the truth may stand in for a perfect model.
            if self.truth in named and (not self.spec.models or any(output.flag for output in self.spec.models)):
                raise InputError(
                    f"Column {quote(self.truth)} is both the truth and a prediction. Name a different column for each.",
                    column=self.truth,
                )
            named.append(self.truth)
        described = filter(None, map(self.table.get, self._describing_columns))
        ids = map(self.table.get, names_in([name for role, name in self.roles.items() if role in ID_ROLES]))
        self.table.load([*named, *described], list(filter(None, ids)))

    def _check_truth_is_no_prediction(self) -> None:
        """Refuse to take a column called `label` for the truth where it may as well be a model's answer."""
        if self.spec.truth or self.solution is not self.table or self.layout.tool or self.truth.lower() != "label":
            return
        scores = [model.score for model in self.models.values() if model.score]
        predicted = [model.pred for model in self.models.values() if model.pred]
        if predicted and not any(self.table.raw(name).equals(self.table.raw(self.truth)) for name in predicted):
            return
        described = {*scores, *predicted, *map(self.table.get, self._describing_columns)}
        if guess.may_be_predicted(self.table, self.truth, scores, described):
            raise self._not_evident("truth")

    def _skip_training_rows(self) -> None:
        name, value = self.layout.training
        if name is None:
            return
        is_training = self.table.raw(name).cast(pl.String).eq_missing(value)
        if is_training.all():
            raise InputError(
                f"Every row has {quote(value)} in column {quote(name)}, so the model was fitted on all of these rows. "
                "Give held-out predictions, or remove that column to score the training rows anyway.",
                column=name,
            )
        if is_training.any():
            for table in {self.table, self.solution}:
                table.keep(np.flatnonzero(~is_training.to_numpy()))
            self.notes.append(f"Left out the {is_training.sum():,} {quote(value)} rows, which the model was fitted on.")

    def _check_one_model(self, arguments: dict[str, Any]) -> None:
        """Refuse labels and scores that were taken for one model only because they stand in one file, and disagree."""
        by_plain_names = not self.spec.models and not self.layout.tool and list(self.models) == [LONE_MODEL]
        if not (self.is_lone_pair or by_plain_names) or not (arguments["y_pred"] and arguments["y_score"]):
            return
        (labels,), (scores,) = arguments["y_pred"].values(), arguments["y_score"].values()
        if by_plain_names and (isinstance(scores, pl.DataFrame) or scores.name.lower().startswith("y_")):
            return
        if outputs.labels_follow(labels, scores):
            return
        cause = f"The labels in {quote(labels.name)} do not follow from the scores"
        if by_plain_names:
            raise InputError(
                f"{cause} in {quote(scores.name)}. That column may be a feature, or the confidence in the predicted "
                f"label. Name the columns to score with {arg('y_pred')} or {arg('y_score')}.",
                argument="y_pred",
            )
        scored = next(output for output in self.spec.models if output.role != "pred")
        example = f"{arg('y_pred')} a={labels.name} {arg(_ARGUMENTS[scored.role])} b={scored.column}"
        raise InputError(
            f"{cause}, so the labels and the scores look like two models. Name each model, as in {example}. If they "
            "are one model, give both the same name.",
            argument="y_pred",
        )

    def _row_arguments(self, follows_layout: bool) -> dict[str, Any]:
        """Return the arguments that weigh and relate the rows, with the task and the positive class."""
        if follows_layout:
            # A column of weights that the user gave as counts is not applied twice.
            counts = self.table.get(str(self.roles.get("counts", "")))
            usual = {role: name for role, name in self.layout.roles.items() if name and name != counts}
            self.roles = usual | self.roles
        arguments = self._role_columns()
        if follows_layout and self.layout.fold and "fold" not in arguments:
            first, *others = map(self.table.ids, self.layout.fold)
            fold = pl.select(pl.concat_str(first, *others, separator=" ")).to_series() if others else first
            # Another tool's single test split is no cross-validation.
            if fold.n_unique() > 1:
                arguments["fold"] = fold
                self.roles["fold"] = " and ".join(self.layout.fold)
        return arguments

    def _outputs(self, arguments: dict[str, Any], follows_layout: bool) -> dict[str, Any]:
        """Return the arguments y_true, y_pred, y_score and baseline. Columns of labels are read together."""
        holds = self.hints.truth_holds.get(arguments["task"])
        label_columns = {name: model.pred for name, model in self.models.items() if model.pred}
        baseline = self.spec.baseline or (self.layout.baseline if follows_layout else None) or None
        baseline_labels = self._baseline_label_column(baseline)
        truth, *predicted = self._labels([*label_columns.values(), *filter(None, [baseline_labels])], holds)
        y_pred = dict(zip(label_columns, predicted, strict=False))
        if self.layout.numbers_classes and not self.spec.models:
            outputs.check_one_coding(truth, predicted[0])
        self.prediction_columns += label_columns.values()
        self.named["y_true"] = (self.truth,)
        self.named["y_pred"] = {name: model.pred and (model.pred,) for name, model in self.models.items()}
        self.named["y_score"] = {}
        y_score = {}
        for name, model in self.models.items():
            if model.score or model.matrix:
                self._note_scores(name, [model.score] if model.score else model.matrix.values())
                y_score[name] = self.table.numbers(model.score) if model.score else self._matrix(model.matrix, truth)
            elif (model.prefixes or model.confidence) and holds != "quantities":
                scores = self._class_scores(name, truth, y_pred.get(name), arguments)
                y_score |= {} if scores is None else {name: scores}
        if not y_pred and not y_score:
            raise self._not_evident("predictions", self.truth)
        read = {
            "y_true": truth,
            "y_pred": {name: y_pred.get(name) for name in self.models} if y_pred else None,
            "y_score": y_score or None,
        }
        if baseline is not None:
            read["baseline"] = self._baseline(baseline, predicted[-1] if baseline_labels else None, truth)
        return read

    def _note_scores(self, model: str, columns: Collection[str]) -> None:
        self.prediction_columns += columns
        self.named["y_score"][model] = tuple(columns)

    def _matrix(self, columns: Mapping[str, str], truth: pl.Series) -> pl.DataFrame:
        """Read a column of scores for each class. The entries of a list are numbered classes, if the truth's are."""
        titles = list(columns)
        is_numbered = (
            truth.dtype.is_numeric() and truth.cast(pl.Float64).is_in(np.arange(len(titles), dtype=float)).all()
        )
        # The caller's own list of classes, or a matrix that was given as values, is for the validator to match.
        is_stored = not self.hints.has_labels and self.spec.values.keys().isdisjoint(columns.values())
        if is_numbered and is_stored and titles == positional_names(len(titles)):
            titles = list(map(str, range(len(titles))))
        return pl.DataFrame(dict(zip(titles, map(self.table.numbers, columns.values()), strict=True)))

    def _baseline_label_column(self, baseline: Any) -> str | None:
        """Return the baseline's column of labels or numbers, which must be read as the truth is."""
        if isinstance(baseline, Mapping):
            return self.table.find(baseline["majority"]) if "majority" in baseline else None
        if baseline is None or baseline in self.models or matrix_columns(self.table, baseline):
            return None
        column = self.table.find(baseline)
        has_scores = any(model.has_scores for model in self.models.values())
        return None if has_scores and guess.is_score(self.table, column, self.solution.raw(self.truth)) else column

    def _baseline(self, baseline: Any, labels: pl.Series | None, truth: pl.Series) -> Any:
        """Return the baseline as a model's name, as its predictions, or as the constants of saved predictions."""
        table = self.table
        if isinstance(baseline, Mapping):
            return {
                key: labels if key == "majority" else table.numbers(table.find(name)) for key, name in baseline.items()
            }
        if baseline in self.models:
            return baseline
        matrix = matrix_columns(table, baseline)
        self.named["baseline"] = tuple(matrix.values()) or (table.find(baseline),)
        if labels is not None:
            return labels
        return self._matrix(matrix, truth) if matrix else table.numbers(table.find(baseline))

    def _labels(self, predicted: list[str], holds: str | None) -> list[pl.Series]:
        """Read the truth and these predictions of it alike, as classes or as quantities."""
        places = [(self.solution, self.truth), *((self.table, name) for name in predicted)]
        if holds != "quantities":
            columns = [table.labels(name, words_allowed=holds == "classes") for table, name in places]
            if holds == "classes" or not _are_quantities(columns):
                return self.table.one_spelling(columns)
        return [table.numbers(name) for table, name in places]

    def _class_scores(
        self, model_name: str, truth: pl.Series, predicted: pl.Series | None, arguments: dict[str, Any]
    ) -> Any:
        """Return a model's scores from the columns that are named after the classes, or None if it has none."""
        model = self.models[model_name]
        labelled = [truth] if predicted is None else [truth, predicted]
        if any(
            is_fractional(vector(column.drop_nulls(), Input())) or column.n_unique() > MAX_CLASSES
            for column in labelled
        ):
            if self.spec.models:
                raise InputError(
                    f"{arg('proba')} is for classes, but the truth or predictions are quantities. Use {arg('y_pred')} "
                    "alone.",
                    argument="labels",
                )
            return None
        classes = outputs.classes_in(labelled)
        taken = {*self.prediction_columns, *names_in(self.roles)}
        taken |= {self.truth} if self.solution is self.table else set()
        for prefix in model.prefixes:
            by_column = outputs.class_columns(self.table, prefix, classes, taken, self.layout.numbers_classes)
            if len(by_column) >= max(len(classes), 2):
                self._note_scores(model_name, by_column)
                labels = list(by_column.values())
                event = None if self.spec.models else self.layout.event
                is_open = arguments["pos_label"] is None and len(labels) == 2 and evident_positive(labels) is None
                if is_open and event is not None:
                    arguments["pos_label"] = labels[event]
                return pl.DataFrame({label: self.table.numbers(name) for name, label in by_column.items()})
            if len(by_column) == 1 and len(classes) <= 2:
                ((name, label),) = by_column.items()
                self._note_scores(model_name, [name])
                return self.table.numbers(name).alias(f"p_{label}")
            if self.spec.models:
                raise outputs.no_class_columns(self.table, prefix, classes, by_column)
        if not model.confidence or predicted is None:
            return None
        if len(classes) != 2:
            self.notes.append(
                f"Column {quote(model.confidence)} is not used, because it scores only the predicted class. To score "
                "every class, save PyCaret's predictions with raw_score=True."
            )
            return None
        self.prediction_columns.append(model.confidence)
        self.notes.append(f"{quote(model.confidence)} was turned into the probability of the positive class.")
        confidence = self.table.numbers(model.confidence)
        return outputs.positive_probability(predicted, confidence, classes, arguments["pos_label"])

    def _candidates(self, arguments: dict[str, Any], rows: Rows | None) -> dict[str, Rows]:
        """Return the rows of each tuning candidate, in the same order of resample and row."""
        if "row_id" not in arguments:
            return {}
        keys = pl.DataFrame({role: arguments[role] for role in ("run", "fold", "row_id") if role in arguments})
        names = self.layout.candidate
        if names is None:
            names = self._setting_columns(arguments["y_true"]) if keys.is_duplicated().any() else []
        varying = [column for name in names if (column := self.table.ids(name)).n_unique() > 1]
        if not varying:
            return {}
        seeds = [column.name for column in varying if names_runs(column.name)]
        if seeds and self.hints.refuses_seeds and "run" not in arguments:
            raise repeated_test_rows(seeds[0])
        settings = pl.DataFrame(varying)
        by_name, note = rows_by_candidate(keys, settings if rows is None else settings[rows], not self.layout.candidate)
        self.notes.append(note)
        return by_name

    def _setting_columns(self, truth: pl.Series) -> list[str]:
        """Return the columns that hold tuned parameters: all that have no other role, whether or not it is used."""
        layout = self.layout
        known = {self.truth, layout.truth, *self.prediction_columns, *layout.roles.values(), *layout.fold}
        known |= {model.pred for model in layout.models.values()}
        known |= set(map(self.table.get, self._describing_columns))
        classes = outputs.classes_in([truth]) if truth.n_unique() <= MAX_CLASSES else []
        return [name for name in self.table.names if name not in known and find_label(classes, name) is None]


def _default_name(output: OutputSpec) -> str:
    """Name a model after its column or its prefix."""
    column = str(output.column)
    return (column.strip(" _.") or LONE_MODEL) if output.role == "proba" else column.strip()


def _are_quantities(columns: list[pl.Series]) -> bool:
    """Say whether the numbers in some column show that text in another is miswritten numbers, such as [12.3]."""
    truth = columns[0]
    if all(column.dtype != pl.String for column in columns):
        return False
    if truth.dtype == pl.String and truth.n_unique() <= MAX_EVIDENT_CLASSES:
        return False
    return any(column.dtype.is_float() and (column != column.round()).any() for column in columns)
