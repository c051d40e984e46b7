"""Whether the labelled items look like a random sample of all items.

Each test is exact or conservative when they are one. The tests share a 5% chance of a false alarm over all models.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.analysis.findings import Finding
from truescore.analysis.gate import NONRANDOM_LABELS
from truescore.data.arrays import Array, Categorical, Floats, Mask, Rows
from truescore.data.labels import plain
from truescore.data.output import Output
from truescore.errors import arg, listing, quote, significant

# Each kind of test's share of the false alarms.
_ORDER, _JUDGE, _SLICES, _SAMPLES = 0.005, 0.025, 0.01, 0.005
# Scores with many values are cut in two near these quantiles.
_CUTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


@dataclass(frozen=True)
class ItemLayout:
    """What is known of the items besides their scores. Each array has an entry for each item."""

    first_rows: Rows
    ids: Categorical
    groups: Categorical | None
    slices: Mapping[str, Categorical]


@dataclass(frozen=True)
class _Units:
    """What was drawn for labelling: items, or groups of items if only whole groups are labelled."""

    noun: str
    # Each item's unit, and each unit's first item.
    codes: Rows
    firsts: Rows
    is_labelled: Mask

    @property
    def labelled(self) -> str:
        return f"{self.is_labelled.sum():,} labelled {self.noun}"

    def means(self, values: Array) -> Floats:
        return np.bincount(self.codes, values) / np.bincount(self.codes)


def nonrandom_labels(outputs: Mapping[str, Output], layout: ItemLayout) -> tuple[Finding, ...]:
    """Return a finding if some model's labelled items differ from its other items by more than chance allows."""
    orders = {"in the table": layout.first_rows, "in the order of their ids": _natural_ranks(layout.ids)}
    signs = {}
    for model, output in outputs.items():
        units = _units(np.isfinite(output["human"]), layout)
        if sign := next(_signs(units, output, orders, layout.slices, 1 / len(outputs)), None):
            signs[model] = sign
    if not signs:
        return ()
    first, *others = signs
    whose = f" of {quote(first)}" if len(outputs) > 1 else ""
    also = f" The labels of {listing(others, 4)} do not look random either." if others else ""
    message = (
        f"The labelled items{whose} do not look like a random sample: {signs[first]}.{also} Only a random sample can "
        f"correct the judge without bias. Label a random sample, or if these items were drawn at random, use "
        f"{arg('accept')} {NONRANDOM_LABELS}."
    )
    return (Finding(NONRANDOM_LABELS, message, models=tuple(signs) if len(outputs) > 1 else ()),)


def uneven_sample_notes(outputs: Mapping[str, Output]) -> list[str]:
    """Return a note if items differ in their numbers of samples, since random rows are then not random items."""
    if not any(np.ptp(output["samples"]) and np.isnan(output["human"]).any() for output in outputs.values()):
        return []
    return [
        "The items have unequal numbers of samples. The correction assumes that every item had the same chance of "
        "being labelled, which is not so if the samples to label were drawn from all rows."
    ]


def _natural_ranks(ids: Categorical) -> Rows:
    """Return each item's rank by id, where q2 comes before q10."""
    if ids.values.dtype.kind not in "OU":
        return ids.codes.astype(np.int64)
    names = pl.Series(ids.values.tolist()).cast(pl.String)
    number = names.str.extract(r"([0-9]+)$").cast(pl.Float64)
    keys = pl.DataFrame({"stem": names.str.replace(r"[0-9]+$", ""), "number": number})
    return np.argsort(keys.select(pl.arg_sort_by("stem", "number")).to_series().to_numpy())[ids.codes]


def _units(is_labelled: Mask, layout: ItemLayout) -> _Units:
    """Return the largest units that are each labelled wholly or not at all."""
    rows = np.arange(len(is_labelled))
    for noun, column in (("groups", layout.groups), ("items", layout.ids)):
        if column is not None:
            _, firsts, codes = np.unique(column.codes, return_index=True, return_inverse=True)
            if (is_labelled[firsts][codes] == is_labelled).all():
                return _Units(noun, codes, firsts, is_labelled[firsts])
    return _Units("items", rows, rows, is_labelled)


def _signs(
    units: _Units, output: Output, orders: Mapping[str, Rows], slices: Mapping[str, Categorical], share: float
) -> Iterator[str]:
    """Yield a clause for each test that one model's labels fail. The model has `share` of the false alarms."""
    if not units.is_labelled.all():
        for name, column in slices.items():
            yield from _uneven_slices(units, name, column, share * _SLICES / len(slices))
        for order, positions in orders.items():
            yield from _bunched(units, order, positions, share * _ORDER / len(orders))
        yield from _unusual(units, "the judge's score", output["scores"], share * _JUDGE)
        yield from _unusual(units, "the number of samples", output["samples"], share * _SAMPLES)
    yield from _picked_samples(output, share * _SAMPLES)


def _count_p_values(units: _Units, sizes: Array, labelled: Array) -> Floats:
    """Return the two-sided exact p-value of each subset's number of labelled units."""
    from scipy.stats import hypergeom

    law = len(units.is_labelled), sizes, int(units.is_labelled.sum())
    return np.asarray(2 * np.minimum(hypergeom.cdf(labelled, *law), hypergeom.sf(labelled - 1, *law)))


def _uneven_slices(units: _Units, name: str, column: Categorical, alpha: float) -> Iterator[str]:
    """Yield a clause if some slice has too many or too few of the labels."""
    levels, codes = np.unique(column.codes[units.firsts], return_inverse=True)
    sizes = np.bincount(codes)
    labelled = np.bincount(codes[units.is_labelled], minlength=len(levels))
    p_values = _count_p_values(units, sizes, labelled)
    if p_values.min() * len(levels) < alpha:
        worst = int(labelled.argmax() if labelled.max() == labelled.sum() else p_values.argmin())
        value = "missing" if levels[worst] < 0 else quote(plain(column.values[levels[worst]]))
        yield (
            f"{name} is {value} for {labelled[worst] / labelled.sum():.0%} of the {units.labelled}, but for "
            f"{sizes[worst] / sizes.sum():.0%} of all {units.noun}"
        )


def _bunched(units: _Units, order: str, positions: Rows, alpha: float) -> Iterator[str]:
    """Yield a clause if the labels crowd into one stretch of this order, by Kuiper's test."""
    marks = units.is_labelled[np.argsort(positions[units.firsts], kind="stable")]
    count = int(marks.sum())
    rest = len(marks) - count
    lead = np.cumsum(marks) / count - np.cumsum(~marks) / rest
    squared = np.ptp(lead) ** 2 * count * rest / len(marks)
    if squared < 1 or 2 * (4 * squared - 1) * np.exp(-2 * squared) >= alpha:
        return
    if marks[:count].all() or marks[-count:].all():
        yield f"they are the {'first' if marks[0] else 'last'} {count:,} {units.noun} {order}"
        return
    # The lead is zero before the first unit, and the stretch lies between its extremes.
    lead = np.concatenate([[0], lead[:-1]])
    start, stop = sorted([int(lead.argmin()), int(lead.argmax())])
    yield (
        f"{units.noun} {start + 1:,} to {stop:,} of the {len(marks):,} {order} hold {marks[start:stop].sum():,} of "
        f"the {units.labelled}, where about {count * (stop - start) / len(marks):,.0f} would be expected"
    )


def _unusual(units: _Units, name: str, by_item: Array, alpha: float) -> Iterator[str]:
    """Yield a clause if too many or too few of the labelled units have low values."""
    values = units.means(by_item)
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return
    below = np.cumsum(counts)[:-1]
    cuts = np.unique(np.abs(below[:, None] - _CUTS * len(values)).argmin(axis=0))
    chosen = values[units.is_labelled]
    others = values[~units.is_labelled]
    p_values = _count_p_values(units, below[cuts], (chosen[:, None] <= levels[cuts]).sum(axis=0))
    if p_values.min() * len(cuts) >= alpha:
        return
    if len(levels) == 2 or not np.ptp(chosen):
        level = f"averages {_figure(chosen.mean())} on" if np.ptp(chosen) else f"is {_figure(chosen[0])} on all"
        article = "the " if np.ptp(chosen) else ""
        yield f"{name} {level} {article}{units.labelled}, but averages {_figure(others.mean())} on the others"
        return
    cut = levels[cuts[p_values.argmin()]]
    yield (
        f"{name} is at most {_figure(cut)} for {(chosen <= cut).mean():.0%} of the {units.labelled}, but for "
        f"{(others <= cut).mean():.0%} of the others"
    )


def _picked_samples(output: Output, alpha: float) -> Iterator[str]:
    """Yield a clause if, within items, the labelled samples score higher or lower than all, by Hoeffding's bound."""
    gaps = output["labelled_scores"] - output["scores"]
    gaps = gaps[np.abs(gaps) > 1e-9]
    if not len(gaps):
        return
    width = np.ptp(np.concatenate([output["scores"], output["labelled_scores"][np.isfinite(output["human"])]]))
    if 2 * np.exp(-2 * gaps.sum() ** 2 / (len(gaps) * width**2)) < alpha:
        side = "higher" if gaps.sum() > 0 else "lower"
        yield f"the judge scores the labelled samples {side} than the other samples of the same items"


def _figure(value: float) -> str:
    return significant(float(value), 3)
