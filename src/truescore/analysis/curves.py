"""What the charts plot, thinned so that its size does not grow with the rows. Counts stay exact."""

from typing import Any

import numpy as np

from truescore.analysis.mistakes import reliability_table, worst_rows
from truescore.data.arrays import Floats
from truescore.data.scores import DEFAULT_THRESHOLDS
from truescore.engine.ranks import Contest, SortedScores, spread_ranks
from truescore.engine.scored import Scored

_POINTS = 200
_CLASS_CURVES = 8
_BARS = 30
_DOTS = 500


def chart_data(scored: Scored, alpha: float) -> dict[str, Any]:
    data, output = scored.data, scored.output
    if output.values is not None:
        return _residuals(scored, output.values)
    charts: dict[str, Any] = {}
    if output.scores is not None and data.positive is not None:
        ranked = Contest(data.positive).sorted(scored)
        usual = DEFAULT_THRESHOLDS.get(output.score_type or "") if output.threshold is None else output.threshold
        charts["curves"] = [{"class": data.classes[data.positive], **_curve(ranked, _POINTS, usual)}]
        charts["scores"] = _histogram(ranked, output.probabilities is output.scores)
    elif output.scores is not None:
        largest = np.sort(np.argsort(-data.class_totals, kind="stable")[:_CLASS_CURVES])
        charts["curves"] = [
            {"class": data.classes[label], **_curve(Contest(label).sorted(scored), _POINTS // 3, None)}
            for label in largest
            if data.class_totals[label]
        ]
    if output.probabilities is not None:
        charts["calibration"] = reliability_table(scored, alpha).to_dicts()
    return charts


def _curve(ranked: SortedScores, points: int, threshold: float | None) -> dict[str, Any]:
    sides = [side for side in (ranked.negatives, ranked.positives) if len(side)]
    picked = [side[np.linspace(0, len(side) - 1, points // 3).astype(int)] for side in sides]
    picked += [side[spread_ranks(len(side), points // 6 if len(side) > points // 2 else points)] for side in sides]
    cuts = np.unique(np.concatenate([*picked, [] if threshold is None else [threshold]]))
    counts = ranked.counts_at(cuts)
    everything = ranked.counts_at(np.array([-np.inf]))
    return {
        "thresholds": cuts,
        "start": threshold,
        "tp": counts.tp,
        "fp": counts.fp,
        "positives": everything.tp[0],
        "negatives": everything.fp[0],
    }


def _histogram(ranked: SortedScores, probabilities: bool) -> dict[str, Any]:
    ends = [end for side in (ranked.negatives, ranked.positives) if len(side) for end in (side[0], side[-1])]
    edges = _bar_edges(np.array([0, 1] if probabilities else ends))
    counts = ranked.counts_at(np.concatenate([[-np.inf], edges[1:-1], [np.inf]]))
    return {"edges": edges, "positives": -np.diff(counts.tp), "negatives": -np.diff(counts.fp)}


def _bar_edges(values: Floats) -> Floats:
    low, high = float(values.min()), float(values.max())
    size = max(-low, high)
    if high - low <= 1e-12 * size:
        # Values that differ by rounding alone leave no room for bars between them.
        margin = size / 2 or 0.5
        low, high = low - margin, high + margin
    return np.linspace(low, high, _BARS + 1)


def _residuals(scored: Scored, values: Floats) -> dict[str, Any]:
    data = scored.data
    sample = np.random.default_rng(0).choice(len(data), min(len(data), _DOTS), replace=False)
    rows = np.union1d(sample, worst_rows(scored, 10))
    residuals = data.truth - values
    edges = _bar_edges(residuals)
    counts, _ = np.histogram(residuals, _BARS, (edges[0], edges[-1]), weights=data.weights)
    return {
        "points": {"truth": data.truth[rows], "predicted": values[rows]},
        "residuals": {"edges": edges, "rows": counts},
    }
