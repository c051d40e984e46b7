"""From an assessment to the records of a survival result: the follow-up, the risk groups and the missed events."""

from collections.abc import Iterator
from functools import partial
from math import floor, log10

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.document.details import LISTED_ROWS, Extras, listed_row
from truescore.engine.scored import Scored
from truescore.engine.threads import in_threads
from truescore.formulas.choice import metric_for
from truescore.formulas.metric import Metric
from truescore.summaries.spline_curve import weighted_quantiles
from truescore.tasks.charting import worst_of_each
from truescore.tasks.clinical.measuring import RiskMetrics, clinical_record
from truescore.tasks.clinical.records import ClinicalRecord
from truescore.tasks.survival.at_horizon import observed_risk
from truescore.tasks.survival.follow_up import CENSORED, COMPETING, EVENT, FollowUp, from_each_on
from truescore.tasks.survival.metrics import net_benefit, number_name
from truescore.tasks.survival.records import FollowUpRecord, HorizonCounts, MissedEvent, RiskGroup, RiskGroups
from truescore.tasks.survival.summary import horizons_of

# There is a risk group for each so many events, within these limits.
_EVENTS_A_GROUP = 20
_FEWEST_GROUPS = 2
_MOST_GROUPS = 4
# A curve with more steps is drawn through this many points.
_MOST_STEPS = 150
# The time axis reaches this share of the durations, so that a few long ones do not squeeze the rest.
_DURATIONS_SHOWN = 0.99
_MOST_TICKS = 6
# A row's place among all rows is read from about this many of them.
_ROWS_FOR_PLACES = 2000
# Each thread holds many arrays as long as the rows, so beyond this the horizons take turns.
_MOST_ROWS_IN_THREADS = 1 << 20


def _count(data: Predictions, is_counted: Mask) -> int:
    """Count the marked rows. The predictions of one row in repeated folds count once."""
    return round(np.count_nonzero(is_counted) / data.repeats)


def horizon_counts(data: Predictions, horizon: float) -> HorizonCounts:
    durations, outcomes = data.truth.T
    events = _count(data, (outcomes == EVENT) & (durations <= horizon))
    return HorizonCounts(horizon, events, _count(data, durations >= horizon), observed_risk(data, horizon))


def follow_up_record(data: Predictions) -> FollowUpRecord:
    durations, outcomes = data.truth.T
    events, competing, censored = (_count(data, outcomes == outcome) for outcome in (EVENT, COMPETING, CENSORED))
    by_horizon = tuple(horizon_counts(data, horizon) for horizon in horizons_of(data))
    return FollowUpRecord(events, competing, censored, float(durations.max()), by_horizon)


def clinical_records(assessment: Assessment, extras: Extras) -> Iterator[ClinicalRecord]:
    """Yield the calibration and the decision curve of each horizon. Text has only the last, which spares the others."""
    task = assessment.data.task
    horizons = horizons_of(assessment.data)
    if not (extras.has_charts or extras.has_decision_curve):
        horizons = horizons[-1:] if any(metric.reads == "risks" for metric in assessment.metrics) else ()

    def of_horizon(horizon: float) -> ClinicalRecord | None:
        names = (f"{stem}@{number_name(horizon)}" for stem in ("oe_ratio", "calibration_slope", "ici"))
        oe_ratio, slope, ici = (metric_for(task, name) for name in names)
        metrics = RiskMetrics(oe_ratio, slope, ici, partial(_net_benefit, horizon), horizon)
        listed = (metric.parameters for metric in assessment.metrics if metric.parameters.get("horizon") == horizon)
        thresholds = [parameters["threshold"] for parameters in listed if "threshold" in parameters]
        return clinical_record(assessment, metrics, extras.has_charts, thresholds)

    rows = len(assessment.data)
    yield from filter(None, in_threads(of_horizon, horizons, rows if rows <= _MOST_ROWS_IN_THREADS else 0))


def _net_benefit(horizon: float, percent: float) -> Metric:
    # The metrics are cached by their arguments, which must therefore be given as a name's are.
    return net_benefit(percent, horizon)


def _ranking(output: Output) -> Floats:
    """Return what ranks a model's rows: the risks by the last horizon, or else the scores."""
    return np.asarray(output["risks"][:, -1] if "risks" in output else output["scores"])


def risk_groups(scored: Scored, model: str) -> RiskGroups:
    """Divide the rows into groups of about equal weight by the model's predictions, and follow each group."""
    data = scored.data
    ranking = _ranking(scored.output)
    end = max([float(np.quantile(data.truth[:, 0], _DURATIONS_SHOWN, method="higher")), *horizons_of(data)])
    ticks = _ticks(end)
    codes = np.searchsorted(_group_tops(data, ranking), ranking)
    members = (codes == code for code in range(_MOST_GROUPS))
    groups = tuple(_risk_group(data, ranking, is_member, ticks, end) for is_member in members if is_member.any())
    return RiskGroups(model, "risk" if "risks" in scored.output else "score", ticks, groups)


def _group_tops(data: Predictions, ranking: Floats) -> Floats:
    """Return the highest prediction of each group but the last. A model of a few levels gets a group for each."""
    levels = np.unique(ranking)
    if len(levels) <= _MOST_GROUPS:
        return levels[:-1]
    count = int(np.clip(_count(data, data.truth[:, 1] == EVENT) // _EVENTS_A_GROUP, _FEWEST_GROUPS, _MOST_GROUPS))
    tops = weighted_quantiles(ranking, data.weights, np.arange(1, count) / count)
    # Where most rows share the highest prediction, the others still make a group.
    return np.unique(np.minimum(tops, levels[-2]))


def _ticks(end: float) -> list[float]:
    """Return a few round times from 0 to at most `end`."""
    if end <= 0:
        return [0.0]
    power = 10.0 ** floor(log10(end / _MOST_TICKS))
    step = next(step for step in (power, 2 * power, 5 * power, 10 * power) if end / step < _MOST_TICKS)
    return [float(f"{index * step:.12g}") for index in range(floor(end / step) + 1)]


def _risk_group(data: Predictions, ranking: Floats, is_member: Mask, ticks: list[float], end: float) -> RiskGroup:
    follow_up = FollowUp.of(data)
    follow_up = follow_up.among(is_member[follow_up.rows])
    risk = np.append(0.0, follow_up.risk_curve())
    end = min(end, float(follow_up.times[-1]))
    steps = follow_up.times[(np.diff(risk) > 0) & (follow_up.times <= end)]
    if len(steps) > _MOST_STEPS:
        # Tables and sentences quote the curve at horizons and ticks, so it stays exact there.
        quoted = [time for time in (*horizons_of(data), *ticks) if time <= end]
        steps = np.append(np.linspace(0, end, _MOST_STEPS), quoted)
    times = np.unique(np.append(steps, [0, end]))
    followed = np.append(from_each_on(np.bincount(follow_up.codes)), 0) / data.repeats
    return RiskGroup(
        low=float(ranking[is_member].min()),
        high=float(ranking[is_member].max()),
        rows=_count(data, is_member),
        events=_count(data, follow_up.is_event),
        times=times.tolist(),
        risk=risk[np.searchsorted(follow_up.times, times, "right")].tolist(),
        at_risk=[round(count) for count in followed[np.searchsorted(follow_up.times, ticks)]],
    )


def most_surprising(scored: Scored, count: int) -> Rows:
    """Return the rows whose event came earliest, though the model put their risk lowest."""
    durations, outcomes = scored.data.truth.T
    events = np.flatnonzero(outcomes == EVENT)
    surprise = _share_above(durations, events) * _share_above(_ranking(scored.output), events)
    return worst_of_each(scored.data, surprise, count, events)


def _share_above(values: Floats, rows: Rows) -> Floats:
    """Return about what share of all values lies above the value of each of these rows."""
    sample = np.sort(values[:: max(len(values) // _ROWS_FOR_PLACES, 1)])
    return 1 - np.searchsorted(sample, values[rows], "right") / (len(sample) + 1)


def missed_events(scored: Scored, model: str, extras: Extras) -> Iterator[MissedEvent]:
    output = scored.output
    for row in scored.once(MissedEvent, lambda: most_surprising(scored, LISTED_ROWS)):
        yield MissedEvent(
            **listed_row(scored.data, model, row, extras),
            duration=float(scored.data.truth[row, 0]),
            score=float(output["scores"][row]) if "scores" in output else None,
            risk=float(output["risks"][row, -1]) if "risks" in output else None,
        )
