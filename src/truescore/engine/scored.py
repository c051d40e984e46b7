"""One model on one set of rows, remembering each summary so that metrics share it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.predictions import Output, Predictions, Reads
from truescore.engine import kernels
from truescore.engine.threads import spans

Value = TypeVar("Value")


class Need(Protocol):
    """What a metric is computed from."""

    @property
    def reads(self) -> Reads: ...

    def summarise(self, scored: "Scored") -> Any: ...


@dataclass(eq=False)
class Memo:
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: object, compute: Callable[[], Value], keep: bool = True) -> Value:
        if not keep:
            return compute()
        if key not in self._known:
            self._known[key] = compute()
        return cast(Value, self._known[key])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def forget(self) -> None:
        """Free what is remembered now: it refers back here, so it would otherwise wait for the garbage collector."""
        self._known.clear()


@dataclass(eq=False)
class Scored(Memo):
    data: Predictions
    output: Output

    def summary(self, need: Need) -> Any:
        return self.once(need, lambda: need.summarise(self))

    def read(self, reads: Reads) -> Floats:
        return cast(Floats, getattr(self.output, reads))

    def score_for(self, label: int) -> Floats:
        """The scores that rank one class against the rest."""
        scores = self.read("scores")
        if scores.ndim == 2:
            return np.ascontiguousarray(scores[:, label])
        return scores if label == self.data.positive else -scores

    def take(self, rows: Rows, part: Predictions) -> "Scored":
        """The same model on some rows, whose Predictions are `part`."""
        name = next((name for name, output in self.data.models.items() if output is self.output), None)
        return Scored(part, self.output.take(rows) if name is None else part.models[name])


def table_of(blocks: Codes | None, cells: Rows | None, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    """The rows' total weight in each block and cell."""
    table = np.zeros(shape)
    rows = max(len(array) for array in (blocks, cells, weights) if array is not None)
    # In pieces, so that widening a narrow or constant array never copies all of it.
    for span in spans(rows, 1 << 17):
        kernels.tabulate(
            kernels.NO_CODES if blocks is None else blocks[span],
            kernels.NO_CODES if cells is None else np.ascontiguousarray(cells[span], np.int32),
            kernels.NO_FLOATS if weights is None else np.ascontiguousarray(weights[span]),
            table,
        )
    return table
