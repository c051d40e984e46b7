"""The checks of a feature table that is back-tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truescore.analysis.findings import Finding
from truescore.analysis.gate import LEAK
from truescore.data.features import readable_columns
from truescore.data.identifiers import identifier_columns
from truescore.fitting.splits import Split
from truescore.selection.backtest.short_lags import RecentPast, long_lags, short_lags
from truescore.selection.dataset import Dataset
from truescore.selection.screening.table import Screening


@dataclass(frozen=True)
class BacktestScreening(Screening):
    """The screening of a back-test. Its series are meant to repeat, and no two of its rows are the same forecast."""

    @cached_property
    def _past(self) -> RecentPast | None:
        assert self.dataset.backtest is not None
        return RecentPast.of(self.dataset.backtest)

    def findings(self, splits: list[Split], built_in: bool) -> list[Finding]:
        """Return the findings about short lags, other leaks and identifiers."""
        backtest = self.dataset.backtest
        assert backtest is not None
        # The user's own models also get the columns that look like identifiers, so those are checked for lags too.
        columns = {name: column for name, column in self.columns.items() if name != backtest.series_column}
        lags = short_lags(columns, self._past) if self._past else []
        known = [*filter(None, [backtest.series_column]), *(long_lags(columns, self._past) if self._past else [])]
        named = {name for finding in lags for name in finding.columns}
        others = {name: column for name, column in self._features.items() if name not in named}
        return [*lags, *self._leaky_column(others, known), *self._identifier_column(built_in)]

    def passed(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """Return the codes of the checks that could run on this table, and found nothing."""
        ran = ("identifier-column", *([LEAK] if self._past else []))
        return tuple(code for code in super().passed(findings) if code in ran)


def screen_backtest(dataset: Dataset, described: list[str]) -> BacktestScreening:
    """Read the features of a back-test for its checks. `described` names the columns that are its time or weights."""
    assert dataset.backtest is not None
    series = dataset.backtest.series_column
    columns = {name: column for name, column in readable_columns(dataset.X).items() if name not in described}
    identifiers = [] if isinstance(dataset.X, np.ndarray) else identifier_columns(columns)
    return BacktestScreening(dataset, columns, [name for name in identifiers if name != series])
