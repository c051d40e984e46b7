"""Predicted and true numbers, on the scale that they are scored on."""

from collections.abc import Callable

import numpy as np

from truescore.data.arrays import Floats, Vector, numbers
from truescore.engine.losses import sum_of_squares
from truescore.errors import Input, arg, check_choice

_UNDO_LOG: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
}
# The square of anything larger overflows.
_LARGEST = 1e150


def on_scale(column: Vector, name: Input, log_target: str | None) -> Floats:
    """Read a column as numbers, undo the log that `log_target` names, and refuse values too large to square."""
    if log_target is None and isinstance(column, np.ndarray) and column.ndim == 1:
        if column.dtype.kind in "biu" or column.dtype == np.float32:
            # These types cannot hold too large a value.
            return numbers(column, name)
        # One pass shows that every value is finite and small enough.
        if column.dtype == np.float64 and sum_of_squares(as_given := np.ascontiguousarray(column)) <= _LARGEST**2:
            return as_given
    values = numbers(column, name)
    subject = str(name)
    if log_target is not None:
        check_choice("log_target", log_target, _UNDO_LOG)
        subject = f"With the log undone by {arg('log_target')}, {name}"
        with np.errstate(over="ignore"):
            values = _UNDO_LOG[log_target](values)
    if max(values.max(), -values.min()) > _LARGEST:
        row = int(np.argmax(np.abs(values) > _LARGEST))
        raise name.error(f"{subject} has values beyond 1e150, whose squares overflow. Rescale them.", row)
    return values
