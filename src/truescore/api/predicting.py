"""A saved model on a new table: its predictions, and what has changed since it was fitted."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from truescore.api.evaluate import evaluate
from truescore.api.final_model import FinalModel
from truescore.api.promise import Promise
from truescore.data.labels import Label, as_class, evident_positive, plain
from truescore.data.parsing import ColumnFormat
from truescore.document import wording as say
from truescore.errors import InputError, listing, quote
from truescore.fitting.encoder import TableEncoder
from truescore.fitting.outcome import UnusableColumnWarning
from truescore.fitting.parser_step import TableParser, as_pandas
from truescore.fitting.profile import Profile

PREDICTION, PROBABILITY, SCORE = "prediction", "probability", "score"


def _first_step(model: FinalModel) -> Any:
    return model.estimator[0] if isinstance(model.estimator, Pipeline) else None


def _profile(model: FinalModel) -> Profile | None:
    return model.promise.profile if model.promise else None


def needed_columns(model: FinalModel) -> Mapping[str, ColumnFormat | None]:
    first, profile = _first_step(model), _profile(model)
    if isinstance(first, TableEncoder | TableParser):
        attribute = "formats_" if isinstance(first, TableEncoder) else "formats"
        # The guard against a reader that loses the word "None" is not needed against our own.
        formats = {name: one and replace(one, none_share=0) for name, one in getattr(first, attribute).items()}
        setattr(first, attribute, formats)
        return formats
    if profile:
        return {column.name: column.written for column in profile.columns}
    if not hasattr(model.estimator, "feature_names_in_"):
        raise InputError("This model was not fitted on a table with named columns. Predict with it in Python.")
    return dict.fromkeys(map(str, model.estimator.feature_names_in_))


def known_levels(model: FinalModel) -> dict[str, Collection[str]]:
    profile = _profile(model)
    return {column.name: column.levels for column in profile.columns} if profile else {}


def _for_the_model(model: FinalModel, features: pl.DataFrame) -> Any:
    profile = _profile(model)
    if profile:
        text = (column for column in profile.columns if features[column.name].dtype == pl.String)
        features = features.with_columns(column.spelled(features[column.name]) for column in text)
    if isinstance(_first_step(model), TableEncoder | TableParser):
        return features
    if profile:
        return profile.as_trained(features)
    return as_pandas(features, {}) if find_spec("pandas") else features


def predicted(model: FinalModel, features: pl.DataFrame) -> pl.DataFrame:
    """With the probability of the positive class or, where there is none, of the predicted one and then of each."""
    with warnings.catch_warnings():
        if _profile(model):
            warnings.simplefilter("ignore", UnusableColumnWarning)
        try:
            X = _for_the_model(model, features)
            labels = np.ravel(model.predict(X))
            if len(labels) != len(features):
                raise InputError("This model gives several labels or numbers for a row. Predict with it in Python.")
            scores = model.scores(X) if model.has_scores else None
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The model cannot predict for these rows. Its error was {type(error).__name__}: {error}"
            ) from error
    columns = {PREDICTION: pl.Series(labels.tolist())}
    name = PROBABILITY if hasattr(model, "predict_proba") else SCORE
    if scores is not None and (positive := positive_of(model)) is not None:
        columns[name] = pl.Series(scores[:, list(model.classes_).index(positive)])
    elif scores is not None and scores.shape[1] == len(model.classes_):
        columns[name] = pl.Series(scores[np.arange(len(labels)), (labels[:, None] == model.classes_).argmax(axis=1)])
        columns |= {f"{name}_{label}": pl.Series(own) for label, own in zip(model.classes_, scores.T, strict=True)}
    return pl.DataFrame(columns)


def positive_of(model: FinalModel) -> Label | None:
    """A model with no promise does not say, and then scikit-learn's second class stands for it."""
    if model.promise or not model.has_scores or len(model.classes_) != 2:
        return model.positive
    classes = list(map(plain, model.classes_))
    evident = evident_positive(classes)
    return classes[1 if evident is None else evident]


def remarks(model: FinalModel, features: pl.DataFrame, predictions: pl.DataFrame) -> Iterator[str]:
    if (positive := positive_of(model)) is not None:
        flagged = int((predictions[PREDICTION] == positive).sum())
        at = "" if model.threshold is None else f", at threshold {model.threshold!r}"
        yield f"{flagged:,} of them ({say.percent(flagged / len(features))}) are predicted {quote(positive)}{at}."
        yield from (f'"{name}" is for {quote(positive)}.' for name in predictions.columns[1:])
    if profile := _profile(model):
        yield from list(profile.shifts(features)) or ["No column has moved far from the training table."]
    else:
        yield "This model holds no promise, and no account of its training table, so nothing was checked."


def promise_verdicts(
    model: FinalModel,
    promise: Promise,
    predictions: pl.DataFrame,
    truth: pl.Series,
    groups: pl.Series | None,
    weights: pl.Series | None,
) -> list[str]:
    """On the rows that have a truth."""
    known, outputs = truth.is_not_null(), dict[str, Any]()
    truth, predictions = truth.filter(known), predictions.filter(known)
    if classes := [plain(label) for label in getattr(model, "classes_", [])]:
        labels = truth.unique().to_list()
        truth = truth.replace_strict(labels, pl.Series([as_class(classes, one) for one in labels], strict=False))
        if strange := [label for label in truth.unique() if label not in classes]:
            raise InputError(f"It has the class {listing(strange, 3)}, which the model does not know.")
        outputs = {"pos_label": promise.positive, "labels": classes}
    if len(scores := predictions.columns[1:]):
        outputs["y_score"] = predictions[scores[0]] if len(scores) == 1 else predictions[scores[1:]].to_numpy()
        outputs["score_type"] = "probability" if scores[0] == PROBABILITY else "margin"
    if groups is not None and not groups.filter(known).has_nulls():
        outputs["groups"] = groups.filter(known)
    if weights is not None:
        outputs["sample_weight"] = weights.filter(known)
    task: Any = promise.task
    found = evaluate(
        truth, predictions[PREDICTION], task=task, metrics=promise.checked, confidence=promise.confidence, **outputs
    )
    return list(promise.verdicts(found))
