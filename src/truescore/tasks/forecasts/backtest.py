"""The task of a back-test that truescore ran, whose history gives it MASE and a naive baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, once_for_all, who
from truescore.analysis.training import Training
from truescore.data.arrays import Categorical, Floats, Vector, decoded
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.errors import significant
from truescore.formulas.constants import MEDIAN
from truescore.formulas.metric import Metric
from truescore.formulas.regression import absolute_error
from truescore.io.saved_predictions import BASELINE_COLUMN, SCALE_COLUMN
from truescore.summaries.mean import Ratio
from truescore.tasks.forecasts.details import BIASED
from truescore.tasks.forecasts.task import Forecasts
from truescore.tasks.regression.bias import steady_bias
from truescore.tasks.regression.relative import MASE_NAMES, scale_free_error, share_metric
from truescore.tasks.regression.task import Regression

if TYPE_CHECKING:
    from truescore.selection.task_fitting import TaskFitting


def _shares(scored: Scored) -> Floats:
    """Return each row's weight in MASE, which makes every series count once at every cut-off."""
    assert scored.data.backtest is not None
    return scored.data.once(_shares, scored.data.backtest.shares)


def _scaled_error(scored: Scored) -> Floats:
    """Return each row's absolute error over its scale, times its weight in MASE."""
    assert scored.data.backtest is not None
    scales = scored.data.backtest.scales
    return absolute_error(scored).values() * _shares(scored) / np.where(scales > 0, scales, 1)


mase = share_metric(
    "mase",
    "MASE",
    "The average error as a multiple of how much each series used to change from one step, or one season, to the "
    "next. Every series counts equally.",
    Ratio(_scaled_error, "values", size=_shares),
    MEDIAN,
    "no series changed before its cut-off, so the errors have no scale",
)


@dataclass(frozen=True)
class BacktestForecasts(Forecasts):
    """The task of forecasting series from rolling cut-offs. `cutoffs` has one for each row of the input."""

    cutoffs: Categorical | None = None
    # Whether any tested row has a scale. If none has, MASE cannot be the main metric.
    has_scales: bool = True

    @property
    def default_metrics(self) -> tuple[str, ...]:
        return *(["mase"] if self.has_scales else []), "mae", "bias", "rmse", "wape"

    def own_metric(self, name: str) -> Metric | None:
        """Return MASE or a forecast's metric by name, or None for any other name."""
        return mase if name in MASE_NAMES else super().own_metric(name)

    def scale_free(self, data: Predictions, metric: str) -> str:
        """Flag slices by relative MAE in place of MASE, which grows with the horizon for any model."""
        return scale_free_error(data) if metric == mase.name else super().scale_free(data, metric)

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        """Yield a forecast's warnings, and those about forecasts that are steadily too low or too high."""
        yield from super().findings(assessment, fitted_here)
        yield from once_for_all(assessment, _biased_forecast)

    def saved_columns(self, data: Predictions) -> Any:
        """Return the truth and the forecasts, with each row's series, cut-off, horizon, baseline and scale."""
        assert data.baseline is not None and data.backtest is not None
        places = {"series": self.placing.series, "cutoff": self.cutoffs, "horizon": self.placing.horizon}
        columns: dict[str, Vector] = {
            name: decoded(column.take(data.places)) for name, column in places.items() if column
        }
        columns |= {BASELINE_COLUMN: data.baseline["values"], SCALE_COLUMN: data.backtest.scales}
        return Regression.saved_columns(self, data) | columns

    def baseline_columns(self, training: Training, data: Predictions) -> Any:
        """Return no columns, since a back-test's baseline is no constant and is among its `saved_columns`."""
        return {}

    def learning(self) -> "TaskFitting":  # type: ignore[override]
        """Return how regressors are fitted and read."""
        return Regression.learning(self)


def usual_slices(horizons: Any) -> dict[str, Any] | None:
    """Return what a back-test is sliced by where `by` is not given: the horizon, if there are several."""
    return {"horizon": horizons} if horizons is not None and len(np.unique(horizons)) > 1 else None


def _biased_forecast(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model's forecasts are too low or too high on average, beyond chance."""
    if bias := steady_bias(assessment, model):
        low, high = (significant(end, 3) for end in sorted((abs(bias.low), abs(bias.high))))
        yield Finding(
            BIASED,
            f"{who(assessment, model)} forecasts steadily too {'low' if bias.value > 0 else 'high'}, by "
            f"{significant(abs(bias.value), 3)} on average (interval {low} to {high}). These errors add up in totals "
            "over time or series. Check for a trend that the model cannot follow, or a transform of the target that "
            "shifts its mean.",
        )
