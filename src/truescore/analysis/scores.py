"""Estimates and differences by the names that a user gives."""

from dataclasses import dataclass
from typing import Protocol

from truescore.analysis.assessment import Assessment
from truescore.formulas.choice import check_applies
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric
from truescore.inference.estimate import Difference, Estimate


class Scores(Protocol):
    @property
    def models(self) -> list[str]: ...

    def name_of(self, metric: str | Metric) -> str:
        """Refuses a metric that cannot be had."""

    def estimate(self, model: str, metric: str | Metric) -> Estimate: ...

    def compare(self, reference: str, model: str, metric: str | Metric) -> Difference: ...


@dataclass(frozen=True)
class AssessedScores:
    """Any metric that the predictions allow, computed when it is asked for."""

    assessment: Assessment

    @property
    def models(self) -> list[str]:
        return self.assessment.models

    def name_of(self, metric: str | Metric) -> str:
        return self._metric(metric).name

    def estimate(self, model: str, metric: str | Metric) -> Estimate:
        return self.assessment.estimate(model, self._metric(metric))

    def compare(self, reference: str, model: str, metric: str | Metric) -> Difference:
        return self.assessment.compare(reference, model, self._metric(metric))

    def _metric(self, given: str | Metric) -> Metric:
        # A metric of the user's may have been replaced by another of its name since.
        listed = (metric for metric in self.assessment.metrics if metric.name == given)
        return check_applies(next(listed, None) or find_metric(given), self.assessment.data)
