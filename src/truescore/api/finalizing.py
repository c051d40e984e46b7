"""`finalize`: from a model that was cross-validated to one that decides."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import replace as with_fields

from truescore.analysis.gate import Accept, Gate
from truescore.api.all_rows_promise import expected_on_all_rows
from truescore.api.averaged_model import finalize_as_an_average
from truescore.api.final_model import DO_NOT_RELY, FinalModel, final_model_class
from truescore.api.final_options import FinalOptions, NotCertified
from truescore.api.final_record import Finalized, build_promise, describe_model, expectation_records, usual_threshold
from truescore.api.held_out_model import finalize_with_held_out_rows
from truescore.api.interval_model import predictions_for_intervals, with_intervals
from truescore.api.sources import ResultSource
from truescore.document import wording as say
from truescore.document.records import FinalModelRecord
from truescore.errors import listing, titled_value
from truescore.fitting.problem import is_pairwise
from truescore.formulas.regression import mae
from truescore.selection.dataset import Dataset
from truescore.selection.fold_models import FoldModels, fit_fold_models, folds_to_average
from truescore.selection.refitting import Refitting, fitted_on
from truescore.tasks.survival.estimators import predicts_time


def finalize_model(
    refitting: Refitting,
    model_name: str,
    source: ResultSource,
    options: FinalOptions,
    accept: Accept,
    estimator: Any = None,
) -> Finalized:
    """Build the final model with its promise and caveats.

    `estimator` is the model fitted on all rows, where that has been done already.
    """
    dataset = refitting.dataset
    gate = source.gate.accepting(accept)
    options.check(dataset.part(np.arange(len(dataset.truth))))
    goal = options.goal
    if goal and goal.require and gate.obstacle:
        raise NotCertified(f"No threshold can be certified for {goal.require}: {gate.obstacle}.", argument="require")
    if options.interval is not None:
        level = float(options.interval)
        unseen = predictions_for_intervals(refitting, model_name, source, level)
        final = _finalize_on_all_rows(refitting, model_name, source, estimator)
        final = with_intervals(final, refitting, unseen, level)
    elif options.is_plain:
        final = _finalize_on_all_rows(refitting, model_name, source, estimator)
    elif not options.needs_held_out_rows and (folds := _fold_models(refitting, model_name)):
        final = finalize_as_an_average(refitting, model_name, source, options, folds)
    else:
        final = finalize_with_held_out_rows(refitting, model_name, source, options)
    assert final.model.promise is not None
    caveats = tuple(_caveats(gate, model_name, source))
    doubts = [caveat for caveat in caveats if caveat.startswith(DO_NOT_RELY)]
    for doubt in doubts:
        warnings.warn(doubt, UserWarning, stacklevel=3)
    final.model.promise = replace(final.model.promise, caveats=caveats)
    final.model.description = " ".join([*caveats, final.record.summary, final.record.method])
    # The record joins a result whose headline and findings already give the causes.
    summary = f"{DO_NOT_RELY}. {final.record.summary}" if doubts else final.record.summary
    return replace(final, record=with_fields(final.record, summary=summary))


def _fold_models(refitting: Refitting, model_name: str) -> FoldModels | None:
    """Fit the models to average, or return None where there can be no average, so that rows are held out instead.

    That is so with a single split, with a precomputed kernel, and where the model cannot be fitted or scored on some
    part of the rows. If the fault lies in the model itself, the fit on the other rows then reports it.
    """
    splits = folds_to_average(refitting)
    candidate = refitting.candidates[model_name]
    if len(splits) > 1 and not is_pairwise(candidate.build()):
        with suppress(Exception):
            return fit_fold_models(refitting.dataset, candidate, splits)
    return None


def _caveats(gate: Gate, model_name: str, source: ResultSource) -> Iterator[str]:
    """Yield a sentence about any leak, and one about any failed fits, behind the model's promise.

    These travel with the model, to readers who never saw the study, so they name no flag or argument.
    """
    if gate.has_leak:
        columns = gate.leaky_columns
        subject = f"column {listing(columns)} seems" if len(columns) == 1 else f"columns {listing(columns, 5)} seem"
        leak = f"{subject} to leak {source.document.target or 'the target'}"
        if gate.is_leaking:
            yield f"{DO_NOT_RELY}: {leak}, so new rows will not give these scores."
        else:
            yield f"The {leak}. That was accepted, so the promise holds only if the same is known when predicting."
    if model_name in gate.failed:
        yield f"{DO_NOT_RELY}: some of its fits failed, so it was scored on only part of the rows."
    elif not gate.failed and any(finding.code == "failed-fits" for finding in source.document.findings):
        yield "Some fits failed during the search, so this model was chosen among the other candidates."


def _finalize_on_all_rows(refitting: Refitting, model_name: str, source: ResultSource, estimator: Any) -> Finalized:
    """Return the model fitted on all rows, promising the cross-validation's scores. It is fitted here if None."""
    dataset = refitting.dataset
    document = source.document
    candidate = refitting.candidates[model_name]
    if estimator is None:
        estimator = fitted_on(candidate, dataset.problem, np.arange(len(dataset.truth)))
    model = final_model_class(dataset.task.name)(estimator, source.bare_details.positive)
    if model.positive is not None and _follows_the_usual_threshold(model, dataset):
        model.threshold = usual_threshold(model)
    promised = expected_on_all_rows(refitting, model_name, source)
    expected = promised.expected
    model.promise = build_promise(refitting, source, estimator, expected, [document.main_metric])
    # A back-test promises MAE even if it reported other metrics.
    titles = {mae.name: mae.title} | {metric: entry.title for metric, entry in document.glossary.items()}
    identity = describe_model(refitting, source, model_name, candidate, estimator)
    summary = (
        f"The final model is {identity}. "
        f"Expect {titled_value(document.main.title, say.with_span(expected[document.main_metric]), ' of')} on new data."
    )
    origin = "cross-validation" if len(refitting.splits) > 1 else "a hold-out test"
    origin = "a back-test" if dataset.backtest else origin
    room = " Their intervals are widened because the tested models saw fewer rows." if promised.has_room else ""
    method = f"It was fitted on all {len(dataset.truth):,} rows. Its scores come from {origin}.{room}"
    if predicts_time(estimator):
        method += " The estimator predicts a time, so its risk score is minus that time."
    listed = expectation_records(expected, titles)
    record = FinalModelRecord(summary, model.threshold, method, listed, identity, is_cross_validated=True)
    return Finalized(model, record, promised.of_winner)


def _follows_the_usual_threshold(model: FinalModel, dataset: Dataset) -> bool:
    """Return whether the model's own decisions on this table are exactly those of the default threshold.

    A model may have a rule of its own, or break ties the other way. It then keeps that.
    """
    if not model.has_scores:
        return False
    is_flagged = model.predict(dataset.X) == model.positive
    return np.array_equal(is_flagged, model.scores(dataset.X)[:, model.positive_column] >= usual_threshold(model))
