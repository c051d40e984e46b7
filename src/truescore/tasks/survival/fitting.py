"""How survival models are split, fitted, read and screened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Codes, Floats, Rows
from truescore.data.output import LONE_MODEL, Output
from truescore.data.rows import RowFacts
from truescore.errors import InputError, plural, quote
from truescore.fitting.models import ParameterLists
from truescore.fitting.readers import Arrays, joined
from truescore.fitting.splits import Split
from truescore.formulas.choice import metric_for
from truescore.formulas.metric import Metric
from truescore.selection.screening.target import Target
from truescore.tasks.classification.fitting import ByClass
from truescore.tasks.survival.estimators import gives_risks, predicts_time
from truescore.tasks.survival.follow_up import EVENT
from truescore.tasks.survival.horizons import listed
from truescore.tasks.survival.metrics import C_INDEX
from truescore.tasks.survival.predicting import CURVE_END, NEGATED, SurvivalModelReader
from truescore.tasks.survival.screening import DurationTarget, EventTarget, ResidualTarget
from truescore.tasks.survival.task import Survival


def _events(truth: Array) -> Codes:
    """Return 1 for each row that had the event, and 0 for each censored row."""
    return np.asarray(truth[:, 1] == EVENT, np.int32)


@dataclass(frozen=True)
class ByEvent(ByClass):
    """The stratification that gives every fold its share of the events."""

    description = "stratified by event"

    def of_rows(self, target: Array, folds: int) -> Rows:
        return _events(target).astype(np.int64)

    def of_groups(self, target: Array, groups: Codes, folds: int) -> Rows:
        return super().of_groups(_events(target), groups, folds)

    def fewer_folds(self, target: Array, usual: int) -> tuple[int, str] | None:
        """Return a fold for each event, and why, if there are fewer events than the `usual` folds."""
        events = int(_events(target).sum())
        return (events, f"only {events} rows have the event") if 2 <= events < usual else None


@dataclass(frozen=True)
class SurvivalFitting:
    """The fitting of estimators that work like scikit-survival's. It follows `TaskFitting`."""

    task: Survival
    stratification = ByEvent()
    smooth_metric = C_INDEX
    learners: ClassVar[Mapping[str, Callable[[], Any]]] = {}
    grids: ClassVar[Mapping[str, ParameterLists]] = {}

    def adapted(self, learner: Any) -> Any:
        return learner

    def target_for_models(self, truth: Array) -> Array:
        """Return the structured array that scikit-survival takes: whether each row had the event, and its time."""
        target = np.empty(len(truth), [("event", bool), ("time", float)])
        target["event"] = _events(truth)
        target["time"] = truth[:, 0]
        return target

    def reader(self, reads: str | None = None) -> SurvivalModelReader:
        return SurvivalModelReader(() if reads == "scores" else self.task.horizons)

    def output_of(self, parts: Sequence[Arrays]) -> Output:
        arrays = joined(parts)
        return self.task.output(arrays["scores"], arrays.get("risks"))

    def expected_output(self, model: Any) -> Output:
        horizons = self.task.horizons
        return self.task.output(np.zeros(1), np.zeros((1, len(horizons))) if horizons and gives_risks(model) else None)

    def perfect_output(self, truth: Array) -> Output:
        """Return the output of a model that knows when each event comes. A censored row outlasts its ties."""
        durations = truth[:, 0]
        has_event = _events(truth) == 1
        risks = has_event[:, None] & (durations[:, None] <= np.array(self.task.horizons))
        scores = np.where(has_event, -durations, -durations.max() - 1)
        return self.task.output(scores, risks.astype(float) if self.task.horizons else None)

    def coefficients(self, model: Any) -> Floats | None:
        """Return a Cox model's log hazard ratios, or None for a model whose `coef_` means something else.

        An SVM's coefficients point towards a later event, and a kernel SVM has one for each training row.
        """
        if predicts_time(model) or not hasattr(model, "predict_survival_function"):
            return None
        # Coxnet has a column for each penalty and predicts with the last. Componentwise boosting adds an intercept.
        table = np.asarray(model.coef_, float)
        return np.asarray((table if table.ndim == 1 else table[:, -1])[-getattr(model, "n_features_in_", 0) :])

    def screening_target(self, truth: Array) -> ResidualTarget:
        return ResidualTarget.of(truth[:, 0], _events(truth) == 1)

    def leak_targets(self, truth: Array) -> list[Target]:
        events = _events(truth)
        return [DurationTarget(np.ascontiguousarray(truth[:, 0]), events == 1), EventTarget(events)]

    def split_findings(self, truth: Array, splits: Sequence[Split], facts: RowFacts) -> list[Finding]:
        """Return no findings. A training part with no event fails to fit, and a test part with none has no score."""
        return []

    def split_notes(self, splits: Sequence[Split]) -> list[str]:
        return []

    def prediction_notes(self, model: str, parts: Sequence[Arrays]) -> Iterator[str]:
        """Yield a note if the model's predictions were negated, if it has no risks, or if its curves end too soon."""
        subject = "The model" if model == LONE_MODEL else f"Model {quote(model)}"

        def in_folds(count: int) -> str:
            return "" if count == len(parts) else f" in {count} of {plural(len(parts), 'fold')}"

        if negated := sum(NEGATED in part for part in parts):
            yield (
                f"{subject} declares{in_folds(negated)} that it predicts a time, so its score is minus that time. A "
                "higher score then means an earlier event."
            )
        horizons = self.task.horizons
        if horizons and (lacking := sum("risks" not in part for part in parts)):
            yield (
                f"{subject} has no survival function with its settings{in_folds(lacking)}, so it states no risks. "
                "Only the metrics of ranking apply."
            )
        ends = [part[CURVE_END].min() for part in parts if "risks" in part]
        if short := sum(end < horizons[-1] for end in ends):
            yield (
                f"{subject} was trained{in_folds(short)} on rows whose follow-up ends before the horizon "
                f"{listed(horizons[-1:])}. Its last risk was carried forward, and may be too low."
            )


def refuse_metrics_of_risks(task: Survival, names: Sequence[str | Metric]) -> None:
    """Refuse any of these metrics that reads risks, for models of which none states any."""
    for metric in (metric_for(task, name) for name in names):
        if metric.reads == "risks":
            raise InputError(
                f"{metric.name} needs risks, and no model has a survival function with its settings. Choose a metric "
                "of ranking, or a model such as Cox's. CoxnetSurvivalAnalysis needs fit_baseline_model=True.",
                argument="metrics",
            )
