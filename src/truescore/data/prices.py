"""What each kind of error costs the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from numbers import Real

from truescore.errors import InputError, arg, check_choice, quote, significant

COST = "cost"


@dataclass(frozen=True)
class Prices:
    """The cost of a false alarm, `fp`, and of a miss, `fn`."""

    fp: float
    fn: float

    @staticmethod
    def of(costs: Mapping[str, float]) -> "Prices":
        """Validate the argument `costs`."""
        if not isinstance(costs, Mapping) or not {"fp", "fn"} <= set(costs):
            raise InputError(
                f"{arg('costs')} needs the cost of both errors: fp for a false alarm and fn for a miss.",
                argument="costs",
            )
        for kind, price in costs.items():
            check_choice("costs", kind, ("fp", "fn"), "kind of error")
            if not isinstance(price, Real) or not 0 < price < inf:
                raise InputError(
                    f"In {arg('costs')}, {kind} must be a number above zero, but is {quote(price)}.", argument="costs"
                )
        return Prices(float(costs["fp"]), float(costs["fn"]))

    @property
    def note(self) -> str:
        """The sentence that states the prices."""
        return f"A false alarm costs {self.fp:g} and a miss {self.fn:g}."

    @property
    def advice(self) -> str:
        """The sentence that names the threshold which suits the prices."""
        threshold = significant(self.fp / (self.fp + self.fn), 3)
        return f"For calibrated probabilities, the cheapest threshold is {threshold}."
