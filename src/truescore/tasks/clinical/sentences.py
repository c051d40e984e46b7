"""What the records of calibration and net benefit say, in words.

`when` is a phrase such as "by day 365" for a task with horizons, and is otherwise empty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isfinite, isnan

from msgspec.structs import replace as with_fields

from truescore.document import wording as say
from truescore.document.records import Document, from_record
from truescore.document.sentences import joined
from truescore.inference.estimate import BETTER, WORSE, Estimate
from truescore.tasks.clinical.records import BenefitGap, ClinicalRecord, ModelRisks
from truescore.tasks.phrases import figure, name_of, sentences, subject

# A ratio or a slope is about right if its whole interval lies within this factor of 1.
_ABOUT_RIGHT = 1.25
# A shown fault is slight if the whole interval lies within this factor of 1.
_SLIGHT = 1.15
# A bend in the curve is worth a mention if the index surely exceeds this share of the rarer outcome's risk.
_TELLING_BEND = 0.05
_DEFAULTS = "treating all and treating none"


@dataclass(frozen=True)
class _Aspect:
    """One way in which risks can be off, which a metric that is best at 1 measures."""

    metric: str
    estimate: Estimate
    if_below: str
    if_above: str
    if_right: str
    either_way: str

    def is_within(self, factor: float) -> bool:
        return 1 / factor <= self.estimate.low and self.estimate.high <= factor

    @property
    def fault(self) -> str:
        """The fault that the interval shows, with its figures, or "" if the interval holds 1."""
        if self.estimate.low <= 1 <= self.estimate.high:
            return ""
        degree = "slightly " if self.is_within(_SLIGHT) else ""
        return self.with_figures(degree + (self.if_below if self.estimate.high < 1 else self.if_above))

    def with_figures(self, words: str) -> str:
        """Follow the words with the metric and its interval, to enough decimals to show each end's side of 1."""
        estimate = self.estimate
        off_target = Estimate(estimate.value - 1, estimate.low - 1, estimate.high - 1)
        places = say.places_of_difference(off_target, max(min(say.decimals(estimate), 3), 2))
        return f"{words} ({self.metric} {say.number(estimate.value, places)}, {say.span(estimate, places)})"


def _aspects(risks: ModelRisks) -> list[_Aspect]:
    """Return the level and the spread of a model's risks."""
    is_reversed = risks.calibration_slope.high < 0
    return [
        _Aspect(
            "observed over expected",
            risks.oe_ratio,
            "too high on average",
            "too low on average",
            "about right on average",
            "too high or too low",
        ),
        _Aspect(
            "calibration slope",
            risks.calibration_slope,
            "in reverse order" if is_reversed else "too extreme",
            "too modest",
            "about right in spread",
            "too extreme or too modest",
        ),
    ]


def _as_listed(document: Document, risks: ModelRisks) -> ModelRisks:
    """Return a model's record with the table's figures, which for a final model are those that it promises."""
    names = ("oe_ratio", "calibration_slope", "ici") if document.final_model else ()
    listed = filter(None, (document.estimate(risks.model, name) for name in names))
    return with_fields(risks, **{estimate.metric: from_record(estimate, Estimate) for estimate in listed})


def calibration_sentence(document: Document, record: ClinicalRecord, model: str, when: str = "") -> str:
    """Say how a model's risks are off as far as the intervals show, and what the rows leave open.

    It is empty if the model states no risks, or if neither their level nor their spread has an interval.
    """
    if (risks := record.of_model(model)) is None:
        return ""
    risks = _as_listed(document, risks)
    aspects = [aspect for aspect in _aspects(risks) if say.has_interval(aspect.estimate)]
    faults = [aspect.fault for aspect in aspects if aspect.fault]
    faultless = [aspect for aspect in aspects if not aspect.fault]
    right = [aspect.with_figures(aspect.if_right) for aspect in faultless if aspect.is_within(_ABOUT_RIGHT)]
    unclear = [aspect.with_figures(aspect.either_way) for aspect in faultless if not aspect.is_within(_ABOUT_RIGHT)]
    whose = " ".join(filter(None, [f"risks of {model}" if len(document.models) > 1 else "model's risks", when]))
    parts = []
    if shown := " but ".join(filter(None, [" and ".join(right), " and ".join(faults)])):
        parts.append(f"The {whose} are {shown}.")
    if unclear:
        opening = f"These {document.row_names[1]} cannot tell whether the {'risks' if shown else whose} are"
        parts.append(f"{opening} {', or '.join(unclear)}.")
    rarer = min(record.observed_risk, 1 - record.observed_risk)
    if parts and not faults and risks.ici.low > _TELLING_BEND * rarer:
        points = figure(100 * risks.ici.value, 2)
        parts.append(f"But on the calibration curve, the risks are off by {points} percentage points on average.")
    if parts and isnan((slope := risks.calibration_slope).value):
        parts.append(f"The calibration slope is undefined: {slope.reason}.")
    return sentences(*parts)


def percent(threshold: float) -> str:
    """Write a threshold as a percentage, with no more decimals than it has."""
    return f"{100 * threshold:.10f}".rstrip("0").rstrip(".") + "%"


def _ranges(record: ClinicalRecord, gaps: Sequence[BenefitGap], verdict: str) -> str:
    """Name the thresholds that have this verdict, as in "at thresholds from 2% to 10% and at 20%", or ""."""
    phrases: list[str] = []
    for has_verdict, run in groupby(zip(record.thresholds, gaps, strict=True), lambda pair: pair[1].verdict == verdict):
        first, *later = (percent(threshold) for threshold, _ in run)
        if has_verdict and later:
            phrases.append(f"{'' if phrases else 'at thresholds '}from {first} to {later[-1]}")
        elif has_verdict:
            phrases.append(f"at {first}" if phrases else f"at a threshold of {first}")
    return joined(phrases, most=len(phrases)) if phrases else ""


def usefulness_sentence(document: Document, record: ClinicalRecord, model: str, when: str = "") -> str:
    """Say at which thresholds a model is shown to beat both defaults, and at which it is shown to do harm.

    It is empty if the model states no risks, or if no threshold has an interval.
    """
    risks = record.of_model(model)
    if risks is None or all(isnan(gain.low) for gain in risks.gain):
        return ""
    opening = f"For events {when}, {name_of(document, model)}" if when else subject(document, model)
    tried = f"from {percent(record.thresholds[0])} to {percent(record.thresholds[-1])}"
    if useful := _ranges(record, risks.gain, BETTER):
        claim = f"{opening} is worth using {useful}, where its net benefit beats {_DEFAULTS}."
        if BETTER in (risks.gain[0].verdict, risks.gain[-1].verdict):
            claim += f" The thresholds tried run {tried}."
    else:
        claim = f"{opening} is not shown to beat both {_DEFAULTS} at any threshold {tried}."
    if harmful := _ranges(record, risks.gain, WORSE):
        claim += f" Using {name_of(document, model)} is worse than the better of those two {harmful}."
    return claim


def rivalry_sentence(record: ClinicalRecord, model: str, rival: str) -> str:
    """Say at which thresholds a model has more net benefit than its rival, and at which less."""
    gaps = record.difference(rival, model)
    if gaps is None or not any(isfinite(gap.low) for gap in gaps):
        return ""
    more = _ranges(record, gaps, BETTER)
    less = _ranges(record, gaps, WORSE)
    if more:
        return f"{model} has clearly more net benefit than {rival} {more}{less and f', and clearly less {less}'}."
    if less:
        return f"{model} has clearly less net benefit than {rival} {less}."
    return f"{model} and {rival} are not shown to differ in net benefit at any threshold."


def ranked_models(document: Document, record: ClinicalRecord) -> list[str]:
    """Return the names of the models that state risks, best first."""
    return [model for model in document.shown_models if record.of_model(model)]


def decision_sentences(document: Document, record: ClinicalRecord, model: str, when: str = "") -> str:
    """Say where a model is worth using, and how its net benefit compares with that of the best other model."""
    usefulness = usefulness_sentence(document, record, model, when)
    rivals = [rival for rival in ranked_models(document, record) if rival != model]
    return sentences(usefulness, rivalry_sentence(record, model, rivals[0]) if usefulness and rivals else "")


def clinical_verdicts(document: Document, record: ClinicalRecord, when: str = "") -> list[str]:
    """Return the answer's paragraphs on the calibration and the net benefit of the best model that states risks."""
    model = ranked_models(document, record)[0]
    paragraphs = calibration_sentence(document, record, model, when), decision_sentences(document, record, model, when)
    return list(filter(None, paragraphs))
