"""The result of `monitor`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NoReturn

import polars as pl
from msgspec.structs import replace as with_fields

from truescore.analysis.gate import Accept
from truescore.analysis.period_status import allowing_for_labels
from truescore.analysis.requirements import RuleResult
from truescore.analysis.scores import Scores
from truescore.api.evaluation import Evaluation
from truescore.api.sources import Computed, Recorded
from truescore.document.details import Extras, Report
from truescore.document.records import MonitoringRecord
from truescore.errors import InputError

_PERIODS = {
    **{"period": pl.String, "rows": pl.Int64, "metric": pl.String},
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    **{"status": pl.String, "labelled": pl.Int64, "start": pl.Date, "reason": pl.String},
}


@dataclass(frozen=True, eq=False)
class AllPeriods(Computed):
    """The source for all labelled rows. They are regrouped by period, so no row can be named by its position."""

    def report(self, extras: Extras) -> Report:
        report = super().report(extras)
        details: Any = report.details
        return replace(report, details=with_fields(details, mistakes=type(details.mistakes)()))


def _no_single_rows() -> InputError:
    return InputError("Monitoring does not list single rows. Evaluate the model's predictions on the rows of interest.")


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Evaluation):
    """How a saved model has done, period by period.

    Indexing gives the score on all labelled rows, as in `watch["roc_auc"]`. `check` and `require` judge the latest
    period that has labels.
    """

    # This evaluates that latest period. A loaded result has only its recorded figures.
    _latest: Evaluation | None = None

    @property
    def _record(self) -> MonitoringRecord:
        assert self._source.document.monitoring is not None
        return self._source.document.monitoring

    @property
    def periods(self) -> pl.DataFrame:
        """A table with a row for each period and each part of the promise, the main metric first.

        `status` is "as expected", "worse", "better" or "no labels". The last also stands where the labels so far cannot
        judge the metric. `reason` gives the evidence or the obstacle, and `labelled` counts the rows that were scored.
        """
        rows = [
            (
                *(period.period, period.rows, figure.metric, figure.value, figure.low, figure.high, figure.status),
                *(period.labelled, date.fromisoformat(period.start), figure.reason),
            )
            for period in self._record.periods
            for figure in period.figures
        ]
        return pl.DataFrame(rows, _PERIODS, orient="row").fill_nan(None)

    @property
    def moved(self) -> pl.DataFrame:
        """A table of the columns that have moved far from training: the `period`, the `column` and its `change`."""
        rows = [(period.period, move.column, move.change) for period in self._record.periods for move in period.moved]
        return pl.DataFrame(rows, dict.fromkeys(("period", "column", "change"), pl.String), orient="row")

    @property
    def status(self) -> str:
        """The status of the latest period that has labels, or "no labels" if no period has any."""
        return (self._record.latest or self._record.periods[-1]).status

    def mistakes(self, model: str | None = None, *, n: int = 10) -> NoReturn:
        """Refuse, since monitoring does not keep the rows' positions in the table."""
        raise _no_single_rows()

    def inspect(self, rows: int | Iterable[int], model: str | None = None) -> NoReturn:
        """Refuse, since monitoring does not keep the rows' positions in the table."""
        raise _no_single_rows()

    @property
    def _scores_for_rules(self) -> Scores:
        if self._latest:
            return self._latest._source.scores
        record = self._record
        if record.ruled is None:
            return self._source.scores
        document = with_fields(
            self._source.document, metrics=record.latest_metrics, comparisons=record.latest_comparisons
        )
        return Recorded(replace(self._brief_report, document=document), remedy="Monitor the data again.")

    def check(self, *rules: str | Iterable[str], accept: Accept = None) -> list[RuleResult]:
        """Check rules on the latest period that has labels, and return whether each holds, fails or is not shown."""
        latest = self._record.ruled
        return allowing_for_labels(super().check(*rules, accept=accept), bool(latest and latest.has_uneven_labels))
