"""Findings about the follow-up, and about survival predictions that seem reversed or miscalibrated."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, in_each_run, who
from truescore.data.output import BASELINE
from truescore.errors import at_row, in_sentence, plural
from truescore.formulas.choice import metric_for
from truescore.formulas.metric import Metric
from truescore.inference.estimate import WORSE
from truescore.tasks.phrases import share
from truescore.tasks.survival.at_horizon import observed_risk
from truescore.tasks.survival.follow_up import FollowUp
from truescore.tasks.survival.horizons import SAME_UNIT, numbering_doubt
from truescore.tasks.survival.measuring import follow_up_record, horizon_counts
from truescore.tasks.survival.metrics import C_INDEX, horizon_in, number_name
from truescore.tasks.survival.records import INVERTED
from truescore.tasks.survival.summary import horizons_of

# The intervals' coverage was measured from this many events upward.
_ENOUGH_EVENTS = 40
# A horizon rests on few rows if under this many were followed to it, and each stands for at least so many rows.
_ENOUGH_AT_RISK = 20
_HEAVY_WEIGHT = 3
# A ranking that is worse than guessing seems reversed if its p-value is under this, or its value under that.
_SURELY_REVERSED = 0.003
_FAR_BELOW_GUESSING = 0.4
# Risks are miscalibrated if the whole interval of observed over expected is beyond this factor from 1.
_TOLERATED_FACTOR = 1.1
# Beyond this factor, a slip in the horizon's unit is as likely as a poor model.
_SUSPECT_FACTOR = 3


def _metric(assessment: Assessment, stem: str, horizon: float) -> Metric:
    return metric_for(assessment.data.task, f"{stem}@{number_name(horizon)}")


def thin_follow_up(assessment: Assessment) -> Iterator[Finding]:
    """Yield a finding if there are few events, overall or by a horizon, and another if few rows reach a horizon."""
    data = assessment.data
    horizons = {*horizons_of(data), *filter(None, (horizon_in(metric.name) for metric in assessment.metrics))}
    by_horizon = [horizon_counts(data, horizon) for horizon in sorted(horizons)]
    doubt = f"With under {_ENOUGH_EVENTS} events, estimates are rough, and an interval may be missing or too narrow."
    if (events := follow_up_record(data).events) < _ENOUGH_EVENTS:
        yield Finding(
            "few-events",
            f"The {data.rows:,} rows have only {plural(events, 'event')}. {doubt} Test on more rows, or follow them "
            "for longer. A validation usually needs at least 100 events.",
        )
    elif scarce := [counts for counts in by_horizon if counts.events < _ENOUGH_EVENTS]:
        last = scarce[-1]
        seen = f"Only {plural(last.events, 'row')}" if last.events else "No row"
        # Years against days leave hardly any event before the horizon.
        unit = f" {SAME_UNIT}" if last.events * _ENOUGH_EVENTS < events else ""
        yield Finding(
            "few-events",
            f"{seen} had the event by time {number_name(last.horizon)}. {doubt} Rely on a later horizon, or test on "
            f"more rows.{unit}",
        )
    for counts in by_horizon:
        follow_up = FollowUp.of(data, counts.horizon)
        weight = float(follow_up.inverse_uncensored[-1])
        # Rows censored at the horizon itself are no controls, unless no row passes it.
        survivors = ceil(np.count_nonzero(follow_up.is_last) / data.repeats)
        if survivors < _ENOUGH_AT_RISK and weight >= _HEAVY_WEIGHT:
            reach = "past" if data.truth[:, 0].max() > counts.horizon else "until"
            yield Finding(
                "few-at-risk",
                f"Only {plural(survivors, 'row was', 'rows were')} followed {reach} time "
                f"{number_name(counts.horizon)}. To undo the censoring, each such row counts for about {weight:,.0f} "
                "rows, so the metrics from that time on are unsteady. Choose an earlier horizon.",
            )
            return


def _seems_reversed(assessment: Assessment, model: str, metric: Metric) -> bool:
    """Say whether a model ranks the rows so much worse than guessing that chance is no likely cause."""
    if not assessment.applies(model, metric) or not (value := metric.value(assessment.scored(model))) < 0.5:
        return False
    difference = assessment.robust().compare(BASELINE, model, metric)
    return difference.verdict == WORSE and (difference.p_value < _SURELY_REVERSED or value < _FAR_BELOW_GUESSING)


@in_each_run
def reversed_score(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model's higher scores go with later events."""
    metric = metric_for(assessment.data.task, C_INDEX)
    if _seems_reversed(assessment, model, metric):
        yield Finding(
            INVERTED,
            f"{who(assessment, model)} gives higher scores to rows whose event comes later ({metric.title} "
            f"{metric.value(assessment.scored(model)):.2f}), so the score seems reversed. The score was evaluated as "
            "given, and higher must mean an earlier event. If the score is a predicted time or a survival "
            "probability, give its negative.",
        )


@in_each_run
def misstated_risks(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if a model's risks seem reversed, or else if they are clearly too high or too low on average."""
    data = assessment.data
    if "risks" not in data.models[model]:
        return
    horizons = horizons_of(data)
    means = np.average(data.models[model]["risks"], axis=0, weights=data.weights)
    if reversal := _reversed_risks(assessment, model, horizons[-1], float(means[-1])):
        yield reversal
        return
    for horizon, stated in reversed(list(zip(horizons, means, strict=True))):
        metric = _metric(assessment, "oe_ratio", horizon)
        ratio = metric.value(assessment.scored(model))
        if not assessment.settings.intervals or 1 / _TOLERATED_FACTOR <= ratio <= _TOLERATED_FACTOR:
            continue
        estimate = assessment.robust().estimate(model, metric)
        if estimate.low > _TOLERATED_FACTOR or estimate.high < 1 / _TOLERATED_FACTOR:
            remedy = "Recalibrate the risks before taking them at face value."
            if not 1 / _SUSPECT_FACTOR < ratio < _SUSPECT_FACTOR:
                remedy = f"{SAME_UNIT} Check that, and that the risks are of this event. Otherwise recalibrate them."
            yield Finding(
                "miscalibrated",
                f"{who(assessment, model)} states risks by time {number_name(horizon)} that average {share(stated)}, "
                f"but the observed risk is {share(observed_risk(data, horizon))}. {remedy}"
                f"{numbering_doubt(horizons)}",
            )
            return


@in_each_run
def certain_risks(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if risks of exactly 0 or 1 leave a model's calibration slope undefined."""
    output = assessment.data.models[model]
    for index, horizon in reversed(list(enumerate(horizons_of(assessment.data) if "risks" in output else ()))):
        slope = _metric(assessment, "calibration_slope", horizon)
        if slope not in assessment.metrics or not np.isnan(slope.value(assessment.scored(model))):
            continue
        if len(rows := np.flatnonzero(np.isin(output["risks"][:, index], (0, 1)))):
            yield Finding(
                "certain-risks",
                f"{who(assessment, model)} states a risk of exactly 0 or 1 by time {number_name(horizon)} for "
                f"{plural(len(rows), 'row')}, the first {at_row(assessment.data.places[rows[0]])}. The calibration "
                "slope and curve are then undefined. Save the risks with more digits, or keep them between 0.001 and "
                "0.999.",
            )
            return


def _reversed_risks(assessment: Assessment, model: str, horizon: float, stated: float) -> Finding | None:
    """Return a finding if the risks by a horizon rank the rows the wrong way round. `stated` is their mean."""
    metric = _metric(assessment, "roc_auc", horizon)
    if not _seems_reversed(assessment, model, metric):
        return None
    observed = observed_risk(assessment.data, horizon)
    # Near a risk of a half, the mean cannot tell a probability from its complement.
    fits_complement = abs(1 - stated - observed) < max(abs(stated - observed), 0.1)
    level = f"Their mean is {share(stated)}, and the observed risk is {share(observed)}. " if fits_complement else ""
    cause = "seem to be survival probabilities" if fits_complement else "seem reversed"
    return Finding(
        INVERTED,
        f"{who(assessment, model)} states higher risks for rows that do not have the event "
        f"({in_sentence(metric.title)} is {metric.value(assessment.scored(model)):.2f}), so the risks {cause}. {level}"
        "The risks were evaluated as given. Give the probability of the event, which is 1 minus the survival "
        "probability.",
    )
