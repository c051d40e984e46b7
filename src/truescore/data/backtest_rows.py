"""What a back-test knows of each forecast from the history before its cut-off."""

from dataclasses import dataclass, replace

import numpy as np

from truescore.data.arrays import Floats, Rows


@dataclass(frozen=True, eq=False)
class BacktestRows:
    """Each row's scale for MASE, and the forecast that the row belongs to."""

    # The series' mean absolute seasonal difference up to the row's cut-off. It is 0 where the history gives no scale.
    scales: Floats
    # The rows of one series and one cut-off share a number.
    cells: Rows
    # The baseline as sentences name it, such as "the naive forecast".
    baseline_name: str | None = None

    def take(self, rows: Rows) -> "BacktestRows":
        return replace(self, scales=self.scales[rows], cells=self.cells[rows])

    def shares(self) -> Floats:
        """Return each row's share of its series and cut-off, or 0 for a row that has no scale."""
        _, cells, sizes = np.unique(self.cells, return_inverse=True, return_counts=True)
        return np.asarray((self.scales > 0) / sizes[cells])
