"""The arguments of `Evaluation.plan`: which metric, which models and which goal."""

from math import inf, isnan

from truescore.analysis.pilots import Pilot, pilot_of
from truescore.analysis.scores import AssessedScores
from truescore.api.sources import Computed, ResultSource
from truescore.data.output import BASELINE
from truescore.document.building import glossary_entry
from truescore.document.pilot_plans import UNPLANNED, Planner, leading_models, recorded_pilot
from truescore.document.plan import Plan, checked_number
from truescore.document.records import Document, GlossaryEntry
from truescore.errors import InputError, arg, check_choice, in_sentence, quote
from truescore.formulas.metric import Metric


def plan_from_pilot(
    source: ResultSource,
    metric: str | Metric | None,
    difference: float | None,
    width: float | None,
    power: float,
    model: str | None,
    reference: str | None,
) -> Plan:
    """Check the arguments, and plan a test for a gap of `difference` or an interval of `width`."""
    document = source.document
    check_is_a_pilot(document)
    if (difference is None) == (width is None):
        raise InputError(
            f"Give either {arg('difference')}, the smallest gap that the test should show, or {arg('width')}, the full "
            "width that an interval should have.",
            argument="difference",
        )
    planner = _planner(source, metric or document.main_metric, model, reference, is_paired=width is None)
    least, most = planner.entry.limits or (-inf, inf)
    if width is not None:
        return planner.for_width(checked_number("width", width, 0, most - least, "0.05"))
    gap = checked_number("difference", difference, 0, most - least, "0.01")
    power = checked_number("power", power, document.alpha, 1, "0.8")
    return planner.for_difference(gap, power)


def check_is_a_pilot(document: Document) -> None:
    """Refuse a result from which no test can be planned."""
    if document.kind in UNPLANNED:
        raise InputError(
            f"A {document.kind} result cannot serve as a pilot. Evaluate or cross-validate the models that you want to "
            "test, and plan from that result."
        )
    if not document.intervals:
        raise InputError(
            f"A plan needs intervals, and this result has none. Evaluate again with {arg('intervals')} on."
        )


def _planner(
    source: ResultSource, metric: str | Metric, model: str | None, reference: str | None, is_paired: bool
) -> Planner:
    """Find the metric and the models, and return the planner that measures them or reads what was saved."""
    document = source.document
    name = source.scores.name_of(metric)
    if isinstance(source, Computed):
        wanted = AssessedScores(source.assessment).find(metric)
        entry = glossary_entry(wanted, source.assessment.data)
    elif not document.pilots:
        raise InputError(
            "This result does not record what a plan needs, as results that older releases saved do not. Evaluate the "
            "data again, and plan from the new result."
        )
    else:
        entry = (document.glossary | document.slice_glossary)[name]
    names = [*document.model_names, BASELINE] if document.has_baseline else document.model_names
    values = {side: source.scores.estimate(side, metric).value for side in names}
    model, reference = _sides(document, name, entry, values, model, reference, is_paired)
    sides = [model] if reference is None else [model, reference]
    if failed := [side for side in sides if side in source.gate.failed]:
        raise InputError(
            f"Some fits of {quote(failed[0])} failed, so its scores are no basis for a plan. Mend those first."
        )
    for side in sides:
        if isnan(values[side]):
            raise _undefined(source, side, metric, entry)

    def pilot(model: str, reference: str | None) -> Pilot:
        if isinstance(source, Computed):
            return pilot_of(source.assessment, wanted, model, reference)
        if recorded := recorded_pilot(document, name, model, reference):
            return recorded
        raise InputError("A saved result can compare only its ten leading models for a plan. Evaluate the data again.")

    return Planner(document, name, entry, model, reference, {side: values[side] for side in sides}, pilot)


def _undefined(source: ResultSource, model: str, metric: str | Metric, entry: GlossaryEntry) -> InputError:
    """Return the refusal of a metric on which a model has no value."""
    reason = source.scores.estimate(model, metric).reason
    return InputError(
        f"This pilot allows no plan for {in_sentence(entry.title)}, which {quote(model)} has no value on: {reason}.",
        argument="metric",
    )


def _sides(
    document: Document,
    metric: str,
    entry: GlossaryEntry,
    values: dict[str, float],
    model: str | None,
    reference: str | None,
    is_paired: bool,
) -> tuple[str, str | None]:
    """Return the model and any reference. Those that were not named are the best of the rest, or else the baseline."""
    ranked = document.shown_models if metric == document.main_metric else leading_models(entry, values)
    if model is not None:
        check_choice("model", model := str(model), document.model_names, "model")
    if reference is not None:
        check_choice("reference", reference := str(reference), values, "model")
    if reference == BASELINE and document.baseline_model in document.model_names:
        reference = document.baseline_model
    if model is None:
        model = next((name for name in ranked if name != reference), document.model_names[0])
    if reference is None and is_paired:
        rivals = (name for name in ranked if name != model and not isnan(values[name]))
        reference = next(rivals, BASELINE)
    if model == reference:
        raise InputError(f"{arg('model')} and {arg('reference')} must be two different models.", argument="reference")
    if reference == BASELINE and not document.has_baseline:
        raise InputError(
            f"A gap needs two models, and this result has one and no baseline. Add a second model, or plan for the "
            f"{arg('width')} of this model's interval.",
            argument="difference",
        )
    if reference == BASELINE and entry.gameable and document.baseline != "given":
        raise InputError(
            f"No model is judged against a constant on {in_sentence(entry.title)}, which takes no skill to make "
            f"perfect. Add a second model, or plan for the {arg('width')} of this model's interval.",
            argument="difference",
        )
    return model, reference
