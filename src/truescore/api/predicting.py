"""A saved model on a new table: its predictions, and what has changed since it was fitted."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from truescore.api.calibration_check import calibration_verdict
from truescore.api.evaluate import evaluate
from truescore.api.evaluation import Evaluation
from truescore.api.final_model import FinalModel
from truescore.api.final_survival_model import RISK_PREFIX, FinalSurvivalModel
from truescore.api.interval_metrics import coverage_metric
from truescore.api.promise import Promise
from truescore.api.verdicts import Verdict
from truescore.data.labels import Label, as_class, evident_positive, plain
from truescore.data.parsing import ColumnFormat
from truescore.document import wording as say
from truescore.errors import InputError, listing, plural, quote, significant
from truescore.fitting.encoder import TableEncoder
from truescore.fitting.intake import NewRows, needed_columns, table_reader
from truescore.fitting.outcome import UnusableColumnWarning
from truescore.fitting.parser_step import as_pandas
from truescore.fitting.profile import Profile
from truescore.formulas.cost import cost_metric
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Estimate
from truescore.io.table import FileTable
from truescore.tasks.classification.order import ColumnClasses
from truescore.tasks.survival.metrics import number_name

PREDICTION = "prediction"
PROBABILITY = "probability"
SCORE = "score"
TRUTH = "truth"
# These arguments of `evaluate` describe the rows, and name their columns in a `scoring_table`.
ROLES = ("groups", "time", "sample_weight")
LOW = "low"
HIGH = "high"


def _profile(model: FinalModel) -> Profile | None:
    """Return the profile of the model's training table, or None if it holds none."""
    return model.promise.profile if model.promise else None


def ready_for_file(model: FinalModel) -> Mapping[str, ColumnFormat | None]:
    """Return the formats of the columns that the model needs, and adapt it in place to input from our file reader."""
    if not needed_columns(model.estimator, _profile(model)):
        raise InputError("This model was not fitted on a table with named columns. Predict with it in Python.")
    for estimator in model.estimators:
        if reader := table_reader(estimator):
            # The guard against a reader that loses the word "None" is not needed against our own.
            unguarded = {
                name: column_format and replace(column_format, none_share=0)
                for name, column_format in needed_columns(estimator, None).items()
            }
            setattr(reader, "formats_" if isinstance(reader, TableEncoder) else "formats", unguarded)
    return needed_columns(model.estimator, _profile(model))


def known_levels(model: FinalModel) -> dict[str, Collection[str]]:
    """Return, by column, the categories that the model saw in training."""
    profile = _profile(model)
    return {column.name: column.levels for column in profile.columns} if profile else {}


def rows_of_file(model: FinalModel, features: pl.DataFrame) -> NewRows:
    """Prepare a file's columns as the model's input.

    A model that does not say what kind of frame it was fitted on most likely had one of pandas, so it gets that.
    """
    is_unknown = _profile(model) is None and table_reader(model.estimator) is None
    return model.read(as_pandas(features, {}) if is_unknown and find_spec("pandas") else features)


def predicted(model: FinalModel, rows: NewRows) -> pl.DataFrame:
    """Return a table of the model's prediction for each row, and any probabilities, scores or interval.

    The score is the positive class's. Where no class is positive it is the predicted class's, and each class's follows.
    """
    with warnings.catch_warnings():
        if _profile(model):
            warnings.simplefilter("ignore", UnusableColumnWarning)
        try:
            labels = model.labels_of(rows)
            if labels.size != len(labels):
                raise InputError("This model gives several labels or numbers for a row. Predict with it in Python.")
            scores = model.scores_of(rows) if model.has_scores else None
            risks = model.risks_of(rows, model.horizons) if isinstance(model, FinalSurvivalModel) else {}
        except InputError:
            raise
        except Exception as error:
            causes = "".join(f"{oddity} " for oddity in rows.oddities)
            raise InputError(
                f"The model cannot predict for these rows. {causes}Its error was {type(error).__name__}: {error}"
            ) from error
    labels = labels.ravel()
    columns = {PREDICTION: pl.Series(labels.tolist())}
    columns |= {RISK_PREFIX + number_name(horizon): pl.Series(values) for horizon, values in risks.items()}
    if model.intervals:
        bounds = model.intervals.bounds(np.asarray(labels, float), rows.columns)
        columns |= {LOW: pl.Series(bounds[:, 0]), HIGH: pl.Series(bounds[:, 1])}
    score_name = PROBABILITY if hasattr(model, "predict_proba") else SCORE
    if scores is not None and (positive := positive_class(model)) is not None:
        columns[score_name] = pl.Series(scores[:, list(model.classes_).index(positive)])
    elif scores is not None and scores.shape[1] == len(model.classes_):
        columns[score_name] = pl.Series(
            scores[np.arange(len(labels)), (labels[:, None] == model.classes_).argmax(axis=1)]
        )
        columns |= {f"{score_name}_{label}": pl.Series(scores[:, index]) for index, label in enumerate(model.classes_)}
    return pl.DataFrame(columns).fill_nan(None)


def beside_columns(predictions: pl.DataFrame, columns: Collection[str]) -> pl.DataFrame:
    """Rename an interval's bounds where the table has a "low" or a "high" already, which the model may well need."""
    if LOW in predictions.columns and (LOW in columns or HIGH in columns):
        return predictions.rename({name: f"{PREDICTION}_{name}" for name in (LOW, HIGH)})
    return predictions


def positive_class(model: FinalModel) -> Label | None:
    """Return the model's positive class, or None if it has none.

    A two-class model with no promise does not say. The class whose name shows it stands in, or else the second, as in
    scikit-learn.
    """
    if model.promise or not model.has_scores or len(model.classes_) != 2:
        return model.positive
    classes = list(map(plain, model.classes_))
    evident = evident_positive(classes)
    return classes[1 if evident is None else evident]


def prediction_sentences(model: FinalModel, predictions: pl.DataFrame) -> Iterator[str]:
    """Yield sentences on how many rows were predicted positive, and on what the further columns mean."""
    labels = predictions[PREDICTION].drop_nulls()
    if isinstance(model, FinalSurvivalModel):
        yield f'Column "{PREDICTION}" holds the risk score, where higher means an earlier event.'
        for name in predictions.columns[1:]:
            yield f'Column "{name}" holds the probability of the event by {name.removeprefix(RISK_PREFIX)}.'
    if model.intervals and len(labels):
        low, high = predictions.columns[1:]
        width = significant(float(np.nanmean((predictions[high] - predictions[low]).to_numpy())), 3)
        level = say.level(model.intervals.level)
        yield f'Columns "{low}" and "{high}" hold the {level} prediction intervals, whose mean width is {width}.'
    if (positive := positive_class(model)) is not None and len(labels):
        flagged = int((labels == positive).sum())
        share = say.percent(flagged / len(predictions))
        at_threshold = "" if model.threshold is None else f", at threshold {model.threshold!r}"
        yield f"The model predicts {quote(positive)} for {plural(flagged, 'row')} ({share}){at_threshold}."
        yield from (f'Column "{name}" holds the {name} of {quote(positive)}.' for name in predictions.columns[1:])


def change_sentences(model: FinalModel, rows: NewRows) -> list[str]:
    """Return sentences on what is odd about the rows or has moved since training, or one that says nothing has."""
    profile = _profile(model)
    if profile is None:
        return [*rows.oddities, "The columns were not compared with training, since the model has no record of them."]
    return [*rows.oddities, *profile.shifts(rows.columns)] or ["No column has moved far from the training table."]


def as_classes(model: FinalModel, truth: pl.Series) -> pl.Series:
    """Return the truth spelled as the model's classes, and refuse any other class. Quantities stay as they are."""
    classes = [plain(label) for label in getattr(model, "classes_", [])]
    if not classes:
        return truth
    labels = truth.drop_nulls().unique().to_list()
    meant = [as_class(classes, label) for label in labels]
    if unknown_classes := [label for label in dict.fromkeys(meant) if label not in classes]:
        raise InputError(f"The column has the class {listing(unknown_classes, 3)}, which the model does not know.")
    dtype = pl.Series(classes, strict=False).dtype
    if not labels:
        return pl.repeat(None, len(truth), dtype=dtype, eager=True)
    return truth.replace_strict(labels, pl.Series(meant, dtype=dtype, strict=False), default=None)


def role_columns(promise: Promise, table: FileTable) -> dict[str, pl.Series]:
    """Read the groups, times and weights that the promise allowed for, as far as the table has those columns."""
    readers = {
        "groups": (promise.groups, table.ids),
        "time": (promise.time, table.times),
        "sample_weight": (promise.weights, table.amounts),
    }
    return {role: read(name) for role, (wanted, read) in readers.items() if wanted and (name := table.get(wanted))}


def scoring_table(predictions: pl.DataFrame, truth: pl.Series, roles: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Return the predictions beside the truth and the rows' roles, which is all that scoring needs."""
    return predictions.with_columns(column.alias(name) for name, column in {TRUTH: truth, **roles}.items())


def promise_evaluation(
    model: FinalModel, promise: Promise, table: pl.DataFrame | pl.LazyFrame, metrics: Sequence[str | Metric]
) -> Evaluation:
    """Evaluate a `scoring_table` as the promise was measured. A large lazy table is read in chunks."""
    names = table.collect_schema().names()
    is_lazy = isinstance(table, pl.LazyFrame)

    def column(name: str) -> Any:
        return table[name] if isinstance(table, pl.DataFrame) else name

    def is_usable(role: str) -> bool:
        # Rows of one time, such as a day's, have no order to allow for.
        varies = pl.col(role).min() != pl.col(role).max() if role == "time" else pl.lit(True)
        return bool(table.lazy().select((pl.col(role).null_count() == 0) & varies).collect(engine="streaming").item())

    roles = [role for role in ROLES if role in names and (role == "sample_weight" or is_usable(role))]
    arguments: dict[str, Any] = {role: column(role) for role in roles}
    if classes := [plain(label) for label in getattr(model, "classes_", [])]:
        arguments |= {"pos_label": promise.positive, "labels": ColumnClasses(classes, promise.class_order)}
    if scores := [name for name in names if name.startswith((PROBABILITY, SCORE))]:
        arguments["score_type"] = "probability" if scores[0] == PROBABILITY else "margin"
        if len(scores) == 1:
            arguments["y_score"] = column(scores[0])
        else:
            arguments["y_score"] = table[scores[1:]].to_numpy() if isinstance(table, pl.DataFrame) else scores[1:]
    task: Any = promise.task
    return evaluate(
        column(TRUTH),
        column(PREDICTION),
        data=table if is_lazy else None,
        task=task,
        metrics=[find_metric(metric) if isinstance(metric, str) else metric for metric in metrics],
        confidence=promise.confidence,
        **arguments,
    )


def promised_metrics(promise: Promise) -> list[Metric]:
    """Return the metrics that say whether the promise is kept: any cost, and then the `checked` ones."""
    cost = [cost_metric(promise.costs)] if promise.costs else []
    return [*cost, *map(find_metric, promise.checked)]


def observed_coverage(
    model: FinalModel, promise: Promise, table: pl.DataFrame | pl.LazyFrame
) -> dict[Metric, Estimate]:
    """Estimate the coverage of the model's prediction intervals in a `scoring_table`. It is empty without intervals."""
    if promise.interval is None:
        return {}
    metric = coverage_metric(promise.interval)
    nearest = pl.col(TRUTH).cast(pl.Float64).clip(pl.col(LOW), pl.col(HIGH)).alias(PREDICTION)
    return {metric: promise_evaluation(model, promise, table.with_columns(nearest), [metric])[metric]}


def calibrated_on(promise: Promise, otherwise: int) -> float:
    """Return how many independent rows the model was calibrated on, or `otherwise` if nothing tells."""
    # An earlier file does not say how many rows calibrated it. They were about a fifth of its table.
    return promise.calibration_rows or (promise.profile.rows / 5 if promise.profile else otherwise)


def promise_verdicts(
    model: FinalModel, promise: Promise, predictions: pl.DataFrame, truth: pl.Series, roles: Mapping[str, pl.Series]
) -> list[Verdict]:
    """Score predictions against the truth, and return verdicts on whether they bear out the model's promise.

    `roles` holds any groups, time and weights of the rows.
    """
    table = scoring_table(predictions, as_classes(model, truth), roles)
    evaluation = promise_evaluation(model, promise, table, promise.checked)
    coverage = observed_coverage(model, promise, table)
    verdicts = list(promise.verdicts(evaluation, promised_metrics(promise), coverage))
    if model.calibrator is not None:
        verdicts.append(calibration_verdict(evaluation._source.assessment.data, calibrated_on(promise, len(truth))))
    return verdicts
