"""The calibration and decision curves of a binary outcome."""

from truescore.analysis.assessment import Assessment
from truescore.document.details import Extras
from truescore.formulas import clinical
from truescore.summaries.net_benefit import NetBenefit
from truescore.tasks.clinical.measuring import RiskMetrics, clinical_record
from truescore.tasks.clinical.records import ClinicalRecord

_METRICS = RiskMetrics(clinical.oe_ratio, clinical.calibration_slope, clinical.ici, clinical.net_benefit_at)
_OF_CALIBRATION = clinical.oe_ratio, clinical.calibration_slope, clinical.calibration_intercept, clinical.ici


def is_clinical(assessment: Assessment) -> bool:
    """Say whether any metric of calibration or net benefit was asked for."""
    return any(metric in _OF_CALIBRATION or isinstance(metric.summary, NetBenefit) for metric in assessment.metrics)


def clinical_records(assessment: Assessment, extras: Extras) -> tuple[ClinicalRecord, ...]:
    """Return the record of the curves if a clinical metric or the decision curve was asked for, and else none."""
    if not (extras.has_decision_curve or is_clinical(assessment)):
        return ()
    summaries = (metric.summary for metric in assessment.metrics)
    thresholds = [summary.threshold for summary in summaries if isinstance(summary, NetBenefit)]
    record = clinical_record(assessment, _METRICS, extras.has_charts, thresholds)
    return (record,) if record else ()
