"""Counts and rankings by label. The truth and the outputs are matrices with a column for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows, at_rows
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, all_rows
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.engine.table import Cells, Tabulation
from truescore.summaries.ranks import RANKED_ROW, OneVersus, PseudoRows, Ranking, Ranks
from truescore.summaries.summary import HALF_ROW, OPTIMISTIC, PESSIMISTIC, PLAIN, Formula, Pair, PseudoRowSide, Summary
from truescore.tasks.multilabel.holders import entries, holders_of, true_entries


def _true_cells(scored: Scored) -> Cells:
    """Return the cells that count true labels, by label and by whether the model missed it."""

    def build() -> Cells:
        rows, labels = true_entries(scored.data)
        return Cells(2 * labels + ~scored.output["labels"][rows, labels], 2 * scored.data.truth.shape[1], rows=rows)

    return scored.once(_true_cells, build)


def _false_cells(scored: Scored) -> Cells:
    """Return the cells that count wrongly given labels, by label."""

    def build() -> Cells:
        rows, labels = entries(scored.output["labels"] > scored.data.truth)
        return Cells(labels, scored.data.truth.shape[1], rows=rows)

    return scored.once(_false_cells, build)


def _clusters_with_a_label(data: Predictions) -> float:
    """Return how many clusters hold a row that has any label."""
    return data.clusters_holding(np.asarray(data.truth.any(axis=1)))


def _by_label(formula: Formula, exact: Counts | Ranks) -> Floats:
    """Return each label's term of an average, by taking each label for a draw of its own."""
    return formula.compute(type(exact)(*(sums.T for sums in vars(exact).values())))


def _pseudo_weights(data: Predictions, draws: Draws, pseudo_rows: PseudoRowSide, shape: float, labels: int) -> Floats:
    """Return the random weights of each label's positive and negative pseudo-row, shaped (labels, 2, draws)."""
    return pseudo_rows.gammas(draws, shape, 2 * labels).reshape(labels, 2, -1) * pseudo_rows.weight(data)


@dataclass(frozen=True)
class LabelCounts(Summary[Counts]):
    """The true and false positives and negatives of each label."""

    reads = "labels"
    suits_threads = True

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        # A constant's false labels follow from the true ones, and would fill the whole matrix.
        return [all_rows, _true_cells, *([] if scored.output.is_constant else [_false_cells])]

    def _counts(self, scored: Scored, totals: Sequence[Floats]) -> Counts:
        """Return each label's four counts, from the totals of the `tabulations`."""
        rows = totals[0]
        tp, fn = totals[1][::2], totals[1][1::2]
        negatives = np.maximum(rows - tp - fn, 0)
        fp = negatives * scored.output["labels"][0, :, None] if scored.output.is_constant else totals[2]
        return Counts(tp, fp, fn, np.maximum(negatives - fp, 0))

    def _exact(self, scored: Scored) -> Counts:
        data = scored.data
        sparse = (cells(scored).totals(data.weights) for cells in self.tabulations(scored)[1:])
        return self._counts(scored, [np.array([[data.total]]), *sparse])

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        plain = draws.once(
            (scored, self.basis),
            lambda: self._counts(scored, [draws.totals(scored, cells) for cells in self.tabulations(scored)]),
        )
        if pseudo_rows.side == PLAIN:
            return formula.compute(plain)
        exact = self.exact(scored)
        # A label that no row has stays out of the averages, unless all are pooled.
        counted = np.ones(len(exact.tp), bool) if formula.pooled else (exact.tp + exact.fn)[:, 0] > 0
        labels = int(counted.sum())
        shape = HALF_ROW / (labels if formula.pooled else sqrt(labels) if pseudo_rows.is_paired else 1)
        extra = _pseudo_weights(scored.data, draws, pseudo_rows, shape, len(counted)) * counted[:, None, None]
        if pseudo_rows.side == OPTIMISTIC:
            return formula.compute(replace(plain, tp=plain.tp + extra[:, 0], tn=plain.tn + extra[:, 1]))
        return formula.compute(replace(plain, fn=plain.fn + extra[:, 0], fp=plain.fp + extra[:, 1]))

    def scarce_clusters(self, data: Predictions) -> float:
        return _clusters_with_a_label(data)


@dataclass(frozen=True)
class MacroCounts(LabelCounts):
    """The counts by label, for an average in which a rare label counts as much as any other."""

    @property
    def basis(self) -> object:
        return LABEL_COUNTS

    def exact(self, scored: Scored) -> Counts:
        return LABEL_COUNTS.exact(scored)

    def paired_draws(self, pair: Pair, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
        """Return draws of two models' difference, with noise added for the variance that rare labels hide."""
        drawn = super().paired_draws(pair, draws, pseudo_rows, stretch)
        if pair.settings.is_classic:
            return drawn
        unshown = pair.scored.once((pair.formula, pair.reference, self), lambda: self._unshown_variance(pair))
        return drawn + sqrt(unshown) * draws.normals()

    def _unshown_variance(self, pair: Pair) -> float:
        """Return the variance that reweighting misses, from the true labels that only one of the models gives."""
        holders = holders_of(pair.scored.data)
        both = (pair.scored, pair.reference)
        given, given_by_reference = (
            scored.output["labels"][true_entries(pair.scored.data)].astype(float) for scored in both
        )
        spans = np.mean([_span(pair.formula, self.exact(scored))[holders.present] for scored in both], axis=0)
        return holders.unshown_variance((given - given_by_reference) * spans[holders.labels])


def _span(formula: Formula, counts: Counts) -> Floats:
    """Return how far each label's term moves from having all of its rows missed to having all found."""
    positives = counts.tp + counts.fn
    nothing = np.zeros_like(counts.tp)
    all_found = replace(counts, tp=positives, fn=nothing)
    all_missed = replace(counts, tp=nothing, fn=positives)
    return _by_label(formula, all_found) - _by_label(formula, all_missed)


LABEL_COUNTS = LabelCounts()
MACRO_COUNTS = MacroCounts()


@dataclass(frozen=True)
class OneLabel(OneVersus):
    """The ranking of the rows by one label's scores."""

    def inputs(self, scored: Scored) -> tuple[Mask, Floats, Floats | None]:
        truth, scores = (
            np.ascontiguousarray(matrix[:, self.label]) for matrix in (scored.data.truth, scored.output["scores"])
        )
        return truth, scores, scored.data.weights

    def _is_one_tie(self, scored: Scored) -> bool:
        return False


@dataclass(frozen=True)
class AllLabels(OneLabel):
    """One ranking of every pair of a row and a label."""

    def inputs(self, scored: Scored) -> tuple[Mask, Floats, Floats | None]:
        truth, scores = (matrix.ravel(order="F") for matrix in (scored.data.truth, scored.output["scores"]))
        return truth, scores, at_rows(scored.data.weights, self.rows(scored))

    def rows(self, scored: Scored) -> Rows:
        """Return the row that each ranked pair comes from."""
        return np.tile(np.arange(len(scored.data), dtype=np.int32), scored.data.truth.shape[1])


@dataclass(frozen=True)
class LabelRanking(Ranking):
    """The rank sums of each label that some row has, or with `is_pooled` of all labels in one ranking."""

    is_pooled: bool = False

    def _rankings(self, data: Predictions) -> list[OneLabel]:
        if self.is_pooled:
            return [AllLabels(0)]
        return [OneLabel(label) for label in np.flatnonzero(data.truth.any(axis=0)).tolist()] or [OneLabel(0)]

    def _pseudo_rows(
        self, rankings: Sequence[OneVersus], data: Predictions, draws: Draws, pseudo_rows: PseudoRowSide
    ) -> PseudoRows:
        """Return the weights of each ranking's positive and negative pseudo-row, on each side."""
        shape = HALF_ROW if pseudo_rows.is_cautious else RANKED_ROW
        extra = {
            side: _pseudo_weights(data, draws, PseudoRowSide(side, pseudo_rows.rows), shape, len(rankings))
            for side in (PESSIMISTIC, OPTIMISTIC)
        }
        # A label that every row has gets no pseudo-negative, and so stays out of ROC AUC.
        has_negatives = np.array([[self.is_pooled or not data.truth[:, ranking.label].all()] for ranking in rankings])
        return {side: (weights[:, 0], weights[:, 1] * has_negatives) for side, weights in extra.items()}

    def variance(
        self, formula: Formula, scored: Scored, reference: Scored | None, draws: Draws, clusters: float
    ) -> float:
        """Return the variance, raised for a difference between models by what rare labels hide from reweighting."""
        variance = super().variance(formula, scored, reference, draws, clusters)
        if self.is_pooled or reference is None:
            return variance
        gaps = _by_label(formula, self.exact(scored)) - _by_label(formula, self.exact(reference))
        holders = holders_of(draws.data)
        return variance / holders.shown_share + holders.lone_variance(gaps)

    def _one_row(self, data: Predictions, pseudo_rows: PseudoRowSide) -> float:
        """Return how far one pseudo-row of the rarest label can move the average."""
        positives = label_totals(data)
        weight = pseudo_rows.weight(data)
        positives = positives.sum(keepdims=True) if self.is_pooled else positives[positives > 0]
        return float(weight / (positives.min() + weight) / len(positives))

    def scarce_clusters(self, data: Predictions) -> float:
        return _clusters_with_a_label(data)


def label_totals(data: Predictions) -> Floats:
    """Return the weight of the rows that have each label."""
    rows, labels = true_entries(data)
    return np.bincount(labels, at_rows(data.weights, rows), data.truth.shape[1]).astype(float)
