"""Survival as a task. The truth has two columns: the duration, and 0 for censored, 1 for the event or 2 for another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, no_better_than_baseline, once_for_all
from truescore.analysis.training import Training
from truescore.data.arrays import Array, Floats, Rows, Vector, numbers
from truescore.data.labels import Label
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.data.task import UsualTask
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import Input, InputError, arg
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS
from truescore.tasks.inputs import model_suffix
from truescore.tasks.survival.checks import certain_risks, misstated_risks, reversed_score, thin_follow_up
from truescore.tasks.survival.details import SurvivalDetails
from truescore.tasks.survival.follow_up import EVENT
from truescore.tasks.survival.horizons import beyond_follow_up
from truescore.tasks.survival.measuring import (
    clinical_records,
    follow_up_record,
    missed_events,
    most_surprising,
    risk_groups,
)
from truescore.tasks.survival.metrics import OBSERVED_RISK, OF_RISKS, horizon_in, number_name, survival_metric

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting

# The default metrics of each horizon. The short output has the key ones at the last horizon, and ROC AUC at a few.
_KEY_AT_A_HORIZON = ("roc_auc", "brier_score", "oe_ratio", "calibration_slope")
_AT_A_HORIZON = ("roc_auc", *OF_RISKS)
_KEY_HORIZONS = 3


@dataclass(frozen=True)
class Survival(UsualTask):
    # They are in rising order, and a model's risks have a column for each.
    horizons: tuple[float, ...] = ()
    longest_duration: float = inf
    has_competing_events: bool = False
    # The label of the event of interest in the input.
    cause: Label = 1
    # A final model finds the outcomes of new rows by the duration's and the event's column, and any stated label.
    column_names: tuple[str, ...] = ()
    censored: Label | None = None
    name = "survival"
    outputs = ("scores", "risks", "rankings")
    has_threshold = False
    argument_names = MappingProxyType({"y_score": "score"})

    @property
    def default_metrics(self) -> tuple[str, ...]:
        """Harrell's C, the metrics of each horizon from the last one back, and Uno's C."""
        times = [number_name(horizon) for horizon in reversed(self.horizons)]
        by_horizon = (f"{metric}@{time}" for time in times for metric in _AT_A_HORIZON)
        return "c_index", *by_horizon, *(f"c_index_uno@{time}" for time in times[:1])

    @property
    def key_metrics(self) -> tuple[str, ...]:
        times = [number_name(horizon) for horizon in self.horizons[-_KEY_HORIZONS:]]
        at_last = (f"{metric}@{time}" for time in times[-1:] for metric in (*_KEY_AT_A_HORIZON, "c_index_uno"))
        return "c_index", *at_last, *(f"roc_auc@{time}" for time in times)

    @property
    def truth_columns(self) -> tuple[str, str]:
        return "duration", "event"

    def own_metric(self, name: str) -> Metric:
        """Return the survival metric of this name. No metric of another task suits censored rows."""
        if (horizon := horizon_in(name)) and horizon > self.longest_duration:
            message = f"{name} cannot be computed. {beyond_follow_up(horizon, self.longest_duration)}."
            raise InputError(message, argument="metrics")
        if metric := survival_metric(name, self.horizons):
            return metric
        raise InputError(self._no_such_metric(name), argument="metrics")

    def objection(self, metric: str, without_positive: str | None) -> str | None:
        return self._no_such_metric(metric) if metric in METRICS and METRICS[metric].is_built_in else None

    def _no_such_metric(self, name: str) -> str:
        time = number_name(self.horizons[-1]) if self.horizons else "365"
        if name in _AT_A_HORIZON:
            # A name that was typed is refused earlier, so this one comes from a preset or is a metric itself.
            return (
                f'The preset "clinical" and its metric {name} are for a binary outcome. Survival reports '
                f"discrimination, calibration and net benefit by default, so leave out {arg('metrics')}, or add a "
                f"horizon, as in {name}@{time}."
            )
        return (
            f"Survival has no metric {name}. Choose c_index, or add a horizon to c_index_uno, "
            f"{', '.join(_AT_A_HORIZON)} or net_benefit_20, as in roc_auc@{time}."
        )

    def strata(self, truth: Array) -> tuple[Rows, int]:
        return (truth[:, 1] == EVENT).view(np.int8), 2

    def output(self, scores: Floats | None, risks: Floats | None) -> Output:
        """Return the output of a model that has a score for each row, a matrix of risks by horizon, or both."""
        columns = {} if scores is None else {"scores": scores}
        if risks is not None:
            columns |= {"risks": risks, "rankings": risks}
        elif scores is not None and self.horizons:
            columns["rankings"] = np.broadcast_to(scores[:, None], (len(scores), len(self.horizons)))
        return Output(columns)

    def output_saying(self, by_row: Array, reads: str) -> Output:
        return self.output(by_row, None) if by_row.ndim == 1 else self.output(None, by_row)

    def best_constant(self, data: Predictions, reads: str, utility: Callable[[ArrayLike], float]) -> float:
        """Return 0, since a custom metric can read only scores, and every constant score ranks the rows alike."""
        return 0.0

    def unseen_rows(self, truth: Array, output: Output, reads: str) -> list[tuple[Rows, Array]]:
        """Return the earliest event, once with the lowest score and once with the highest."""
        row = np.array([np.where(truth[:, 1] == EVENT, truth[:, 0], inf).argmin()])
        return [(row, np.array([extreme(output[reads])])) for extreme in (np.min, np.max)]

    def plain_arguments(self, truth: Array, output: Output, reads: str) -> tuple[Array, Array]:
        return truth, output[reads]

    def shown_baseline(self, reads: str | None) -> Metric:
        return self.own_metric(f"brier_score@{number_name(self.horizons[-1])}" if self.horizons else "c_index")

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        yield from once_for_all(assessment, reversed_score, misstated_risks, certain_risks, no_better_than_baseline)
        yield from thin_follow_up(assessment)

    def bare_details(self) -> SurvivalDetails:
        return SurvivalDetails(self.horizons, self.cause)

    def details(self, assessment: Assessment, extras: Extras) -> SurvivalDetails:
        scored = {model: assessment.scored(model) for model in assessment.models}
        charted = scored if extras.has_charts else {}
        return SurvivalDetails(
            self.horizons,
            self.cause,
            follow_up_record(assessment.data),
            tuple(clinical_records(assessment, extras)),
            tuple(risk_groups(scored[model], model) for model in charted),
            tuple(row for model in scored for row in missed_events(scored[model], model, extras)),
        )

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        return most_surprising(scored, count)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        durations, outcomes = scored.data.truth[rows].T
        columns: dict[str, Vector] = {"duration": durations, "event": outcomes.astype(np.int64)}
        if "scores" in scored.output:
            columns["score"] = scored.output["scores"][rows]
        if "risks" in scored.output:
            risks = scored.output["risks"][rows].T
            columns |= {f"risk_{number_name(time)}": risk for time, risk in zip(self.horizons, risks, strict=True)}
        return columns

    def saved_columns(self, data: Predictions) -> dict[str, Vector]:
        columns: dict[str, Vector] = {"duration": data.truth[:, 0], "event": data.truth[:, 1].astype(np.int64)}
        for model, output in data.models.items():
            suffix = model_suffix(data, model)
            columns[f"score{suffix}"] = output["scores"]
            columns |= self._by_horizon(f"risk{suffix}", output["risks"]) if "risks" in output else {}
        return columns

    def baseline_columns(self, training: Training, data: Predictions) -> dict[str, Vector]:
        return self._by_horizon(OBSERVED_RISK.name, training.predictions(OBSERVED_RISK, data)) if self.horizons else {}

    def read_baseline(self, column: Callable[[str], Vector]) -> dict[str, Array]:
        risks = [numbers(column(name), Input("baseline", name)) for name in self._risk_names(OBSERVED_RISK.name)]
        return {OBSERVED_RISK.name: np.column_stack(risks)} if risks else {}

    def _risk_names(self, prefix: str) -> list[str]:
        return [f"{prefix}_{number_name(horizon)}" for horizon in self.horizons]

    def _by_horizon(self, prefix: str, risks: Array) -> dict[str, Vector]:
        """Return a matrix of risks as columns that are named `prefix` plus the horizon."""
        return dict(zip(self._risk_names(prefix), risks.T, strict=True))

    def learning(self) -> "TaskFitting":
        from truescore.tasks.survival.fitting import SurvivalFitting

        return SurvivalFitting(self)
