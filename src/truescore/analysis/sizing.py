"""The smallest test that reaches a goal, in rows or groups, training runs and human labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import TypeAlias

from msgspec.structs import replace as with_fields

from truescore.analysis.label_variance import LabelVariance
from truescore.data.clusters import MIN_CLUSTERS
from truescore.inference.power import MOST, Noise, fewest

# It says whether a test is enough, given its noise, its rows as a multiple of the pilot's, and any number of runs.
Goal: TypeAlias = Callable[[Noise, float, int | None], bool]
# Only rows or only runs are added, unless that takes this many times the growth that adding both would take.
_ALONE_IS_SIMPLER = 2
_MOST_RUNS = 10_000
# With fewer, the verdicts between recipes have not been measured.
_FEWEST_RUNS = 3


@dataclass(frozen=True)
class Size:
    """A test that is enough. `units` counts its groups or, where rows are not in groups, its rows."""

    units: int
    runs: int | None = None
    labels: int | None = None
    # With runs: the units that would do at the pilot's runs, and the runs at its units. None means that none would.
    units_alone: int | None = None
    runs_alone: int | None = None


def size_in_rows(goal: Goal, noise: Noise, units: int, least: int) -> Size | None:
    """Return the smallest test of at least `least` units that is enough, where the pilot has so many `units`."""
    needed = fewest(lambda size: goal(noise, size / units, None), least)
    return None if needed is None else Size(needed)


def size_with_runs(goal: Goal, noise: Noise, units: int, least: int) -> Size | None:
    """Return units and runs of each recipe that are enough together, and how many of either would do alone."""
    runs = max(_FEWEST_RUNS, *(spread.count for spread in noise.sources.spreads))

    def units_for(count: int | None) -> int | None:
        return fewest(lambda size: goal(noise, size / units, count), least)

    runs_alone = fewest(lambda count: goal(noise, 1, count), _FEWEST_RUNS, _MOST_RUNS)
    # Both grow by the same factor, and then the units are cut to what those runs need.
    balanced = fewest(lambda count: goal(noise, count / runs, count), runs, MOST // units)
    if balanced is None:
        return None
    sizes = [(units_for(runs), runs), (units, runs_alone and max(runs_alone, runs))]
    growths = {(size, count): max(size / units, count / runs) for size, count in sizes if size and count}
    simplest = min(growths, key=growths.__getitem__, default=None)
    if simplest is None or growths[simplest] > _ALONE_IS_SIMPLER * balanced / runs:
        simplest = units_for(balanced) or ceil(units * balanced / runs), balanced
    return Size(*simplest, units_alone=units_for(None), runs_alone=runs_alone)


def size_in_labels(goal: Goal, noise: Noise, labelled: LabelVariance, units: int) -> Size | None:
    """Return the fewest human labels of each model that are enough. New items are added only once all have a label."""
    variance = noise.sources.over_rows
    # Models that disagree more than the pilot's do so on every item, whether or not it has a label.
    floor = max(labelled.floor, variance * labelled.labels / labelled.items)
    labelled = replace(labelled, variance=variance, floor=floor)

    def is_enough(labels: int) -> bool:
        growth = labels / labelled.labels
        clusters = min(noise.sources.rows_dof + 1, units * max(labels / labelled.items, 1) / growth)
        sources = replace(noise.sources, over_rows=labelled.at(labels) * growth, rows_dof=clusters - 1)
        return goal(with_fields(noise, sources=sources), growth, None)

    labels = fewest(is_enough, MIN_CLUSTERS)
    return None if labels is None else Size(max(units, ceil(units * labels / labelled.items)), labels=labels)
