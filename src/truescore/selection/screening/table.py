"""Findings about a feature table and its splits, and the safer splits that two of them call for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.analysis.findings import Finding
from truescore.data import names
from truescore.data.arrays import Categorical
from truescore.data.features import readable_columns
from truescore.data.identifiers import can_find_identifiers, identifier_columns
from truescore.errors import InputError, arg, listing, plural, quote
from truescore.fitting.schemes import as_scheme, default_random_kind
from truescore.fitting.splits import Split, divides
from truescore.selection.dataset import Dataset
from truescore.selection.screening import dependence
from truescore.selection.screening.columns import Columns
from truescore.selection.screening.entities import can_find_entities, lasts_throughout, repeated_entity
from truescore.selection.screening.leaks import can_find_leaks, leaky_columns

# Only the first splits are checked for entities, dates and copies that cross them.
_LOOKED_AT = 20


@dataclass(frozen=True)
class Screening:
    """What screening saw in a feature table: identifier columns, a repeated entity, and dates with a drift.

    If the splits were ours to choose, `dataset` has the entity as its groups or the dates as its time, and `adopted`
    names those columns.
    """

    dataset: Dataset
    columns: Columns
    identifiers: list[str]
    entity: tuple[str, Categorical] | None = None
    date: tuple[str, Categorical, float] | None = None
    adopted: tuple[str, ...] = ()

    @property
    def _features(self) -> Columns:
        """The columns that are neither identifiers nor adopted as the groups or the time."""
        left_out = (*self.identifiers, *self.adopted)
        return {name: column for name, column in self.columns.items() if name not in left_out}

    def findings(self, splits: list[Split], built_in: bool) -> list[Finding]:
        """Return all findings about the table under these splits. `built_in` says that the models are our own."""
        features = self._features
        return [
            *self._leaky_column(features, [self.entity[0]] if self.entity else []),
            *self._repeated_entities(splits[:_LOOKED_AT]),
            *self._time_ordered(splits[:_LOOKED_AT]),
            *self._duplicate_rows(features, splits[:_LOOKED_AT]),
            *self._identifier_column(built_in),
            *self.dataset.learning.split_findings(self.dataset.truth, splits, self.dataset.facts),
        ]

    def passed(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """Return the codes of the checks that could run on this table, and found nothing.

        Giving groups or time skips their checks.
        """
        dataset = self.dataset
        rows = len(dataset.truth)
        features = len(self._features)
        targets = dataset.learning.leak_targets(dataset.truth)
        raised = {finding.code for finding in findings}
        ran = {
            "leaky-column": any(can_find_leaks(features, target.take(target.sample())) for target in targets),
            "repeated-entities": not dataset.facts.groups and not self.entity and can_find_entities(self.columns, rows),
            "time-ordered": not dataset.facts.time and not self.date and dependence.can_find_drift(self.columns),
            "duplicate-rows": dependence.can_find_copies(features, rows),
            "identifier-column": not isinstance(dataset.X, np.ndarray) and can_find_identifiers(self.columns, rows),
        }
        return tuple(code for code, did in ran.items() if did and code not in raised)

    def _remedy(self, name: str, how: str, argument: str) -> str:
        """Return advice on splitting `how` by column `name`: whether that was done, and to give it as `argument`."""
        argument = arg(argument)
        if name not in self.adopted and self.adopted:
            return f"To split {how} as well, give the column as {argument}."
        if name not in self.adopted:
            return f"The splits were kept as chosen. To split {how}, give the column as {argument}."
        otherwise = default_random_kind(self.dataset.basis)
        at_random = arg(f'cv="{otherwise}"')
        return (
            f"So the rows were split {how}. Give the column as {argument} to confirm that, "
            f"or {at_random} to split at random."
        )

    def _repeated_entities(self, splits: list[Split]) -> Iterator[Finding]:
        """Yield a finding if an entity's id was adopted as the groups, or its rows fall on both sides of a split."""
        if self.entity and (self.entity[0] in self.adopted or divides(splits, self.entity[1].codes)):
            name, groups = self.entity
            yield Finding(
                "repeated-entities",
                f"Column {quote(name)} looks like the id of {len(groups.values):,} people or things with "
                f"{len(groups.codes) / len(groups.values):.1f} rows each. A model scores better on an id that it has "
                f"seen in training than on a new id. {self._remedy(name, 'by group', 'groups')}",
            )

    def _time_ordered(self, splits: list[Split]) -> Iterator[Finding]:
        """Yield a finding if the target drifts along dates that were adopted as the time, or that a split mixes."""
        if self.date:
            name, time, likeness = self.date
            if name in self.adopted or any(
                time.codes[split.train].max() > time.codes[split.test].min() for split in splits
            ):
                yield Finding(
                    "time-ordered",
                    f"The target drifts along the dates in column {quote(name)}: the targets of neighbouring rows "
                    f"have a correlation of {likeness:.2f}. Random folds let a model learn from the future. "
                    f"{self._remedy(name, 'forward in time', 'time')}",
                )

    def _leaky_column(self, features: Columns, known: Sequence[str]) -> Iterator[Finding]:
        """Yield one finding that names the features which give the target away, unless they are `known` to be fair."""
        dataset = self.dataset
        targets = dataset.learning.leak_targets(dataset.truth)
        leaks = {target: leak for target in targets if (leak := leaky_columns(features, target, dataset.facts, known))}
        if leaks:
            columns = list(dict.fromkeys(name for leak in leaks.values() for name in leak.columns))
            target = next(iter(leaks))
            leak = replace(leaks[target], columns=columns)
            (measure, alone), (_, without) = map(target.skill_in_words, (leak.alone, leak.without))
            subject = f"Column {listing(leak.columns)} predicts"
            if len(leak.columns) > 1:
                subject = f"Columns {listing(leak.columns)} each predict"
            leaked = " or ".join(dict.fromkeys(target.part for target in leaks)) if len(targets) > 1 else "the target"
            seen = (
                f"almost perfectly alone ({measure} {alone:.2f}), while weaker columns together reach only "
                f"{without:.2f}"
            )
            if leak.is_copy:
                seen = "as closely as only a copy or a transform of it could"
            yield Finding(
                "leaky-column",
                f"{subject} {leaked} {seen}. A column that is recorded after the outcome inflates the score. Drop any "
                "such column that is unknown at prediction time.",
                columns=tuple(leak.columns),
            )

    def _duplicate_rows(self, features: Columns, splits: list[Split]) -> Iterator[Finding]:
        """Yield a finding if copies of the same row fall on both sides of a split."""
        codes = dependence.copied_rows(features, self.dataset.screening_target.truth)
        if codes is not None and divides(splits, codes):
            yield Finding(
                "duplicate-rows",
                f"{plural(len(codes) - codes.max() - 1, 'row')} of {len(codes):,} are copies of other rows in every "
                "column. Copies fall on both sides of the splits, so models are tested on rows that they trained on. "
                f"Remove the copies, or give them a shared id as {arg('groups')}.",
            )

    def _identifier_column(self, built_in: bool) -> Iterator[Finding]:
        """Yield a finding for each column that identifies the rows."""
        remedy = (
            "The built-in models leave it out, so you need not do anything."
            if built_in
            else ("Drop the column, unless your model already does.")
        )
        for name in self.identifiers:
            yield Finding(
                "identifier-column",
                f"Column {quote(name)} has a different value in most rows, like a name or an id. A model could only "
                f"memorise the values, or learn how the file was sorted. {remedy}",
            )


def screen(dataset: Dataset, cv: Any, described: list[str], seed: int) -> Screening:
    """Look for identifiers, repeated entities and drift, and split by the last two if `cv` leaves the way open.

    `described` names the columns that are groups, time or weights, and so are not features.
    """
    is_array = isinstance(dataset.X, np.ndarray)
    facts = dataset.facts
    # A square array is most likely a precomputed kernel, whose columns are no features.
    is_kernel = is_array and dataset.X.shape == (len(dataset.truth),) * 2
    readable = {} if is_kernel else readable_columns(dataset.X)
    columns = {name: column for name, column in readable.items() if name not in described}
    entity = None if facts.groups else repeated_entity(columns, dataset.screening_target)
    date = None if facts.time else dependence.time_column(columns, dataset.screening_target)
    screening = Screening(dataset, columns, [] if is_array else identifier_columns(columns), entity, date)
    adopted = []
    if date:
        facts = replace(facts, time=date[1])
    if entity and not _is_followed_over_time(*entity, facts.time):
        facts = replace(facts, groups=entity[1])
        adopted.append(entity[0])
    if date:
        adopted.append(date[0])
    scheme = as_scheme(cv)
    safer = replace(dataset, facts=facts)
    if not adopted or scheme is None or scheme.kind is not None:
        return screening
    try:
        scheme.make(safer.basis, seed)
    except InputError:
        return screening
    return replace(screening, dataset=safer, adopted=tuple(adopted))


def _is_followed_over_time(name: str, groups: Categorical, time: Categorical | None) -> bool:
    """Say whether the groups are a panel's series, other than individuals, that run through the whole time.

    Those need no grouped splits, since forward splits already test what they are modelled for: their own future.
    """
    return time is not None and not names.like_individual(name) and lasts_throughout(groups, time)
