"""Judging a rule on the slices of a column: in each of them, or on how far they differ."""

from collections.abc import Mapping, Sequence
from math import inf, isnan, nan

import numpy as np

from truescore.analysis.disparity import gap, ratio
from truescore.analysis.judging import FAILS, HOLDS, NOT_SHOWN, Judged, judge
from truescore.analysis.rules import GAP, Bar, Rule
from truescore.analysis.scores import Figure, SliceFigure
from truescore.data.clusters import MIN_CLUSTERS
from truescore.data.slicing import is_range_of_ids
from truescore.errors import plural, quote
from truescore.inference.estimate import Estimate

# Slices that are too small to judge are looked at together once they hold this share of the rows.
_SIZABLE_SHARE = 0.1


def judge_slices(slices: Sequence[SliceFigure], rule: Rule, bar: Bar, by: str, alpha: float) -> Judged:
    """Judge the rule on the slices of the column `by`. The figure is the worst slice's, or the gap or ratio."""
    figures = _counted_figures(slices, rule, bar)
    if len(figures) < (2 if rule.disparity else 1):
        how_many = "only one" if figures else "no"
        return Judged(Estimate(nan), NOT_SHOWN, (f"{how_many} slice of {quote(by)} is large enough to judge",))
    judged = (
        _judge_disparity(figures, rule, bar, by, alpha)
        if rule.disparity
        else _judge_worst_slice(figures, rule, bar, by)
    )
    if judged.result == HOLDS and (blind_spot := _blind_spot(slices, figures, rule, bar, by)):
        return Judged(judged.figure, NOT_SHOWN, (blind_spot,))
    left_out = len(slices) - len(figures)
    skipped = [f"{plural(left_out, 'slice')} too small to judge"] if left_out else []
    return Judged(judged.figure, judged.result, (*judged.remarks, *skipped))


def _counted_figures(slices: Sequence[SliceFigure], rule: Rule, bar: Bar) -> dict[str, Figure]:
    """Return the figures that the rule must hold on, by the name of their slice."""
    figures = {part.name: part.figure() for part in slices if part.rows >= MIN_CLUSTERS}
    judged_names = {part.name for part in slices if part.is_judged} & set(figures)
    if rule.disparity or not judged_names:
        return figures
    # A slice of too few groups is spared its wide interval, but not a value that misses the bar.
    return {name: figure for name, figure in figures.items() if name in judged_names or rule.misses(figure.value, bar)}


def _judge_worst_slice(figures: Mapping[str, Figure], rule: Rule, bar: Bar, by: str) -> Judged:
    """Judge the rule on each slice, and return the outcome of the one that fares worst.

    Each slice must pass, so their number costs no confidence.
    """
    by_slice = {name: judge(figure, rule, bar) for name, figure in figures.items()}
    name = min(by_slice, key=lambda name: _worst_first_key(by_slice[name], rule))
    worst = by_slice[name]
    return Judged(worst.figure, worst.result, (f"the worst slice is where {by} is {quote(name)}", *worst.remarks))


def _worst_first_key(judged: Judged, rule: Rule) -> tuple[int, float]:
    """Return a sort key that puts the worst result first, and then the bound that lies furthest on the wrong side."""
    bound = judged.figure.low if ">" in rule.comparison else -judged.figure.high
    return (FAILS, NOT_SHOWN, HOLDS).index(judged.result), -inf if isnan(bound) else bound


def _judge_disparity(figures: Mapping[str, Figure], rule: Rule, bar: Bar, by: str, alpha: float) -> Judged:
    """Judge the rule on the gap or the ratio between slices, and name the lowest and the highest of them."""
    if lacking := {name: figure for name, figure in figures.items() if isnan(figure.low)}:
        return Judged(Estimate(nan), NOT_SHOWN, _judge_worst_slice(lacking, rule, bar, by).remarks)
    measure = gap if rule.disparity == GAP else ratio
    judged = judge(measure(list(figures.values()), alpha), rule, bar)
    lowest, *_, highest = sorted(figures, key=lambda name: figures[name].value)
    where = f"the metric is lowest where {by} is {quote(lowest)}, and highest where {by} is {quote(highest)}"
    return Judged(judged.figure, judged.result, (where, *judged.remarks))


def _blind_spot(
    slices: Sequence[SliceFigure], figures: Mapping[str, Figure], rule: Rule, bar: Bar, by: str
) -> str | None:
    """Say what could hide a failure, although the rule holds on the slices that it looked at."""
    if any(is_range_of_ids(by, part.name) for part in slices):
        return (
            f"the values of {quote(by)} may be ids, and they were sliced into ranges, where a failing id could hide. "
            "Merge the ids into fewer groups. If the values are amounts, give the column a name such as "
            f"{quote(f'{by}_value')}"
        )
    if not any(part.is_judged and part.name in figures for part in slices):
        return (
            f"no slice of {quote(by)} has {MIN_CLUSTERS} groups or blocks of time inside it and {MIN_CLUSTERS} "
            "outside it"
        )
    left_out = [part for part in slices if part.name not in figures]
    share_of_rows = sum(part.rows for part in left_out) / sum(part.rows for part in slices)
    share_of_weight = sum(part.weight for part in left_out) / sum(part.weight for part in slices)
    if left_out and isnan(share_of_weight):
        return f"this result does not record the weight of the slices of {quote(by)} that are too small to judge"
    share = max(share_of_rows, share_of_weight)
    subject = "rows lie" if share == share_of_rows else "weight lies"
    unjudged = f"{share:.0%} of the {subject} in slices of {quote(by)} that are too small to judge"
    if share >= 0.5:
        return f"{unjudged}. Merge the small slices, or add rows"
    if share >= _SIZABLE_SHARE and rule.misses(_value_with_small_slices(left_out, figures, rule), bar):
        return f"{unjudged}, and together those slices miss the bar"
    return None


def _value_with_small_slices(left_out: Sequence[SliceFigure], figures: Mapping[str, Figure], rule: Rule) -> float:
    """Return the rule's value if the slices that were left out counted as one, at the mean of their values."""
    values = np.array([part.figure().value for part in left_out])
    is_defined = ~np.isnan(values)
    if not is_defined.any():
        return nan
    weights = np.array([part.weight for part in left_out])
    together = float(np.average(values[is_defined], weights=weights[is_defined]))
    if not rule.disparity:
        return together
    every_value = [together, *(figure.value for figure in figures.values())]
    lowest = min(every_value)
    highest = max(every_value)
    return highest - lowest if rule.disparity == GAP else lowest / highest
