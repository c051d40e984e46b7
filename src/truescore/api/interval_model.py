"""A final regressor that also gives a prediction interval for each new row."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil

import numpy as np
from msgspec.structs import replace as with_fields
from scipy.special import betaincinv

from truescore.analysis.assessment import Assessment
from truescore.api.final_model import FinalModel
from truescore.api.final_record import Finalized, expectation_records
from truescore.api.interval_metrics import coverage_metric, mean_width
from truescore.api.promise import Expected
from truescore.api.sources import Computed, ResultSource
from truescore.data.arrays import Rows, Vector
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.document.fitted_advice import interval_sentences
from truescore.document.records import COVERAGE, MEAN_WIDTH
from truescore.engine.settings import CROSS_VALIDATED
from truescore.errors import InputError, arg, plural
from truescore.fitting.conformal import Residuals, fit_intervals
from truescore.fitting.error_scale import effective_rows
from truescore.fitting.problem import take_rows
from truescore.inference.estimate import Estimate
from truescore.selection.refitting import Refitting
from truescore.selection.unseen_predictions import unseen_predictions


def predictions_for_intervals(refitting: Refitting, model_name: str, source: ResultSource, level: float) -> Predictions:
    """Return the predictions whose errors set the intervals, or refuse if they are too few for the level."""
    known = None
    if isinstance(source, Computed):
        known = source.assessment.on_own_folds.get(model_name, source.assessment).data
    data = unseen_predictions(refitting, model_name, known)
    # Of n rows and a new row, the new row has the largest error once in n + 1 times.
    needed = max(ceil(round(level / (1 - level), 4)), 2)
    count = int(round(effective_rows(data.weighted(np.ones(len(data)))), 9))
    unit = "row"
    has = f"only {plural(count, 'row')} had one"
    if count < len(data):
        has = f"the {len(data):,} rows that had one are worth only {count:,} under their uneven weights"
    groups = refitting.dataset.facts.groups
    if count >= needed and groups and not refitting.dataset.facts.time:
        count = len(np.unique(groups.codes[data.positions]))
        unit = "group"
        has = f"only {plural(count, 'group')} had one"
    if count < needed:
        raise InputError(
            f"{say.level(level)} prediction intervals need at least {plural(needed, unit)} with an out-of-fold "
            f"prediction, but {has}. Add {unit}s, or lower {arg('interval')}.",
            argument="interval",
        )
    return data


def with_intervals(final: Finalized, refitting: Refitting, data: Predictions, level: float) -> Finalized:
    """Give the model its intervals, and add their coverage and mean width to its promise and its record."""
    model = final.model
    dataset = refitting.dataset
    assert model.promise is not None and data.positions is not None and data.folds is not None
    predictions = np.asarray(data.models[LONE_MODEL]["values"], float)
    residuals = Residuals(
        predictions,
        data.truth - predictions,
        _columns_for_the_scale(model, refitting, data.positions),
        data.weighted(np.ones(len(data))),
        data.folds.codes,
        data.factors,
        dataset.facts.time.codes[data.positions] if dataset.facts.time else None,
    )
    fitted = fit_intervals(residuals, level, bool(dataset.truth.min() >= 0))
    widths = replace(data, models={LONE_MODEL: dataset.learning.output_of([{"values": fitted.widths}])}, folds=None)
    promised = Expected(
        {
            COVERAGE: _promised_coverage(level, fitted.independent_rows, refitting.settings.alpha),
            MEAN_WIDTH: Assessment(widths, [mean_width], refitting.settings).estimate(LONE_MODEL, mean_width),
        }
    )
    model.intervals = fitted.intervals
    model.promise = replace(model.promise, expected=Expected(model.promise.expected | promised), interval=level)
    listed = expectation_records(promised, {COVERAGE: coverage_metric(level).title, MEAN_WIDTH: mean_width.title})
    record = with_fields(final.record, interval=level, expected=(*final.record.expected, *listed))
    summary = " ".join([record.summary, *interval_sentences(record)])
    return replace(final, record=with_fields(record, summary=summary))


def _columns_for_the_scale(model: FinalModel, refitting: Refitting, rows: Rows) -> Mapping[str, Vector]:
    """Read these training rows as new rows will be read. Ids, groups and times are left out, as they will be new."""
    profile = model.promise.profile if model.promise else None
    if profile is None:
        return {}
    watched = {column.name for column in profile.columns if column.is_watched}
    columns = model.read(take_rows(refitting.dataset.X, rows)).columns
    return {name: column for name, column in columns.items() if name in watched}


def _promised_coverage(level: float, rows: float, alpha: float) -> Estimate:
    """Return the level, with the range of coverages that a quantile of so many independent rows may really give."""
    size = rows / CROSS_VALIDATED + 1
    low, high = betaincinv(level * size, (1 - level) * size, [alpha / 2, 1 - alpha / 2])
    return Estimate(level, min(float(low), level), max(float(high), level), "conformal")
