"""The result of `cross_validate`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec.structs import asdict as fields_of

import truescore
from truescore.analysis.assessment import scores_by_fold
from truescore.analysis.gate import Accept
from truescore.analysis.thresholds import Goal
from truescore.api.evaluation import Evaluation
from truescore.api.final_options import FinalOptions
from truescore.api.result import frame_of
from truescore.api.saved_study import SavedStudy
from truescore.api.types import FilePath
from truescore.data.arrays import Categorical, Vector, decoded
from truescore.data.forks import check_not_forked
from truescore.document.records import ColumnImportance, CrossValidationRecord
from truescore.errors import InputError, check_choice
from truescore.formulas.metric import Metric
from truescore.io.saved_predictions import BASELINE_PREFIX, STUDY_COLUMN
from truescore.io.writing import write_table
from truescore.tasks.task import task_of

if TYPE_CHECKING:
    from truescore.selection.cross_validation import FoldFits
    from truescore.selection.refitting import Refitting


@dataclass(frozen=True, eq=False, repr=False)
class Study(Evaluation):
    """The result of `cross_validate`: an evaluation of out-of-fold predictions."""

    _fold_fits: FoldFits | None = None
    _refitting: Refitting | None = None

    @property
    def _record(self) -> CrossValidationRecord:
        """The document's record of the cross-validation."""
        assert self._source.document.cross_validation is not None
        return self._source.document.cross_validation

    @property
    def _fits(self) -> FoldFits:
        """The outcome of every model's fit on every fold, which a saved result does not hold."""
        if self._fold_fits is None:
            raise InputError("A saved result does not hold the fits. Cross-validate again.")
        return self._fold_fits

    @property
    def description(self) -> str:
        """A description in words of how the rows were split."""
        return self._record.description

    @property
    def row_wise(self) -> dict[str, float]:
        """Each model's main metric under random splits of the rows, where safer splits were chosen for you."""
        return dict(self._record.row_wise or {})

    @property
    def learning_curve(self) -> pl.DataFrame | None:
        """A table of the main metric on training and test rows by training size, or None if it was not asked for."""
        points = self._record.learning_curve
        return frame_of(map(fields_of, points)) if points else None

    @property
    def warnings(self) -> list[dict[str, str | int]]:
        """The models' warnings, each as its `message` and the number of `fits` that gave it."""
        return list(map(fields_of, self._record.warnings))

    @property
    def folds(self) -> pl.DataFrame:
        """A table with a row per model and split: its scores, the seconds to fit and predict, and any error."""
        fits = self._fits
        assessment = self._source.assessment
        rows = []
        training_metrics = assessment.metrics if self._record.training else []
        for model, outcomes in fits.outcomes.items():
            scores = scores_by_fold(assessment, model)
            for fold, outcome in outcomes.items():
                split = fits.tasks[fold].split
                fold_scores = scores.get(fold + 1, {})
                rows.append(
                    {"model": model, "fold": fold + 1}
                    | {metric.name: fold_scores.get(metric.name, np.nan) for metric in assessment.metrics}
                    | {f"train_{metric.name}": fits.training_score(model, fold, metric) for metric in training_metrics}
                    | {"train_rows": len(split.train), "test_rows": len(split.test)}
                    | {"fit_time": outcome.fit_time, "predict_time": outcome.predict_time}
                    | {"error": outcome.failure and outcome.failure.summary}
                )
        return frame_of(rows)

    @property
    def predictions(self) -> pl.DataFrame:
        """A table of the out-of-fold predictions, with the models side by side, named as `evaluate`'s arguments."""
        data = self._source.assessment.data
        assert data.positions is not None
        facts = self._fits.dataset.facts.take(data.positions)
        columns = _decoded_columns(row_id=data.row_ids, fold=data.folds) | task_of(data).saved_columns(data)
        columns |= _decoded_columns(groups=facts.groups, time=facts.time)
        if facts.importance is not None:
            columns["sample_weight"] = facts.importance
        return pl.DataFrame(columns)

    def _refitting_for(self, model: str | None) -> tuple[Refitting, str]:
        """Return what is needed to fit a model again, and that model's checked name. The baseline is refused."""
        refitting = checked_refitting(self._refitting)
        name = self._model_name(model)
        check_choice("model", name, refitting.candidates, "model")
        return refitting, name

    def importances(self, model: str | None = None) -> pl.DataFrame:
        """Return what the main metric loses on held-out rows when each raw column is permuted, largest first.

        `low` and `high` are a paired interval. The model is fitted once more on each fold.
        """
        return frame_of(map(fields_of, column_importances(self, model))).drop("model")

    def finalize(
        self,
        model: str | None = None,
        *,
        calibrate: bool = False,
        require: str | None = None,
        maximize: str | Metric | None = None,
        costs: Mapping[str, float] | None = None,
        share: float | None = None,
        threshold: float | None = None,
        interval: float | None = None,
        accept: Accept = None,
    ) -> truescore.FinalModel:
        """Return a fitted model that is ready to use, with an estimate of what it will score on new rows.

        With no arguments, the model is one fit on all rows. With a calibration or a threshold, it is the average of the
        fold models, which together use all rows. Only `require` and `share` hold rows out, since their guarantee is
        about the very model that was measured.

        Args:
            calibrate: Adjust the probabilities so that they match the observed rates.
            require: A rule to certify, such as "recall>=0.9". Where that cannot be done, InputError says why.
            threshold: A threshold of your own, in place of a goal. With `calibrate`, it applies to the calibrated
                probabilities.
            interval: For a regressor, the level of the intervals that `predict_interval` gives, such as 0.9. The model
                is one fit on all rows.
            accept: "leaky-column", to certify in spite of that finding.

        `maximize`, `costs` and `share` are the other goals of `choose_threshold`. Give at most one goal.
        """
        from truescore.api.finalizing import finalize_model

        options = FinalOptions(calibrate, Goal.if_any(require, maximize, costs, share), threshold, interval)
        return finalize_model(*self._refitting_for(model), self._source, options, accept).model

    def save_predictions(self, path: FilePath) -> None:
        """Write the out-of-fold predictions, as Parquet if the name ends so and else as CSV.

        `truescore evaluate PATH` reads the file with no other flags.
        """
        check_not_forked()
        assessment = self._source.assessment
        constant_columns = {"task": self.task, **self._source.bare_details.call_arguments()}
        # A cell cannot hold a list, so the record of the study has any horizons.
        constant_columns.pop("horizons", None)
        constant_columns[STUDY_COLUMN] = SavedStudy.of(assessment, self._source.gate).text
        table = self.predictions.with_columns(**{name: pl.lit(value) for name, value in constant_columns.items()})
        if assessment.training and not assessment.training.is_mutual:
            # The file does not hold the rows that the baseline was fitted on.
            constants = task_of(assessment.data).baseline_columns(assessment.training, assessment.data)
            table = table.with_columns(pl.Series(BASELINE_PREFIX + name, values) for name, values in constants.items())
        write_table(table, path)


def checked_refitting(refitting: Refitting | None) -> Refitting:
    """Return `refitting`, refusing if the result was loaded without one or its table has since been changed."""
    if refitting is None:
        raise InputError("A saved result does not hold the table or the models. Cross-validate or search again.")
    return refitting.checked()


def column_importances(study: Study, model: str | None) -> list[ColumnImportance]:
    """Fit a study's model again on each fold, and return each raw column's permutation importance."""
    from truescore.selection.permutation_importance import permutation_importances

    return permutation_importances(*study._refitting_for(model))


def _decoded_columns(**columns: Categorical | None) -> dict[str, Vector]:
    """Turn each categorical column's codes back into its values, leaving out the columns that are None."""
    return {name: decoded(column) for name, column in columns.items() if column is not None}
