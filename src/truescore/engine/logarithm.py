"""The natural logarithm for kernels, which cannot call the C library's. It is also faster on many values."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.compiling import FLOAT, inlined, kernel, writes

_LOG_2 = float(np.log(2))
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
_MANTISSA_BITS = 52


@inlined
def log(value: float) -> float:
    """Return the logarithm of a positive, finite and normal float, to within a few units of its last digit."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    # What is left lies between √½ and √2, where the series of artanh soon ends.
    rest = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    series = 0.0
    for power in range(21, 0, -2):
        series = series * (ratio * ratio) + 1 / power
    return float(np.int32(exponent) * _LOG_2 + 2 * ratio * series)


@kernel(writes(np.float64), FLOAT)
def negative_logs(probabilities: Floats, margin: float) -> None:
    """Replace each probability with its negative logarithm, after moving it at least `margin` away from 0 and 1."""
    for row in range(len(probabilities)):
        value = probabilities[row]
        value = margin if value < margin else value
        value = 1 - margin if value > 1 - margin else value
        probabilities[row] = -log(value) if value == value else value
