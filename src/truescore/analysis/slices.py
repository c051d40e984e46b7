"""Metrics per slice, and which slices are weaker than the rest beyond what trying many would explain."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.peers import Peer, depends_on_the_mix, p_values_against_peers
from truescore.analysis.site_errors import site_error
from truescore.analysis.withholding import why_no_verdict
from truescore.data.arrays import Categorical, Floats
from truescore.data.clusters import GROUPS, MIN_CLUSTERS
from truescore.data.output import BASELINE
from truescore.data.predictions import Subset
from truescore.engine.draws import Draws, Remainder, make_draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.threads import side_by_side
from truescore.formulas.choice import choose_metrics, metric_for, named_metrics
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, Difference, Estimate
from truescore.inference.interval import estimate, interval_plan
from truescore.inference.multiplicity import holm
from truescore.inference.variance import utility_draws
from truescore.summaries.summary import OPTIMISTIC, PESSIMISTIC, NoInterval

# A slice that could still be flagged gets at least this many draws in all.
_DRAWS_IF_UNDECIDED = 10_000
# A slice stays hopeful while its draws against a flag are within twice what a flag allows, and this many more.
_SLACK_DRAWS = 3
# With this many clusters, a small slice changes nothing about how the other rows are drawn, so it is just subtracted.
_CLUSTERS_TO_SUBTRACT = 20_000
_SMALL_SHARE = 0.25
# Where rows are read in chunks, the other rows of each slice would cost as much as the whole table. This many will do.
_MANY_CLUSTERS = 200
# A slice with less than this share of the rows, and of the evidence, hardly moves the whole. If so many of its draws
# are no worse than the whole's, it is far from a flag, and the other rows need no draws of their own.
_SLIGHT_SHARE = 0.04
_NO_HOPE = 0.15
# Small slices are mostly Python's work, for which threads only wait on each other.
_THREADS_GAIN = 32
# Where no draw speaks against a flag, a tail is fitted to this many. Its chance is taken this many times.
_IN_THE_TAIL = 25
_TAIL_ALLOWANCE = 100


@dataclass(eq=False)
class Slice:
    """One model's estimates on one slice, and the test that it is worse there than on the other rows."""

    whole: Assessment
    by: str
    name: str
    model: str
    rows: Subset
    size: int
    weight: float
    estimates: dict[Metric, Estimate] = field(default_factory=dict)
    # The standard errors for pooling the slices as sites, with NaN where there is none.
    errors: dict[Metric, float] = field(default_factory=dict)
    # Of `drawn` bootstrap draws, the number in which the slice did no worse than the other rows.
    no_worse: int = 0
    drawn: int = 0
    # Where it is so much worse that no number of draws would say otherwise, this shows it without them.
    far_p_value: float = 1.0
    # For a metric that depends on the mix of rows: its score in that metric, and the test against the other slices.
    peer: Peer | None = None
    peer_p_value: float = 0.0
    flagged: bool = False

    @property
    def is_judged(self) -> bool:
        """Whether the slice was tested against the other rows, which takes enough clusters on both sides."""
        return bool(self.drawn)

    @property
    def p_value(self) -> float:
        """The unadjusted p-value that the slice is worse than the other rows and its peers. NaN if not judged."""
        if not self.drawn:
            return np.nan
        counted = (1 + self.no_worse) / (self.drawn + 1)
        return max(counted if self.no_worse else min(counted, self.far_p_value), self.peer_p_value)

    def is_hopeful(self, level: float) -> bool:
        """Say whether more draws could still bring the slice's p-value under `level`."""
        return self.peer_p_value < level and self.no_worse <= 2 * level * self.drawn + _SLACK_DRAWS

    def estimate(self, metric: Metric) -> Estimate:
        """Return the model's metric on this slice with its interval, computing it unless it is in `estimates`."""
        if not self.whole.applies(self.model, metric):
            return self.whole.estimate(self.model, metric)
        if metric in self.estimates:
            return self.estimates[metric]
        draws = _draws_on(self.whole.draws(), self.rows)
        return estimate(metric, Scored(draws.data, draws.data.models[self.model]), draws.settings, lambda: draws)

    def paired_with(self, reference: str, metric: Metric) -> Assessment:
        """Return an assessment of this model and `reference` alone, on the slice's rows."""
        models = {name: output for name, output in self.whole.data.models.items() if name in (reference, self.model)}
        part = replace(self.whole.data, models=models, folds=None).part(self.rows)
        return Assessment(part, [metric], self.whole.settings)

    def minus(self, reference: str, metric: Metric) -> Difference:
        """Return the paired comparison of this model minus `reference` on the slice's rows."""
        difference = self.paired_with(reference, metric).compare(reference, self.model, metric)
        # Only all rows together show the folds, in each of which a model may be constant.
        if reference == BASELINE and difference.verdict == BETTER:
            reason = why_no_verdict(self.whole, reference, self.model, metric, difference.value)
            return Difference(difference.value, reason=reason) if reason else difference
        return difference


def flagging_metric(assessment: Assessment) -> Metric:
    """Return the metric by which weak slices are flagged: the main one, or the task's stand-in for it.

    A stand-in is used where the main one would flag slices merely for their scale, or has no interval.
    """
    data = assessment.data
    main = assessment.main
    name = data.task.scale_free(data, main.name)
    return main if name == main.name else metric_for(data.task, name)


def assess_slices(assessment: Assessment, columns: Mapping[str, Categorical]) -> list[Slice]:
    """Estimate every model on every slice and flag the weak ones. Return them by model, and then worst first."""
    if not columns:
        return []
    data = assessment.data
    main = assessment.main
    groups = data.factor(GROUPS)
    others = tuple(index for index, clusters in enumerate(data.factors) if clusters is not groups)
    within_groups = Assessment(data.keeping(others), assessment.metrics, assessment.settings)
    parts = []
    for by, column in columns.items():
        # Then the question is about these very groups, and not about others like them.
        are_the_groups = groups is not None and data.slices_are_clusters(column, groups)
        whole = within_groups if are_the_groups else assessment
        # Drawn before the threads start, so that they share one set.
        for kept in [(), *((index,) for index in range(len(whole.data.factors)))]:
            whole.draws().keeping(kept)
        parts += [(whole, by, str(column.values[code]), rows) for code, rows in data.split(column).items()]
    metrics = _slice_metrics(assessment) if parts else []
    level = assessment.settings.alpha / max(len(parts), 1)
    measured = side_by_side(
        data,
        lambda part: _estimate_and_test(metrics, level, *part),
        parts,
        len(data) / max(len(parts), 1) * _THREADS_GAIN,
    )
    slices = [model_slice for by_model in measured for model_slice in by_model]
    if not main.is_neutral:
        _test_against_peers(assessment, slices)
        _flag_weak_slices(assessment.settings, [model_slice for model_slice in slices if model_slice.is_judged])

    for model_slice in slices:
        data.release(model_slice.rows)

    def sort_key(model_slice: Slice) -> tuple[int, float]:
        value = main.utility(model_slice.estimates[main].value) if main in model_slice.estimates else np.nan
        return assessment.models.index(model_slice.model), np.inf if np.isnan(value) else value

    return sorted(slices, key=sort_key)


def _slice_metrics(assessment: Assessment) -> list[Metric]:
    """Return the metrics to estimate on slices: those assessed and, if they include the defaults, the task's extras."""
    data = assessment.data
    metrics = assessment.metrics
    if not set(choose_metrics(data)) <= set(metrics):
        return metrics
    return list(dict.fromkeys([*metrics, *named_metrics(data.task.slice_metrics)]))


def _draws_on(whole: Draws, rows: Subset) -> Draws:
    """Return the bootstrap weights for a slice's rows, without any factor of which the slice has only one cluster.

    A slice that lies in one group says nothing of other groups, so its interval is for that group. The same goes for a
    slice in one block of time, but only if groups still relate its rows.
    """
    draws = whole.on(rows, replace(whole.data, folds=None).part(rows))
    varied = tuple(index for index, clusters in enumerate(draws.data.factors) if clusters.size > 1)
    return draws.keeping(varied) if varied or draws.data.factor(GROUPS) else draws


def _estimate_and_test(
    metrics: list[Metric], level: float, whole: Assessment, by: str, name: str, rows: Subset
) -> list[Slice]:
    """Return every model's estimates on one slice, each tested against the other rows.

    `level` is about the p-value that a flag takes. The rows are released unless more draws could reach it.
    """
    measured = _estimate_on_slice(metrics, whole, by, name, rows)
    whole.data.each(lambda pair: _test_against_rest(*pair, whole.robust().draws()), measured.items())
    if not any(
        model_slice.is_judged and model_slice.is_hopeful(level) and model_slice.p_value > level
        for model_slice in measured
    ):
        whole.data.release(rows)
    return list(measured)


def _estimate_on_slice(
    metrics: list[Metric], whole: Assessment, by: str, name: str, rows: Subset
) -> dict[Slice, Floats | None]:
    """Return every model's estimates on one slice, each with its `_optimistic_draws` if the slice can be judged.

    The slice's random weights are freed on return, since all slices may then wait together for a pass.
    """
    draws = _draws_on(whole.draws(), rows)
    part = draws.data
    is_large = part.most_clusters >= MIN_CLUSTERS and part.cluster_names == whole.data.cluster_names

    weight = part.total if part.has_importance else part.rows

    def estimate_model(model: str) -> tuple[Slice, Floats | None]:
        """Return one model's estimates on the slice, and its optimistic draws if the slice can be judged."""
        model_slice = Slice(whole, by, name, model, rows, part.rows, weight)
        scored = Scored(part, part.models[model])
        applicable = [metric for metric in metrics if whole.applies(model, metric)]
        estimates = part.each(lambda metric: estimate(metric, scored, whole.settings, lambda: draws), applicable)
        model_slice.estimates = dict(zip(applicable, estimates, strict=True))
        errors = part.each(
            lambda pair: site_error(whole, pair[0], scored, draws, pair[1]), model_slice.estimates.items()
        )
        model_slice.errors = dict(zip(applicable, errors, strict=True))
        main = model_slice.estimates.get(whole.main, Estimate(np.nan))
        is_defined = not np.isnan(main.value) and not np.isnan(flagging_metric(whole).value(scored))
        if len(rows) == len(whole.data) or not is_defined or not whole.settings.intervals:
            return model_slice, None
        robust = whole.robust().draws()
        utilities = None
        if is_large:
            utilities = _optimistic_draws(
                model_slice, scored, draws if robust is whole.draws() else robust.on(rows, part)
            )
        if depends_on_the_mix(flagging := flagging_metric(whole)):
            score = main
            if flagging is not whole.main or robust is not whole.draws():
                robust_draws = draws if robust is whole.draws() else _draws_on(robust, rows)
                score = estimate(flagging, scored, robust.settings, lambda: robust_draws)
            model_slice.peer = Peer(score, flagging.summary.scarce_clusters(part))
        return model_slice, utilities

    measured = dict(part.each(estimate_model, part.models))
    draws.forget()
    return measured


def _test_against_peers(assessment: Assessment, slices: list[Slice]) -> None:
    """Set each slice's `peer_p_value`, from the test that it is worse than the other slices of its column.

    In a column of two slices, the other rows are the one peer, and have been tested against already.
    """
    by_column: dict[tuple[str, str], list[Slice]] = {}
    for part in slices:
        by_column.setdefault((part.by, part.model), []).append(part)
    for column in by_column.values():
        peers = {part: part.peer for part in column if part.peer}
        if len(column) > 2 and peers:
            metric = flagging_metric(assessment)
            p_values = p_values_against_peers(list(peers.values()), metric, assessment.settings.alpha)
            for part, p_value in zip(peers, p_values.tolist(), strict=True):
                part.peer_p_value = p_value


def _optimistic_draws(model_slice: Slice, scored: Scored, draws: Draws) -> Floats | None:
    """Return optimistic draws of the flagging metric's utility on the slice, or None if it has no interval."""
    try:
        return utility_draws(flagging_metric(model_slice.whole), scored, draws, OPTIMISTIC)
    except NoInterval:
        return None


def _test_against_rest(model_slice: Slice, utilities: Floats | None, draws: Draws) -> None:
    """Add to the slice's counts the draws in which its `utilities` are no worse than those of the other rows."""
    if utilities is None:
        return
    try:
        rest = _draws_of_rest(model_slice, utilities, draws)
    except NoInterval:
        return
    model_slice.no_worse += int(np.count_nonzero(~(utilities < rest)))
    if not model_slice.no_worse and not model_slice.drawn:
        model_slice.far_p_value = _far_p_value(rest - utilities)
    model_slice.drawn += draws.count


def _far_p_value(margins: Floats) -> float:
    """Extrapolate the chance of a margin below 0 from the smallest margins drawn, with a wide allowance.

    It takes their tail to be exponential. That of a normal or a Gamma is no heavier.
    """
    least = np.sort(margins)[: _IN_THE_TAIL + 1]
    if not np.isfinite(least).all() or not np.diff(least).all():
        return 1.0
    return float(_TAIL_ALLOWANCE * _IN_THE_TAIL / len(margins) * np.exp(-least[-1] / np.mean(least[-1] - least[:-1])))


def _draws_of_rest(model_slice: Slice, utilities: Floats, draws: Draws) -> Floats:
    """Return pessimistic draws of the flagging metric's utility on the rows outside the slice.

    If the slice's own draws, `utilities`, show it to be slight and far from a flag, those of all rows stand in.
    """
    metric = flagging_metric(model_slice.whole)
    data = model_slice.whole.data
    whole = model_slice.whole.scored(model_slice.model)
    if len(model_slice.rows) < len(data) * _SLIGHT_SHARE and data.clusters.count > _MANY_CLUSTERS:
        overall = utility_draws(metric, whole, draws, PESSIMISTIC)
        with np.errstate(all="ignore"):
            if np.var(overall) < np.var(utilities) * _SLIGHT_SHARE and np.mean(utilities >= overall) > max(
                _NO_HOPE, 3 * draws.settings.alpha
            ):
                return overall
    rest_draws: Draws
    enough = _MANY_CLUSTERS if data.is_chunked else _CLUSTERS_TO_SUBTRACT
    if metric.summary.subtracts and data.clusters.count > enough and len(model_slice.rows) < len(data) * _SMALL_SHARE:
        rest = whole
        rest_draws = Remainder(draws, model_slice.rows)
    else:
        rows = data.outside(model_slice.rows)
        part = replace(data, models={model_slice.model: whole.output}, folds=None).part(rows)
        rest = Scored(part, part.models[model_slice.model])
        rest_draws = draws.on(rows, part)
        part.read_ahead(interval_plan(metric, rest, lambda: rest_draws))
        if part.most_clusters < MIN_CLUSTERS or np.isnan(metric.value(rest)):
            raise NoInterval
    values = utility_draws(metric, rest, rest_draws, PESSIMISTIC)
    rest_draws.forget()
    return values


def _flag_weak_slices(settings: Settings, judged: list[Slice]) -> None:
    """Set each slice's `flagged` by Holm's method, with more draws only for those that could still be flagged."""
    alpha = settings.alpha
    batch = settings.draws
    batches = ceil(max(_DRAWS_IF_UNDECIDED, 2 * len(judged) / alpha) / batch)
    for number in range(1, batches + 1):
        for model_slice, adjusted in zip(
            judged, holm(np.array([model_slice.p_value for model_slice in judged])), strict=True
        ):
            model_slice.flagged = bool(adjusted < alpha)
        level = alpha / max(len(judged) - sum(model_slice.p_value < alpha for model_slice in judged) + 1, 1)
        hopeful = [model_slice for model_slice in judged if not model_slice.flagged and model_slice.is_hopeful(level)]
        if not hopeful or number == batches:
            return
        wholes = {model_slice.whole for model_slice in hopeful}
        further = {whole: make_draws(whole.data, whole.robust().settings, number) for whole in wholes}
        hopeful[0].whole.data.each(partial(_test_with_more_draws, further), hopeful)


def _test_with_more_draws(further: Mapping[Assessment, Draws], model_slice: Slice) -> None:
    """Test a slice against the other rows on a further batch of draws, adding to its counts."""
    draws = _draws_on(further[model_slice.whole], model_slice.rows)
    utilities = _optimistic_draws(model_slice, Scored(draws.data, draws.data.models[model_slice.model]), draws)
    # Many slices may wait together for a pass over the other rows, so none holds its random weights meanwhile.
    draws.forget()
    del draws
    _test_against_rest(model_slice, utilities, further[model_slice.whole])
