"""Findings about a feature table and its splits, and the safer splits that two of them call for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.checks import dependence, names
from truescore.checks.columns import Columns
from truescore.checks.entities import lasts_throughout, repeated_entity
from truescore.checks.finding import Finding
from truescore.checks.identifiers import identifier_columns
from truescore.checks.leaks import leaky_columns
from truescore.data.arrays import Coded
from truescore.data.features import readable_columns
from truescore.errors import InputError, arg, listing, plural, quote
from truescore.fitting.schemes import as_scheme
from truescore.fitting.splits import Split, divides
from truescore.selection.dataset import Dataset

_LOOKED_AT = 20


@dataclass(frozen=True)
class Screening:
    """`dataset` has the groups or time that were found, if the splits were ours to choose."""

    dataset: Dataset
    columns: Columns
    identifiers: list[str]
    entity: tuple[str, Coded] | None = None
    date: tuple[str, Coded, float] | None = None
    adopted: tuple[str, ...] = ()

    def findings(self, splits: list[Split], built_in: bool) -> list[Finding]:
        features = {
            name: column for name, column in self.columns.items() if name not in (*self.identifiers, *self.adopted)
        }
        return [
            *self._leaky_column(features),
            *self._repeated_entities(splits[:_LOOKED_AT]),
            *self._time_ordered(splits[:_LOOKED_AT]),
            *self._duplicate_rows(features, splits[:_LOOKED_AT]),
            *self._identifier_column(built_in),
            *rare_class(self.dataset, splits),
        ]

    def _remedy(self, name: str, how: str, argument: str) -> str:
        argument = arg(argument)
        if name not in self.adopted and self.adopted:
            return f"To split {how} as well, give the column as {argument}."
        if name not in self.adopted:
            return f"The splits were kept as chosen: to split {how}, give the column as {argument}."
        otherwise = "stratified" if self.dataset.classes else "shuffled"
        at_random = arg(f'cv="{otherwise}"')
        return (
            f"So the rows were split {how}. Give the column as {argument} to confirm that, "
            f"or {at_random} to split at random."
        )

    def _repeated_entities(self, splits: list[Split]) -> Iterator[Finding]:
        if self.entity and (self.entity[0] in self.adopted or divides(splits, self.entity[1].codes)):
            name, groups = self.entity
            yield Finding(
                "repeated-entities",
                f"Column {quote(name)} looks like the id of {len(groups.values):,} people or things with "
                f"{len(groups.codes) / len(groups.values):.1f} rows each. "
                "A model that has seen one's other rows scores "
                f"better on it than on someone new. {self._remedy(name, 'by group', 'groups')}",
            )

    def _time_ordered(self, splits: list[Split]) -> Iterator[Finding]:
        if self.date:
            name, time, likeness = self.date
            if name in self.adopted or any(
                time.codes[split.train].max() > time.codes[split.test].min() for split in splits
            ):
                yield Finding(
                    "time-ordered",
                    f"The target drifts along the dates in column {quote(name)}: neighbouring rows correlate at "
                    f"{likeness:.2f}. Random folds let a model learn from the future. "
                    f"{self._remedy(name, 'forward in time', 'time')}",
                )

    def _leaky_column(self, features: Columns) -> Iterator[Finding]:
        if leak := leaky_columns(features, self.dataset, self.entity):
            measure, alone, without = "ROC AUC", leak.alone, leak.without
            if not self.dataset.classes:
                measure, alone, without = "R² on ranks", 2 * alone - 1, 2 * without - 1
            subject = f"Column {listing(leak.columns)} predicts"
            if len(leak.columns) > 1:
                subject = f"Columns {listing(leak.columns)} each predict"
            seen = f"almost perfectly alone ({measure} {alone:.2f}), while weaker columns together reach {without:.2f}"
            if leak.is_copy:
                seen = "as only a copy or a transform of it would"
            yield Finding(
                "leaky-column",
                f"{subject} the target {seen}. A column recorded after the outcome gives a score that new data will "
                "not: drop any that is unknown when predicting.",
            )

    def _duplicate_rows(self, features: Columns, splits: list[Split]) -> Iterator[Finding]:
        codes = dependence.copied_rows(features, self.dataset)
        if codes is not None and divides(splits, codes):
            yield Finding(
                "duplicate-rows",
                f"{plural(len(codes) - codes.max() - 1, 'row')} of {len(codes):,} are copies of other rows in "
                "every column, and copies fall on both sides of the splits, so models are tested on rows that "
                f"they trained on. Remove the copies, or give them a shared id as {arg('groups')}.",
            )

    def _identifier_column(self, built_in: bool) -> Iterator[Finding]:
        remedy = "The built-in models leave it out." if built_in else "Drop it, unless your model already does."
        for name in self.identifiers:
            yield Finding(
                "identifier-column",
                f"Column {quote(name)} has a different value in most rows, like a name or an id. A model could "
                f"only memorise it, or learn how the file was sorted. {remedy}",
            )


def screen(dataset: Dataset, cv: Any, described: list[str], seed: int) -> Screening:
    """`described` names the columns that are groups, time or weights, and no features."""
    square = getattr(dataset.X, "shape", None) == (len(dataset.truth),) * 2
    named = not isinstance(dataset.X, np.ndarray)
    # A square array is most likely a precomputed kernel, whose columns are no features.
    columns = (
        {} if square and not named else {k: v for k, v in readable_columns(dataset.X).items() if k not in described}
    )
    entity = repeated_entity(columns, dataset) if dataset.groups is None else None
    date = dependence.time_column(columns, dataset) if dataset.time is None else None
    found = Screening(dataset, columns, identifier_columns(columns) if named else [], entity, date)
    scheme = as_scheme(cv)
    time = date[1] if date else dataset.time
    # Forward splits already test what a panel's series are modelled for: their own future.
    if entity and time and not names.like_individual(entity[0]) and lasts_throughout(entity[1], time):
        entity = None
    if scheme is None or scheme.kind is not None or not (entity or date):
        return found
    safer = replace(dataset, groups=entity[1] if entity else dataset.groups, time=time)
    try:
        scheme.make(safer.basis, seed)
    except InputError:
        return found
    return replace(
        found,
        dataset=safer,
        adopted=(*(entity[:1] if entity else ()), *(date[:1] if date else ())),
    )


def rare_class(dataset: Dataset, splits: list[Split]) -> Iterator[Finding]:
    if not dataset.classes:
        return
    size = len(dataset.classes)
    totals, untrained, untested = np.bincount(dataset.truth, minlength=size), np.zeros(size, int), np.zeros(size, int)
    for split in splits:
        tested = np.bincount(dataset.truth[split.test], minlength=size)
        trained = (
            totals - tested if split.listed_train is None else np.bincount(dataset.truth[split.train], minlength=size)
        )
        untrained += trained == 0
        # A test part with fewer rows than classes, as in leave-one-out, lacks some by design.
        untested += (tested == 0) & (len(split.test) >= size)
    lacking, part, harm = (untrained, "training", "a model cannot predict a class that it never saw")
    if not untrained.any():
        lacking, part, harm = (
            untested,
            "test",
            "metrics that need it are undefined there, and are averaged over the other folds",
        )
    if lacking.any():
        rare = totals[lacking > 0].min() < 2 * len(splits)
        remedy = (
            "Use fewer folds, merge rare classes, or add rows"
            if rare
            else "The rows may be sorted by class: use shuffled, stratified folds"
        )
        yield Finding(
            "rare-class",
            f"Class {listing((dataset.classes[at] for at in np.flatnonzero(lacking)), 5)} is missing from the "
            f"{part} part of "
            f"{lacking.max():,} of {plural(len(splits), 'split')}: {harm}. {remedy}.",
        )
