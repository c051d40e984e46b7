"""A fitted survival model's score, and its risk of the event by each horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from truescore.data.arrays import Floats
from truescore.fitting.problem import private_copy, row_count, take_rows
from truescore.fitting.readers import Arrays, Fitted, finite
from truescore.tasks.survival.estimators import gives_risks, layers, predictor_and_input, predicts_time

# These arrays have a value for each row. The first is there only if `predict` is a time.
NEGATED = "(negated)"
CURVE_END = "(end of the survival curve)"
# A model returns each row's whole curve, with a step for each training time. This many steps are held at once.
_STEPS_AT_A_TIME = 1_000_000
_ROUNDING = 1e-6
_TAIL = 0.05


@dataclass(frozen=True)
class SurvivalModelReader:
    """Reads a fitted model's scores and, if it has a survival function, its risks at the horizons."""

    horizons: tuple[float, ...]
    contained: ClassVar[bool] = True

    @property
    def width(self) -> int:
        return 2 + len(self.horizons)

    def read(self, fitted: Fitted) -> Arrays:
        model = fitted.final
        rows = len(fitted.truth)
        scores = _finite_scores(fitted)
        if fitted.on_training_rows:
            scores = _standardised(scores, _finite_scores(fitted.on_training_rows()))
        arrays: Arrays = {"scores": scores}
        if predicts_time(model):
            arrays[NEGATED] = np.ones(rows, bool)
        if self.horizons and gives_risks(model):
            arrays["risks"], arrays[CURVE_END] = risks_of(model, fitted.transformed(), self.horizons)
        return arrays


def _finite_scores(fitted: Fitted) -> Floats:
    rows = len(fitted.truth)
    return finite(scores_of(fitted.final, fitted.transformed()), rows).reshape(rows)


def _standardised(scores: Floats, of_training_rows: Floats) -> Floats:
    """Return the scores in standard deviations from the mean score of the training rows, which keeps their order.

    A survival score has no fixed level: a column of years can shift Cox's by far more between two folds than it varies
    within them. Intervals, slices and risk groups compare rows across folds, and so need one scale.
    """
    # A few predicted times can be huge.
    usual = of_training_rows.clip(*np.quantile(of_training_rows, [_TAIL, 1 - _TAIL]))
    return np.asarray((scores - usual.mean()) / (usual.std() if np.ptp(usual) else 1.0))


def scores_of(model: Any, X: Any) -> Floats:
    """Return the model's `predict`, negated if the model declares it to be a time, so that higher means earlier."""
    # A forest builds every row's curve to score it. Other models may rank the rows that they get, and so get them all.
    batches = _batches(model, X) if gives_risks(model) else [X]
    predicted = np.concatenate([np.asarray(model.predict(batch), float) for batch in batches])
    return -predicted if predicts_time(model) else predicted


def risks_of(model: Any, X: Any, horizons: Sequence[float]) -> tuple[Floats, Floats]:
    """Return each row's risk of the event by each horizon, and the time at which the row's survival curve ends."""
    predictor, inputs = predictor_and_input(model, private_copy(X))
    times = np.asarray(horizons, float)
    read = [
        _survival_at(curve, times)
        for batch in _batches(predictor, inputs)
        for curve in predictor.predict_survival_function(batch)
    ]
    survival = np.array([values for values, _ in read])
    if not ((survival >= -_ROUNDING) & (survival <= 1 + _ROUNDING)).all():
        raise ValueError("The model's survival function is not a probability from 0 to 1 at every horizon.")
    return 1 - survival.clip(0, 1), np.array([end for _, end in read])


def _survival_at(curve: Any, times: Floats) -> tuple[Floats, float]:
    """Return a survival curve's values at these times, and the time of its last step.

    An event at a horizon counts as by that horizon. Before the first step nobody has had the event, though
    scikit-survival returns the first step's value there. After the last step, where it raises, the curve stays flat.
    """
    if not callable(curve):
        raise TypeError("predict_survival_function must return a function of time for each row.")
    if not hasattr(curve, "x"):
        return np.array([float(curve(time)) for time in times]), np.inf
    steps = np.searchsorted(curve.x, times, "right") - 1
    values = getattr(curve, "a", 1.0) * np.asarray(curve.y)[steps] + getattr(curve, "b", 0.0)
    return np.where(steps < 0, 1.0, values), float(curve.x[-1])


def _batches(model: Any, X: Any) -> Iterator[Any]:
    """Yield the rows in batches whose survival curves fit in little memory."""
    rows = row_count(X) or 0
    steps = max(len(getattr(layer, "unique_times_", ())) for layer in layers(model))
    size = max(_STEPS_AT_A_TIME // steps, 1) if steps else rows
    if rows <= size:
        yield X
    else:
        yield from (take_rows(X, np.arange(start, min(start + size, rows))) for start in range(0, rows, size))
