"""Thresholds whose recall, specificity or precision holds on new data.

Thresholds are tested in a fixed order and the walk stops at the first failure, so trying many costs no confidence.
The usual interval must clear the bar too, so that a certified threshold also passes its rule in `evaluate`.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, log

import numpy as np
from scipy.special import betainc, ndtri

from truescore.analysis.assessment import roughly
from truescore.analysis.judging import HOLDS, judge
from truescore.analysis.rules import Rule
from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Mask
from truescore.data.clusters import TIME_BLOCKS
from truescore.data.labels import labels_at
from truescore.data.memo import cached_property
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, make_draws, unpooled_squares
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.sorting import Counts, count_reached, spread_ranks
from truescore.engine.table import BlockTable, Cells
from truescore.errors import InputError, arg, plural, quote
from truescore.inference.interval import estimate
from truescore.inference.power import POWER
from truescore.summaries.ranks import sorted_by_positive
from truescore.summaries.summary import PESSIMISTIC

_MIRRORS = {"fnr": "recall", "fpr": "specificity"}
# Precision is first tested where this many rows are called positive, and again at each multiple of that by the step.
_FIRST_START = 50
_START_STEP = 4
# A few dozen groups would reach that count only at the very bottom, so with groups it is at most this share of them.
_FIRST_SHARE_OF_GROUPS = 0.2
# A threshold that only just fails still takes a good many more rows.
_LEAST_GROWTH = 1.25
_MOST_DRAWN_THRESHOLDS = 1000
_TRIED_AT_ONCE = 8


@dataclass(frozen=True)
class Certificate:
    """A certified threshold as `value`, or None with the reason and roughly how many more rows would give one."""

    value: float | None
    # The threshold that does best on these rows, with no promise for new ones.
    uncertified: float
    reason: str | None = None
    rows_needed: int | None = None


def goal_of(rule: Rule) -> tuple[str, float]:
    """Return the rate that a rule asks to certify and its least allowed value, or refuse the rule.

    The rate is recall, precision or specificity. A rule on fnr or fpr becomes one on its complement.
    """
    name = rule.metric.name
    target = rule.bar().number
    if rule.disparity or rule.bar().by:
        raise rule.refusal(
            "is about slices, but a threshold is certified for all rows together. Choose the threshold first, then "
            "check this rule at that threshold."
        )
    if name not in ("recall", "precision", "specificity", *_MIRRORS) or ("<" in rule.comparison) != (name in _MIRRORS):
        raise InputError(
            "A threshold can be certified for recall, precision or specificity at or above a bar, such as "
            f'"recall>=0.9", but the rule is {quote(rule.text)}. For other metrics, use {arg("maximize")}.',
            argument="maximize",
        )
    if not 0 < target < 1:
        raise rule.refusal("needs a bar between 0 and 1: no sample can certify a perfect score.")
    return (_MIRRORS[name], 1 - target) if name in _MIRRORS else (name, target)


def all_thresholds(scored: Scored) -> Floats:
    """Return each distinct score in ascending order, and then one threshold above them all."""
    ranked = sorted_by_positive(scored)
    return np.append(ranked.distinct(), np.nextafter(ranked.highest, np.inf))


def _hits_and_misses(goal: str, counts: Counts) -> tuple[Floats, Floats]:
    """Return the counts for and against the rate `goal`, such as true positives and false negatives for recall."""
    pairs = {
        "recall": (counts.tp, counts.fn),
        "specificity": (counts.tn, counts.fp),
        "precision": (counts.tp, counts.fp),
    }
    return pairs[goal]


def _cells_between_cuts(cuts: Floats, scored: Scored) -> Cells:
    """Assign each row to a cell, by how many of the thresholds its score reaches and whether it is positive."""
    reached = count_reached(cuts, scored.output["scores"])
    return Cells(2 * reached + (scored.data.truth == scored.data.binary.positive), 2 * len(cuts) + 2)


class _Walk:
    """A fixed-sequence test that a rate exceeds `target`, over the thresholds from safest to boldest."""

    def __init__(self, scored: Scored, goal: str, target: float, settings: Settings) -> None:
        self.scored = scored
        self.data = scored.data
        self.goal = goal
        self.target = target
        self.settings = settings
        positive = self.data.binary.positive
        self.label = 1 - positive if goal == "specificity" else positive
        cuts = all_thresholds(scored)
        if goal != "specificity":
            # Calling no row positive meets no bar for recall or precision.
            cuts = cuts[:-1]
        self.order = slice(None, None, 1 if goal == "recall" else -1)
        if not self.data.has_plain_rows and len(cuts) > _MOST_DRAWN_THRESHOLDS:
            cuts = np.union1d(self._thinned(cuts), self._near_the_target(cuts[self.order]))
        self.cuts = cuts[self.order]
        counts = sorted_by_positive(scored).counts_at(self.cuts)
        self.hits, self.misses = _hits_and_misses(goal, counts)
        self.shares = self.hits / (self.hits + self.misses)
        self.typical_weight = self._typical_cluster_weights()
        self.effective = (self.hits + self.misses) / self.typical_weight

    def _thinned(self, cuts: Floats) -> Floats:
        """Return a spread of the thresholds at which a row of the goal's class changes sides, and a few others."""
        ranked = sorted_by_positive(self.scored)
        class_scores = ranked.negatives if self.goal == "specificity" else ranked.positives
        near = np.searchsorted(cuts, class_scores[spread_ranks(len(class_scores), _MOST_DRAWN_THRESHOLDS)])
        if self.goal == "specificity":
            near += 1
        return cuts.take(np.union1d(near, spread_ranks(len(cuts), _MOST_DRAWN_THRESHOLDS // 4)))

    def _near_the_target(self, cuts: Floats) -> Floats:
        """Return extra thresholds for chunked data, ever denser towards the last one that meets the target.

        On very many rows, the margin that a certificate needs is far less than the step between the thinned ones.
        """
        if not self.data.is_chunked:
            return cuts[:0]
        hits, misses = _hits_and_misses(self.goal, sorted_by_positive(self.scored).counts_at(cuts))
        last = np.flatnonzero(hits >= self.target * (hits + misses)).max(initial=0)
        steps = np.geomspace(1, last + 1, _MOST_DRAWN_THRESHOLDS // 4).round().astype(int)
        return np.asarray(cuts[last + 1 - steps])

    @cached_property
    def _draws_and_table(self) -> tuple[Draws, BlockTable]:
        """The bootstrap weights, and each block's weight by class and by how many thresholds a score reaches."""
        draws = make_draws(self.data, self.settings)
        return draws, draws.blocks.table_of(self.scored, Call(_cells_between_cuts, self.cuts[self.order]))

    def _typical_cluster_weights(self) -> Floats:
        """Return, for each threshold, ΣT² / ΣT over the clusters' total weights T in the rate's denominator."""
        data = self.data
        clusters = self.data.clusters
        if self.goal != "precision":
            return np.full(len(self.cuts), data.strata.typical_weight[self.label])
        if data.has_plain_rows:
            return np.ones(len(self.cuts))
        if data.is_chunked:
            moving = self._draws_and_table[1].moving
            called = (moving[:, ::2] + moving[:, 1::2])[:, :0:-1].cumsum(axis=1)
            are_pooled = clusters.count > len(called)
            squares = unpooled_squares(called, clusters.count) if are_pooled else (called**2).sum(axis=0)
            return np.asarray(squares / (self.hits + self.misses))
        scores = self.scored.output["scores"]
        weights = data.weighted(np.ones(len(data)))
        codes = np.arange(len(data)) if clusters.codes is None else clusters.codes
        order = np.lexsort((-scores, codes))
        codes = codes[order]
        weights = weights[order]
        before = np.cumsum(weights) - weights
        before -= before[np.searchsorted(codes, codes)]
        growth = weights * (2 * before + weights) / (1 if clusters.copies is None else clusters.copies[codes])
        squares = np.bincount(np.searchsorted(-self.cuts, -scores[order]), growth, len(self.cuts) + 1).cumsum()
        return np.asarray(squares[:-1] / (self.hits + self.misses))

    def p_values(self) -> Floats:
        """Return each threshold's one-sided p-value that the true rate is only the target.

        It is the exact binomial one on plain rows, and else comes from draws with a pessimistic pseudo-row.
        """
        if self.data.has_plain_rows:
            return np.where(self.hits > 0, betainc(np.maximum(self.hits, 1), self.misses + 1, self.target), 1.0)
        draws, table = self._draws_and_table
        totals = draws.reweighted(table).reshape(len(self.cuts) + 1, 2, -1)
        below = totals.cumsum(axis=0)
        above = below[-1] - below
        hits, misses = _hits_and_misses(self.goal, Counts(above[:-1, 1], above[:-1, 0], below[:-1, 1], below[:-1, 0]))
        wrong = self.typical_weight[:, None] * draws.pseudo(1, 1, PESSIMISTIC)
        shares = hits[self.order] / (hits[self.order] + misses[self.order] + wrong)
        return np.asarray((1 + (shares <= self.target).sum(axis=1)) / (draws.count + 1))

    def starts(self) -> tuple[list[float], float]:
        """Return the effective counts at which walks begin, and each walk's share of the error rate."""
        if self.goal != "precision":
            return [0], self.settings.alpha
        # The very top scores are too few to pass, so precision starts lower down, at several depths.
        depths = int(log(max(self.data.clusters.count / 2 / _FIRST_START, 1), _START_STEP) + 1e-9) + 1
        alpha = self.settings.alpha / depths
        first: float = _FIRST_START
        if self.data.clusters.codes is not None:
            first = min(first, self.data.clusters.count * _FIRST_SHARE_OF_GROUPS)
        return [max(first * _START_STEP**depth, self.fewest_to_pass(alpha)) for depth in range(depths)], alpha

    def fewest_to_pass(self, alpha: float) -> int:
        """Return the smallest number of independent rows that could pass at `alpha`, with no miss at all."""
        return ceil(log(alpha) / log(self.target))

    def certified(self) -> Floats:
        """Return the thresholds that a walk passed before its first failure, the boldest first."""
        starts, alpha = self.starts()
        passed: Mask = self.p_values() <= alpha
        walked = np.zeros(len(passed), bool)
        for start in starts:
            reached = self.effective >= start - 1e-9
            first = int(reached.argmax())
            if reached[first]:
                walked[first:] |= np.logical_and.accumulate(passed[first:])
        return self.cuts[walked][::-1]

    def best_on_sample(self) -> float:
        """Return the boldest threshold that meets the target on these rows, or else that comes nearest to it."""
        meets = np.flatnonzero(self.shares >= min(self.target, self.shares.max()))
        return float(self.cuts[meets[-1]])

    def _more_rows(self, growth: float) -> int:
        """Return roughly how many more rows would multiply the number of clusters by `growth`.

        Blocks of time number only the square root of the rows.
        """
        return roughly(self.data.rows * (growth ** (2 if self.data.clusters.kind == TIME_BLOCKS else 1) - 1))

    def shortfall(self) -> tuple[str, int | None]:
        """Return why no threshold was certified, and roughly how many more rows would do, if any would."""
        (start, *_), alpha = self.starts()
        kind = self.data.clusters.kind
        wanted = f"{self.goal} of {self.target:g}"
        if self.goal != "precision":
            have = self.effective[0]
            need = self.fewest_to_pass(alpha)
            side = "positive" if self.goal == "recall" else "negative"
            counted = f"{side} rows" if self.data.has_plain_rows else f"equally sized {kind} with {side} rows"
            more = max(self._more_rows(need / have if need > have else _LEAST_GROWTH), 1)
            why = f"certifying {wanted} takes at least {need} {counted}, and there are {have:.0f}"
            if have >= need:
                why = f"{have:.0f} {counted} are slightly too few to certify {wanted}"
            return f"{why}. About {plural(more, 'more row')} would be enough", more
        if not (ahead := self.shares > self.target).any():
            return (
                f"no threshold has a {wanted} or more even on these rows. That takes a better model, not more rows",
                None,
            )
        z = -ndtri(alpha) + ndtri(POWER)
        needed = np.maximum(z**2 * self.target * (1 - self.target) / (self.shares[ahead] - self.target) ** 2, start)
        more = self._more_rows(max((needed / self.effective[ahead]).min(), _LEAST_GROWTH))
        why = f"too few {kind} score high enough to show {wanted} beyond chance"
        return f"{why}. About {plural(more, 'more row')} like these would be enough", more


def certify(scored: Scored, rule: Rule, settings: Settings) -> Certificate:
    """Find the boldest threshold at which the rule is shown to hold on new data, or say why there is none."""
    walk = _Walk(scored, *goal_of(rule), settings)
    if scored.data.has_importance:
        reason = "a threshold cannot be certified with importance weights, because it would miss its target too often"
        return Certificate(
            None,
            walk.best_on_sample(),
            f"{reason}. If the weights count rows, repeat the rows, or give them to evaluate as {arg('counts')}",
        )
    passed = walk.certified()
    draws = cache(lambda: make_draws(scored.data, settings))

    def holds(index: int) -> bool:
        """Say whether the usual interval clears the bar at the threshold `passed[index]`."""
        at_cut = Scored(scored.data, labelled_at(scored, float(passed[index])))
        return judge(estimate(rule.metric, at_cut, settings, draws), rule, rule.bar()).result == HOLDS

    # The test is one-sided and the interval is not, so the boldest thresholds may fall just short.
    data = scored.data
    boldest = (
        _first_that_holds_in_batches(data, holds, len(passed))
        if data.is_chunked
        else _first_that_holds(holds, len(passed))
    )
    if boldest is None:
        return Certificate(None, walk.best_on_sample(), *walk.shortfall())
    return Certificate(float(passed[boldest]), walk.best_on_sample())


def _first_that_holds(holds: Callable[[int], bool], count: int) -> int | None:
    """Return the first index under `count` that holds, or None, by doubling and then bisecting.

    It takes the indices after one that holds to hold too.
    """
    start = 0
    while start < count:
        end = min(2 * start, count - 1)
        if holds(end):
            return bisect_left(range(end), True, start, key=holds)
        start = end + 1
    return None


def _first_that_holds_in_batches(data: Predictions, holds: Callable[[int], bool], count: int) -> int | None:
    """Return nearly the first index under `count` that holds, or None.

    It tries two rounds of several indices, and each round's trials share their passes over chunked data.
    """
    first = None
    tried = np.unique(np.geomspace(1, count or 1, _TRIED_AT_ONCE).round().astype(int) - 1)[:count]
    for _ in range(2):
        if not any(verdicts := data.each(holds, tried.tolist())):
            break
        position = verdicts.index(True)
        first = int(tried[position])
        failed = int(tried[position - 1]) if position else int(tried[0]) - 1
        tried = np.setdiff1d(np.linspace(failed + 1, first, _TRIED_AT_ONCE).astype(int), first)
    return first


def labelled_at(scored: Scored, cut: float) -> Output:
    """Return the model's output with its labels made from its scores at the threshold `cut`."""
    return scored.derived(Call(_labelled_at, cut))


def _labelled_at(cut: float, scored: Scored) -> Output:
    """Return one chunk's output, with its labels made from its scores at the threshold `cut`."""
    labels = labels_at(scored.output["scores"], cut, scored.data.binary.positive)
    return replace(scored.output, columns={**scored.output.columns, "labels": labels}, threshold=cut)
