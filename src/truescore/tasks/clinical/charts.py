"""The smooth calibration curve and the decision curve, described as marks for the report to draw."""

from collections.abc import Sequence

import numpy as np

from truescore.data.arrays import Floats
from truescore.document.details import required
from truescore.document.records import Document
from truescore.document.sections import Distribution, Guide, Line, Mark, Numbers, Plot, Ribbon, Strategy
from truescore.tasks.charting import charted
from truescore.tasks.clinical.records import Benefit, BenefitGap, ClinicalRecord
from truescore.tasks.phrases import sentences

# More models' bands would hide each other.
MOST_BANDS = 2
# The y axis of a calibration chart ends at most this many times as high as the x axis, unless a curve needs more.
_TALLEST = 1.5
# The decision curve shows losses down to this share of its height. Treating all falls far lower.
_LOSSES_SHOWN = 0.15
_THRESHOLD_AXIS = "Risk threshold (%)"


def _in_percent(shares: Numbers) -> Floats:
    return np.array([100 * share for share in shares], float)


def calibration_plot(document: Document, record: ClinicalRecord, model: str | None, when: str = "") -> Plot:
    """Plot the smooth calibration curve of `model`, or of all models if that is None, above the spread of the risks."""
    fitted = {risks.model: risks for risks in record.models if risks.curve}
    models = charted(document, fitted, model, "risks that vary, and rows with and without the event")
    marks: list[Mark] = []
    width = 0.0
    height = 0.0
    for style, name, risks in models:
        curve = required(risks.curve, "a calibration curve")
        bars = required(risks.risks, "a calibration curve")
        stated = _in_percent(curve.stated)
        width = 100 * bars.edges[-1]
        height = max(height, width, 100 * max(curve.observed))
        if len(models) <= MOST_BANDS and np.isfinite(curve.high).all():
            marks.append(Ribbon("", style, stated, _in_percent(curve.low), _in_percent(curve.high)))
            height = max(height, min(100 * max(curve.high), _TALLEST * width))
        marks.append(Line(name, style, stated, _in_percent(curve.observed)))
        marks.append(Distribution(style, bars.shares, _in_percent(bars.edges)))
    marks.append(Guide("ideal", diagonal=(0, width)))
    labels = sentences("Stated risk", when, "(%)"), "Observed risk (%)"
    return Plot(*labels, marks, x_range=(0, width), y_range=(0, height))


def _with_band(
    name: str, style: int, record: ClinicalRecord, points: Sequence[Benefit | BenefitGap], has_band: bool
) -> list[Mark]:
    """Return the line through a figure at each threshold, after the band of its intervals."""
    thresholds = _in_percent(record.thresholds)
    band = Ribbon("", style, thresholds, [point.low for point in points], [point.high for point in points])
    line = Line(name, style, thresholds, [point.value for point in points])
    return [band, line] if has_band else [line]


def decision_plot(document: Document, record: ClinicalRecord, model: str | None, when: str = "") -> Plot:
    """Plot the net benefit of `model`, or of all models if that is None, beside treating all and treating none."""
    models = charted(document, {risks.model: risks for risks in record.models}, model, "probabilities")
    marks: list[Mark] = []
    for style, name, risks in models:
        marks += _with_band(name, style, record, risks.net_benefit, len(models) <= MOST_BANDS)
    width = 100 * record.thresholds[-1]
    # Treating all is known at any threshold, so its curve is drawn in finer steps.
    fine = np.linspace(0, record.thresholds[-1], 100)
    marks += [Strategy("treat all", 100 * fine, (record.observed_risk - fine) / (1 - fine)), Guide("treat none", y=0)]
    benefits = [benefit for _, _, risks in models for benefit in risks.net_benefit]
    height = 1.05 * float(np.nanmax([0, record.observed_risk, *(benefit.high for benefit in benefits)])) or 0.01
    lowest = float(np.nanmin([0, *(benefit.value for benefit in benefits)]))
    depth = np.clip(-1.1 * lowest, _LOSSES_SHOWN * height, height / 2)
    y_label = sentences("Net benefit", when)
    return Plot(_THRESHOLD_AXIS, y_label, marks, x_range=(0, width), y_range=(-depth, height))


def gap_plot(record: ClinicalRecord, name: str, style: int, gaps: Sequence[BenefitGap]) -> Plot:
    """Plot a paired difference in net benefit at each threshold, with its band."""
    marks = [*_with_band(name, style, record, gaps, True), Guide("no difference", y=0)]
    return Plot(_THRESHOLD_AXIS, "Difference in net benefit", marks, x_range=(0, 100 * record.thresholds[-1]))
