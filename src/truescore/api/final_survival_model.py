"""The final model of a survival task. Saved models name this module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from truescore.api.final_model import FinalModel, predict_usable_rows
from truescore.api.promise import Promise
from truescore.api.survival import evaluate_survival
from truescore.api.types import Column, Features
from truescore.api.verdicts import Verdict
from truescore.data.arrays import Floats
from truescore.errors import InputError, arg, quote
from truescore.fitting.intake import NewRows
from truescore.fitting.problem import private_copy
from truescore.formulas.choice import metric_for
from truescore.tasks.inputs import times_to_event
from truescore.tasks.survival.estimators import gives_risks
from truescore.tasks.survival.horizons import SAME_UNIT, read_horizons
from truescore.tasks.survival.metrics import C_INDEX, horizon_in, number_name
from truescore.tasks.survival.predicting import risks_of, scores_of
from truescore.tasks.survival.task import Survival

RISK_PREFIX = "risk_"


class FinalSurvivalModel(FinalModel):
    """A final model whose `predict` is a risk score, where higher means an earlier event.

    Where the estimator predicts a time, the score is minus that time. `estimator.predict` gives the time itself.
    """

    @property
    def classes_(self) -> NoReturn:
        # One of scikit-survival's SVMs is a classifier inside.
        raise AttributeError("A survival model has no classes.")

    @property
    def horizons(self) -> tuple[float, ...]:
        """The horizons at which the model's risks were cross-validated. It is empty for a model with no risks."""
        return self.promise.horizons if self.promise and gives_risks(self.estimator) else ()

    def labels_of(self, rows: NewRows) -> Floats:
        """Return the risk scores for a table that `read` has prepared."""
        return predict_usable_rows(rows, lambda inputs: scores_of(self.estimator, private_copy(inputs)), ())

    def scores_of(self, rows: NewRows) -> Floats:
        return self.labels_of(rows)

    def predict_risk(self, X: Features, horizons: float | Iterable[float] | None = None) -> dict[float, Floats]:
        """Return {horizon: each row's probability of the event by then}, which `evaluate_survival` takes as `risk`.

        The default horizons are those that were cross-validated.
        """
        if not gives_risks(self.estimator):
            raise InputError("This model has no survival function with its settings, so it gives only `predict`.")
        times = read_horizons(horizons) or list(self.horizons)
        if not times:
            raise InputError(f"Give the times of the risks as {arg('horizons')}.", argument="horizons")
        return self.risks_of(self._read_and_warn(X), times)

    def risks_of(self, rows: NewRows, horizons: Iterable[float]) -> dict[float, Floats]:
        """Return `predict_risk` for a table that `read` has prepared."""
        times = list(horizons)
        risks = predict_usable_rows(rows, partial(self._risks, times), (len(times),)) if times else np.empty((0, 0))
        return dict(zip(times, risks.T, strict=True))

    def _risks(self, horizons: list[float], inputs: Any) -> Floats:
        """Return the risks for prepared inputs, and refuse a horizon that the training rows say nothing about."""
        risks, ends = risks_of(self.estimator, inputs, horizons)
        if max(horizons) > ends.min():
            raise InputError(
                f"The horizon {number_name(max(horizons))} is beyond the follow-up of the training rows, which ends at "
                f"{ends.min():.10g}. {SAME_UNIT} If they are, choose an earlier horizon.",
                argument="horizons",
            )
        return risks

    def predict_interval(self, X: Features) -> NoReturn:
        """Refuse, since a censored time gets no prediction interval."""
        raise InputError("A survival model gives no prediction intervals. For risks by a time, use predict_risk.")

    def score(self, X: Features, y: Column, sample_weight: Column | None = None) -> float:
        """Return Harrell's C on a structured array of (event, time), as in scikit-survival."""
        if not (times := times_to_event(y)):
            raise InputError(f"{arg('y')} must be a structured array of (event, time).", argument="y")
        scores = self.labels_of(self._all_usable(X))
        return evaluate_survival(times.duration, times.event, scores, sample_weight=sample_weight)[C_INDEX].value


def survival_promise(promise: Promise, task: Survival) -> Promise:
    """Add what it takes to state risks for new rows, and to check the main metric on them."""
    checkable = [name for name in promise.expected if name == C_INDEX or horizon_in(name)]
    duration, event = task.column_names or (None, None)
    return replace(
        promise,
        target=duration,
        checked=tuple(checkable[:1]),
        target_columns=(),
        horizons=task.horizons,
        event=event,
        # A flag may be 0 and 1 in a file.
        cause=1 if task.cause is True else task.cause,
        censored=task.censored,
    )


def survival_verdicts(
    promise: Promise, table: pl.DataFrame, duration: pl.Series, event: pl.Series, roles: Mapping[str, pl.Series]
) -> list[Verdict]:
    """Return verdicts on whether new rows bear out the promise.

    `table` has the scores and then the risks, and `roles` holds any groups and weights of the rows.
    """
    times = [time for name in promise.checked if (time := horizon_in(name))]
    risks = {time: table[name] for time in times if (name := RISK_PREFIX + number_name(time)) in table.columns}
    evaluation = evaluate_survival(
        duration,
        event,
        score=table.to_series(),
        risk=risks or None,
        cause=1 if promise.cause is None else promise.cause,
        censored=promise.censored,
        sample_weight=roles.get("sample_weight"),
        groups=groups if (groups := roles.get("groups")) is not None and not groups.has_nulls() else None,
        metrics=promise.checked,
        confidence=promise.confidence,
    )
    task = evaluation._source.assessment.data.task
    if isinstance(task, Survival) and task.has_competing_events:
        raise InputError(f"Column {quote(promise.event)} has several kinds of event, and the model knows only one.")
    return list(promise.verdicts(evaluation, [metric_for(task, name) for name in promise.checked]))
