"""Metrics of label sets, as scikit-learn defines them."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truescore.data.arrays import Array, Floats, Mask
from truescore.data.predictions import Predictions
from truescore.data.task import Constant
from truescore.engine.scored import Scored
from truescore.engine.sorting import Counts
from truescore.errors import unknown
from truescore.formulas.label import RATES
from truescore.formulas.metric import HIGHER, LOWER, Metric, glossed
from truescore.formulas.registry import find_metric
from truescore.summaries.mean import Mean, Ratio, at_most_one, complement
from truescore.summaries.ranks import Ranks
from truescore.summaries.summary import Summary
from truescore.tasks.multilabel.summaries import LABEL_COUNTS, MACRO_COUNTS, LabelRanking, label_totals

_NO_LABELS = "no row has a label"
_AVERAGED = r"(precision|recall|f\d{1,3}(?:\.\d+)?)_(macro|micro|weighted|samples)"
_RATE_AVERAGES = {
    "macro": "for each label, averaged with every label counting equally",
    "weighted": "for each label, averaged with commoner labels counting more",
    "micro": "computed once, from the counts of all labels added together",
    "samples": "for each row's labels, averaged over the rows that have a true or a predicted label",
}
_RANKING_AVERAGES = {
    "macro": "for each label, averaged with every label counting equally",
    "micro": "computed once, from the scores of all rows and labels together",
    "weighted": "for each label, averaged with commoner labels counting more",
    "samples": "for each row's labels, averaged over the rows where it is defined",
}
RowRanking = Callable[[Mask, Floats], Floats]


def _every_label(data: Predictions) -> ArrayLike:
    return np.ones(data.truth.shape[1], bool)


def _label_shares(data: Predictions) -> ArrayLike:
    """Return the weighted share of the rows that have each label."""
    return label_totals(data) / data.total


_EVERY_LABEL = Constant("every", _every_label, is_fitted=False)
_SHARES = Constant("shares", _label_shares, is_fitted=False)


def _mean_over(values: Floats, sizes: Array) -> Floats:
    """Return the mean over the labels, weighted by `sizes`. An undefined value counts as 0."""
    return np.asarray(np.where(sizes > 0, np.nan_to_num(values) * sizes, 0).sum(axis=0) / sizes.sum(axis=0))


def _over_labels(rate: str, average: str, counts: Counts) -> Floats:
    """Return a rate's micro, macro or weighted average, from each label's counts."""
    if average == "micro":
        return RATES[rate](Counts(*(part.sum(axis=0) for part in vars(counts).values())))
    positives = counts.tp + counts.fn
    return _mean_over(RATES[rate](counts), positives if average == "weighted" else positives > 0)


def row_counts(scored: Scored) -> Counts:
    """Return each row's numbers of true and false positives and negatives among its labels."""

    def counted() -> Counts:
        truth = scored.data.truth
        labels = scored.output["labels"]
        if scored.output.is_constant:
            right = truth[:, labels[0]].sum(axis=1, dtype=float)
            called = float(labels[0].sum())
        else:
            right = (truth & labels).sum(axis=1, dtype=float)
            called = labels.sum(axis=1, dtype=float)
        true = truth.sum(axis=1, dtype=float)
        return Counts(right, called - right, true - right, truth.shape[1] - true - called + right)

    return scored.once(row_counts, counted)


def _has_any(scored: Scored) -> Floats:
    """Return 1 for each row that has a true or a predicted label, and 0 for the others."""
    counts = row_counts(scored)
    return np.asarray(counts.tp + counts.fp + counts.fn > 0, float)


def _shortfall(rate: str, scored: Scored) -> Floats:
    """Return how far each row's rate is below 1, or 0 for a row with no true and no predicted label."""
    return np.asarray(_has_any(scored) - np.nan_to_num(RATES[rate](row_counts(scored))))


def wrong_labels(scored: Scored) -> Floats:
    """Return how many of each row's labels are missed or wrongly given."""
    return row_counts(scored).fp + row_counts(scored).fn


def _is_wrong(scored: Scored) -> Floats:
    """Return 1 for each row that has any label wrong, and 0 for the others."""
    return np.minimum(wrong_labels(scored), 1)


def _wrong_share(counts: Counts) -> Floats:
    """Return the share of all pairs of a row and a label that are decided wrongly."""
    return np.asarray((counts.fp + counts.fn).sum(axis=0) / (counts.tp + counts.fp + counts.fn + counts.tn).sum(axis=0))


def _mean_precision(average: str, ranks: Ranks) -> Floats:
    """Return the mean average precision of the rankings that have a positive."""
    sizes = ranks.positives if average == "weighted" else ranks.positives > 0
    return _mean_over(ranks.precision_sum / ranks.positives, sizes)


def _mean_auc(average: str, ranks: Ranks) -> Floats:
    """Return the mean ROC AUC of the rankings that have a positive and a negative."""
    pairs = ranks.positives * ranks.negatives
    sizes = ranks.positives * (pairs > 0) if average == "weighted" else pairs > 0
    return _mean_over(1 - ranks.misordered / pairs, sizes)


def _precision_by_row(truth: Mask, scores: Floats) -> Floats:
    """Return the average precision with which each row's scores rank its labels, or NaN where it has none."""
    from scipy.stats import rankdata

    as_high = rankdata(-scores, "max", axis=1)
    true_as_high = rankdata(np.where(truth, -scores, np.inf), "max", axis=1)
    return np.asarray((true_as_high / as_high).sum(axis=1, where=truth) / truth.sum(axis=1))


def _auc_by_row(truth: Mask, scores: Floats) -> Floats:
    """Return the ROC AUC with which each row's scores rank its labels, or NaN where it has none or all of them."""
    from scipy.stats import rankdata

    positives = truth.sum(axis=1)
    ordered_pairs = rankdata(scores, axis=1).sum(axis=1, where=truth) - positives * (positives + 1) / 2
    return np.asarray(ordered_pairs / (positives * (truth.shape[1] - positives)))


def _row_values(by_row: RowRanking, scored: Scored) -> Floats:
    """Return a ranking metric of each row, computed once for the model."""
    with np.errstate(invalid="ignore"):
        return scored.once(by_row, lambda: by_row(scored.data.truth, scored.output["scores"]))


def _is_ranked(by_row: RowRanking, scored: Scored) -> Floats:
    """Return 1 for each row on which a ranking metric is defined, and 0 for the others."""
    return np.asarray(~np.isnan(_row_values(by_row, scored)), float)


def _ranking_shortfall(by_row: RowRanking, scored: Scored) -> Floats:
    """Return how far each row's ranking metric is below 1, or 0 where it is undefined."""
    return np.nan_to_num(1 - _row_values(by_row, scored))


def _share_metric(
    name: str, title: str, explanation: str, summary: Summary[Any], formula: Callable[[Any], Floats], **facts: Any
) -> Metric:
    """Return a metric that runs from 0 to 1, where higher is better unless `facts` say otherwise."""
    usual: dict[str, Any] = {"direction": HIGHER, "bounds": (0, 1), "baseline": None, "undefined": _NO_LABELS}
    return Metric(name, title, explanation, summary, formula, **usual | facts)


def _wording(plain: Metric, average: str, how: str) -> tuple[str, str, str]:
    """Return the name, title and explanation of an average of the metric `plain`."""
    return f"{plain.name}_{average}", f"{plain.title} ({average})", f"{glossed(plain.title, plain.explanation)} {how}."


def _averaged_rate(rate: str, average: str) -> Metric:
    """Return the metric that averages a rate, such as recall, over the labels or the rows."""
    plain = find_metric(rate)
    wording = _wording(plain, average, _RATE_AVERAGES[average])
    # Giving every label is best on each label alone. Pooled, some are better left out.
    is_best = plain.gameable or average in ("macro", "weighted")
    facts: dict[str, Any] = {"baseline": _EVERY_LABEL if is_best else None, "gameable": plain.gameable}
    if average == "samples":
        summary = Ratio(partial(_shortfall, rate), "labels", worst=at_most_one, size=_has_any)
        return _share_metric(*wording, summary, complement, **facts)
    if average == "micro":
        facts |= {"pooled": True, "undefined": plain.undefined.replace("row", "label")}
    counts = MACRO_COUNTS if average == "macro" else LABEL_COUNTS
    return _share_metric(*wording, counts, partial(_over_labels, rate, average), **facts)


# For each ranking metric, its formula over the labels and its value on each row.
_RANKINGS = {"average_precision": (_mean_precision, _precision_by_row), "roc_auc": (_mean_auc, _auc_by_row)}
_EACH = LabelRanking("each")
_POOLED = LabelRanking("each", is_pooled=True)


def _averaged_ranking(ranking: str, average: str) -> Metric:
    """Return the metric that averages ROC AUC or average precision over the labels or the rows."""
    wording = _wording(find_metric(ranking), average, _RANKING_AVERAGES[average])
    over_labels, by_row = _RANKINGS[ranking]
    if average == "samples":
        shortfall = partial(_ranking_shortfall, by_row)
        summary = Ratio(shortfall, "scores", worst=at_most_one, size=partial(_is_ranked, by_row))
        undefined = "no row has some labels and lacks others" if ranking == "roc_auc" else _NO_LABELS
        return _share_metric(*wording, summary, complement, baseline=_SHARES, undefined=undefined)
    rankings = _POOLED if average == "micro" else _EACH
    return _share_metric(*wording, rankings, partial(over_labels, average), baseline=_SHARES)


_OTHERS = (
    _share_metric(
        "subset_accuracy",
        "Subset accuracy",
        "The share of rows in which every label is predicted correctly.",
        Mean(_is_wrong, "labels", at_most_one),
        complement,
    ),
    _share_metric(
        "hamming_loss",
        "Hamming loss",
        "The share of yes-or-no decisions that are wrong, counting every label of every row.",
        LABEL_COUNTS,
        _wrong_share,
        direction=LOWER,
        pooled=True,
    ),
    *(_averaged_ranking(ranking, average) for ranking in _RANKINGS for average in _RANKING_AVERAGES),
)
# Each label is ranked against the rest, so the names for several classes mean the same here.
_ALIASES = {"roc_auc_ovr": "roc_auc_macro", "roc_auc_ovr_weighted": "roc_auc_weighted"}


@cache
def label_metric(name: str) -> Metric:
    """Return the multilabel metric of this name, or refuse an unknown one."""
    if match := re.fullmatch(_AVERAGED, name):
        return _averaged_rate(match[1], match[2])
    others = {metric.name: metric for metric in _OTHERS}
    name = _ALIASES.get(name, name)
    if name not in others:
        rates = (f"{rate}_{average}" for rate in ("f1", "precision", "recall") for average in _RATE_AVERAGES)
        known = [*rates, *others]
        raise unknown("metric of multilabel tasks named", name, known, most=len(known), argument="metrics")
    return others[name]
