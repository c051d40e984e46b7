"""What a result holds on the calibration and the net benefit of stated risks."""

from collections.abc import Iterator, Sequence
from math import nan
from typing import cast

from truescore.document.details import Details
from truescore.document.records import Record
from truescore.errors import InputError, arg, listing
from truescore.inference.estimate import INCONCLUSIVE, Estimate, Number


class Benefit(Record, frozen=True):
    """A model's net benefit at one threshold, with its interval."""

    value: Number
    low: Number
    high: Number


class BenefitGap(Record, frozen=True):
    """A paired difference in net benefit at one threshold.

    The interval holds for this threshold alone. The verdict allows for all thresholds of the curve.
    """

    value: Number
    low: Number
    high: Number
    verdict: str

    def reversed(self) -> "BenefitGap":
        """Return the same comparison with its two sides swapped."""
        verdict = {"better": "worse", "worse": "better"}.get(self.verdict, INCONCLUSIVE)
        return BenefitGap(0 - self.value, 0 - self.high, 0 - self.low, verdict)


class SmoothCurve(Record, frozen=True):
    """The observed risk at some stated risks, with a pointwise band."""

    stated: list[float]
    observed: list[Number]
    low: list[Number]
    high: list[Number]


class RiskBars(Record, frozen=True):
    """A histogram of a model's stated risks, as shares of all rows. The highest risks may lie past the last edge."""

    edges: list[float]
    shares: list[float]


class ModelRisks(Record, frozen=True):
    """One model's calibration, and its net benefit at each threshold."""

    model: str
    oe_ratio: Estimate
    calibration_slope: Estimate
    ici: Estimate
    net_benefit: tuple[Benefit, ...]
    # The net benefit minus that of the better of treating all and treating none.
    gain: tuple[BenefitGap, ...]
    curve: SmoothCurve | None = None
    risks: RiskBars | None = None


class ModelGaps(Record, frozen=True):
    """The net benefit of `model` minus that of `reference`, at each threshold."""

    reference: str
    model: str
    difference: tuple[BenefitGap, ...]


class ClinicalRecord(Record, frozen=True):
    """All models' calibration and decision curves, for a binary outcome or for one horizon."""

    observed_risk: Number
    thresholds: tuple[float, ...]
    models: tuple[ModelRisks, ...]
    differences: tuple[ModelGaps, ...] = ()
    horizon: float | None = None

    @property
    def treat_all(self) -> list[float]:
        """The net benefit of treating everyone, at each threshold."""
        return [(self.observed_risk - threshold) / (1 - threshold) for threshold in self.thresholds]

    def of_model(self, model: str) -> ModelRisks | None:
        """Return a model's part, or None if the model states no risks."""
        return next((risks for risks in self.models if risks.model == model), None)

    def difference(self, reference: str, model: str) -> tuple[BenefitGap, ...] | None:
        """Return `model` minus `reference`, whichever way round the pair is listed, or None if it is not."""
        for gaps in self.differences:
            if (gaps.reference, gaps.model) == (reference, model):
                return gaps.difference
            if (gaps.reference, gaps.model) == (model, reference):
                return tuple(gap.reversed() for gap in gaps.difference)
        return None


def clinical_records_of(details: Details, subject: str = "A decision curve") -> Sequence[ClinicalRecord]:
    """Return the records that a task's details hold as `clinical`, or refuse a decision curve if there are none."""
    if records := getattr(details, "clinical", ()):
        return cast(Sequence[ClinicalRecord], records)
    raise InputError(
        f"{subject} needs the probabilities of a binary outcome, or survival risks. A saved result has the "
        'curve only if it has a clinical metric, as with metrics="clinical".'
    )


def at_horizon(records: Sequence[ClinicalRecord], horizon: float | None) -> ClinicalRecord:
    """Return the record for this horizon, or the last record if none is named."""
    horizons = [record.horizon for record in records]
    if horizon is None or horizon in horizons:
        return records[-1 if horizon is None else horizons.index(horizon)]
    known = [f"{listed:g}" for listed in horizons if listed is not None]
    remedy = f"Choose from {listing(known)}." if known else f"Leave out {arg('horizon')}."
    raise InputError(f"This result has no risks for the horizon {horizon}. {remedy}", argument="horizon")


def decision_rows(record: ClinicalRecord, models: Sequence[str]) -> Iterator[dict[str, object]]:
    """Yield a row of the decision curve's frame for each of these models and each threshold."""
    first = record.models[0].model
    untested = [BenefitGap(nan, nan, nan, INCONCLUSIVE)] * len(record.thresholds)
    for risks in filter(None, map(record.of_model, models)):
        gaps = record.difference(first, risks.model)
        points = record.thresholds, record.treat_all, risks.net_benefit, risks.gain, gaps or untested
        for threshold, treat_all, benefit, gain, gap in zip(*points, strict=True):
            row: dict[str, object] = {"model": risks.model}
            if record.horizon is not None:
                row["horizon"] = record.horizon
            row |= {"threshold": threshold, "net_benefit": float(benefit.value)}
            row |= {"low": float(benefit.low), "high": float(benefit.high), "treat_all": treat_all, "treat_none": 0.0}
            row |= _gap_columns("gain", gain)
            if record.differences:
                columns = _gap_columns("difference", gap)
                row |= columns if gaps else dict.fromkeys(columns)
            yield row


def _gap_columns(name: str, gap: BenefitGap) -> dict[str, object]:
    figures = {name: float(gap.value), f"{name}_low": float(gap.low), f"{name}_high": float(gap.high)}
    return {**figures, f"{name}_verdict": gap.verdict}
