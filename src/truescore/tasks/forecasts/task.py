"""The forecasting task: a regression whose models may state quantiles."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NoReturn

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, no_better_than_baseline, once_for_all, who
from truescore.data.arrays import Array, Rows, Vector
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.document.details import Extras
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg, listing, plural
from truescore.formulas.metric import Metric
from truescore.tasks.forecasts.details import ForecastDetails, forecast_details
from truescore.tasks.forecasts.metrics import (
    central_percents,
    coverage,
    interval_score,
    pinball_loss,
    weighted_pinball_loss,
)
from truescore.tasks.forecasts.records import Placing, largest_losses
from truescore.tasks.regression.checks import heavy_tailed_errors
from truescore.tasks.regression.relative import (
    IN_THE_TARGETS_UNITS,
    scale_free_error,
    with_an_interval,
)
from truescore.tasks.regression.task import Regression
from truescore.tasks.task import NeverFitted

INTERVAL_NAME = r"(coverage|interval_score)_(\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class Forecasts(NeverFitted, Regression):
    """The task of forecasting series, by points or by quantiles at these `levels`."""

    levels: tuple[float, ...]
    placing: Placing
    name = "forecast"
    outputs: ClassVar[tuple[str, ...]] = ("values", "quantiles")

    @property
    def default_metrics(self) -> tuple[str, ...]:
        of_intervals = (
            f"{name}_{percent}" for percent in central_percents(self.levels) for name in ("coverage", "interval_score")
        )
        return "rmse", "mae", "wape", "relative_mae", "pinball_loss", *of_intervals

    def own_metric(self, name: str) -> Metric | None:
        """Return the forecast metric of this name, such as coverage_80, or None if it is not one.

        A metric of an interval is refused if the levels lack either of its ends.
        """
        if not (match := re.fullmatch(INTERVAL_NAME, name)):
            return next(
                (metric for metric in (pinball_loss, weighted_pinball_loss) if metric.name == name),
                super().own_metric(name),
            )
        percent = f"{float(match[2]):g}"
        if percent not in central_percents(self.levels):
            tail = (1 - float(percent) / 100) / 2
            raise InputError(
                f"{name} needs the quantiles {tail:g} and {1 - tail:g}, and the levels are "
                f"{listing(self.levels) or 'none'}.",
                argument="metrics",
            )
        return coverage(percent) if match[1] == "coverage" else interval_score(percent)

    def scale_free(self, data: Predictions, metric: str) -> str:
        """Name the metric by which to flag weak slices: a relative one, if `metric` grows with a series' size."""
        if metric.startswith((pinball_loss.name, "interval_score")):
            return weighted_pinball_loss.name
        metric = with_an_interval(data, metric)
        return scale_free_error(data) if metric in IN_THE_TARGETS_UNITS else metric

    def output_saying(self, by_row: Array, reads: str) -> Output:
        """Wrap a baseline's predictions as an output, whose one column is named by `reads`."""
        return Output({reads: by_row})

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        """Yield a regression's warnings, and those about narrow intervals and crossing quantiles."""
        checks = [no_better_than_baseline, self._narrow_intervals, _crossing_quantiles]
        return once_for_all(assessment, *checks, *([heavy_tailed_errors] if assessment.main.reads == "values" else []))

    def _narrow_intervals(self, assessment: Assessment, model: str) -> Iterator[Finding]:
        """Yield a finding for the narrowest interval that surely holds fewer true values than it states."""
        for percent in central_percents(self.levels):
            estimate = assessment.robust().estimate(model, coverage(percent))
            if estimate.high < float(percent) / 100:
                yield Finding(
                    "narrow-intervals",
                    f"{who(assessment, model)} has {percent}% bands that hold only {estimate.value:.0%} of the "
                    f"actual values (interval {estimate.low:.0%} to {estimate.high:.0%}). The model is surer than it "
                    "should be. Widen the bands, for example by conformal calibration on back-tests.",
                )
                return

    def learning(self) -> NoReturn:
        """Refuse to fit, since only a back-test says how far ahead to forecast."""
        raise InputError(
            f"Forecasts are cross-validated by a back-test. Set {arg('time')} and {arg('horizon')}, or leave "
            f"{arg('task')} out.",
            argument="task",
        )

    def bare_details(self) -> ForecastDetails:
        return ForecastDetails(levels=self.levels)

    def details(self, assessment: Assessment, extras: Extras) -> ForecastDetails:
        return forecast_details(assessment, self.placing, extras)

    def worst_rows(self, scored: Scored, count: int) -> Rows:
        """Return the indices of the `count` worst rows, by absolute error or, with no points, by pinball loss."""
        if "values" in scored.output:
            return super().worst_rows(scored, count)
        return largest_losses(scored, count)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return these rows' truth and, where the model gave them, its points, residuals and quantiles."""
        output = scored.output
        columns: dict[str, Vector] = {"truth": scored.data.truth[rows]}
        if "values" in output:
            columns |= super().row_columns(scored, rows)
        if "quantiles" in output:
            columns |= {
                f"q{level:g}": quantile
                for level, quantile in zip(self.levels, output["quantiles"][rows].T, strict=True)
            }
        return columns


@in_each_run
def _crossing_quantiles(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model puts a lower quantile above a higher one in any row."""
    data = assessment.data
    if "quantiles" not in data.models[model]:
        return
    if crossed := int(np.count_nonzero((np.diff(data.models[model]["quantiles"]) < 0).any(axis=1))):
        yield Finding(
            "crossing-quantiles",
            f"{who(assessment, model)} puts a lower quantile above a higher one in {crossed:,} of "
            f"{plural(len(data), 'forecast')}. The quantiles were scored as given. Check that no "
            "columns are swapped, and sort each row's quantiles.",
        )
