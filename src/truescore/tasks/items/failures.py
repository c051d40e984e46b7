"""The items on which some model has no score, and what `mean_rank` must say about them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from truescore.analysis.findings import Finding
from truescore.data.arrays import Floats, Mask, Rows
from truescore.document.sentences import joined
from truescore.errors import InputError, arg, plural, quote
from truescore.tasks.items.ranks import MEAN_RANK, ranks_of

_MOST_NAMED = 4


@dataclass(frozen=True, eq=False)
class Failures:
    """Which models lack scores, among `items` on which any model has a score."""

    items: int = 0
    # For each model that has any: the items with no score, and the items on which only some samples have no score.
    unscored: Mapping[str, int] = field(default_factory=dict)
    partly_scored: Mapping[str, int] = field(default_factory=dict)
    # Where the items with no score were left out, these are the mean ranks with them, best first.
    ranks_on_all: Mapping[str, float] = field(default_factory=dict)
    # For each model that has any: the items on which it has fewer rows than elsewhere, as if some runs had crashed.
    short_of_rows: Mapping[str, int] = field(default_factory=dict)

    @property
    def are_kept(self) -> bool:
        """Whether the evaluation includes a missing score, which only ranks can allow for."""
        return bool(self.partly_scored or (self.unscored and not self.ranks_on_all))

    def refusal(self, metric: str, nouns: str) -> InputError:
        """Return the error for a metric that needs every score."""
        if self.partly_scored:
            return InputError(
                f"{metric} needs every score, but some are missing on "
                f"{_counts(self.partly_scored, self.items, nouns)}. Fill in those scores, or ask only for {MEAN_RANK}.",
                argument="metrics",
            )
        return InputError(
            f"{metric} needs every score, but there is none on {_counts(self.unscored, self.items, nouns)}. Ask only "
            f"for {MEAN_RANK}, which ranks a model last where it has no score. Or set {arg('shared_items')} to compare "
            f"the models on the {nouns} that all models have.",
            argument="shared_items",
        )

    def findings(self, nouns: str) -> Iterator[Finding]:
        """Yield a finding for each way in which missing scores bear on the mean ranks."""
        counts = _counts(self.unscored, self.items, nouns)
        if self.ranks_on_all:
            shown = dict.fromkeys([next(iter(self.ranks_on_all)), *list(self.unscored)[:_MOST_NAMED]])
            ranks = joined([f"{self.ranks_on_all[model]:.2f} for {quote(model)}" for model in shown], most=len(shown))
            yield Finding(
                "failures-left-out",
                f"The ranks leave out every failure, which can flatter a model that failed: there is no score on "
                f"{counts}. With each failure ranked last, the mean rank is {ranks}. To rank that way, leave out "
                f"{arg('shared_items')}.",
            )
        elif self.unscored:
            yield Finding(
                "ranked-last",
                f"A missing score counts as a failure and is ranked last, which applies to {counts}. If a model was "
                f"never run on some {nouns}, run it there, or set {arg('shared_items')}.",
            )
        if self.partly_scored:
            yield Finding(
                "failed-samples",
                f"Some runs or samples have no score, on {_counts(self.partly_scored, self.items, nouns)}. The ranks "
                "there use the mean of the remaining scores, which flatters a model whose failed runs would have "
                "scored badly. Run those again, or give them a score.",
            )
        if self.short_of_rows:
            yield Finding(
                "failed-samples",
                f"Some runs or samples may be absent: a model has fewer than it has elsewhere on "
                f"{_counts(self.short_of_rows, self.items, nouns)}. If the absent runs failed, the mean of the "
                "remaining scores can flatter that model.",
            )


def failures_of(names: Sequence[str], cells: Rows, scores: Floats, direction: int, are_left_out: bool) -> Failures:
    """Count each model's failures. Each sample has a score or NaN, and a cell, which is item × models + model."""
    is_empty = np.isnan(scores)
    size = (int(cells.max()) // len(names) + 1) * len(names)
    counts, gaps, sums = (
        np.bincount(cells, values, size).reshape(-1, len(names)).T
        for values in (~is_empty, is_empty, np.nan_to_num(scores))
    )
    is_ranked = counts.any(axis=0)
    is_kept = counts.all(axis=0) if are_left_out else is_ranked
    is_unscored = (counts == 0) & is_ranked

    def most_first(is_counted: Mask) -> dict[str, int]:
        pairs = sorted(zip(names, is_counted.sum(axis=1).tolist(), strict=True), key=lambda pair: (-pair[1], pair[0]))
        return {name: count for name, count in pairs if count}

    ranks_on_all = {}
    if are_left_out and is_unscored.any():
        means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)[:, is_ranked]
        ranks = ranks_of(means, direction).mean(axis=1).tolist()
        ranks_on_all = {name: rank for rank, name in sorted(zip(ranks, names, strict=True))}
    partly_scored = most_first((counts > 0) & (gaps > 0) & is_kept)
    rows = counts + gaps
    fullness = rows / rows.max(axis=1, keepdims=True).clip(1)
    # Where all models have fewer rows, that was the plan for this item.
    is_short = (counts > 0) & (fullness < 1) & (fullness == 1).any(axis=0) & is_kept
    return Failures(int(is_ranked.sum()), most_first(is_unscored), partly_scored, ranks_on_all, most_first(is_short))


def items_with_a_score(scored_cells: Rows, models: int, items: int, nouns: str, notes: list[str]) -> Rows:
    """Return the items on which any model has a score. Any other item would only rank all models alike."""
    kept = np.flatnonzero(np.bincount(scored_cells // models))
    if len(kept) < items:
        notes.append(f"Left out {items - len(kept):,} of the {items:,} {nouns}, where no model has a score.")
    return kept


def _counts(by_model: Mapping[str, int], items: int, nouns: str) -> str:
    """Word some models' counts, as in '3 of the 20 data sets for "a" and 1 for "b"'."""
    parts = [
        f"{count:,}{'' if position else f' of the {items:,} {nouns}'} for {quote(model)}"
        for position, (model, count) in enumerate(list(by_model.items())[:_MOST_NAMED])
    ]
    if rest := list(by_model.values())[_MOST_NAMED:]:
        parts.append(f"up to {max(rest):,} for {plural(len(rest), 'other model')}")
    return joined(parts, most=len(parts))
