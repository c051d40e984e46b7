"""What saved predictions record of the study that made them, so that they give its intervals and its gate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import msgspec
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding
from truescore.analysis.gate import LEAK, Gate
from truescore.data.arrays import complete
from truescore.data.predictions import Predictions
from truescore.engine.settings import CROSS_VALIDATED, NESTED, Settings
from truescore.errors import Input, InputError, arg, listing
from truescore.formulas.choice import choose_metrics, metric_for
from truescore.formulas.metric import Metric
from truescore.io.saved_predictions import STUDY_COLUMN

Design = Literal["cross-validation", "nested", "held out"]
_INFLATION: dict[Design, float] = {"cross-validation": CROSS_VALIDATED, "nested": NESTED, "held out": 1.0}


class SavedStudy(msgspec.Struct, frozen=True, omit_defaults=True):
    """A study's design, settings and gate. Every row holds it as JSON, so that no filter can open a closed gate."""

    design: Design
    # The main metric, and any others that are not among the defaults.
    metrics: tuple[str, ...] = ()
    confidence: float = 0.95
    random_state: int = 0
    # The models of which a fit failed.
    failed: tuple[str, ...] = ()
    # None where no leak was found.
    leaky_columns: tuple[str, ...] | None = None
    accepts_leak: bool = False
    # What sentences call a back-test's baseline.
    baseline_name: str | None = None
    costs: dict[str, float] | None = None
    # The times at which a survival study scored its models.
    horizons: tuple[float, ...] = ()

    @staticmethod
    def of(assessment: Assessment, gate: Gate) -> "SavedStudy":
        """Record a study from its assessment and its gate."""
        settings = assessment.settings
        defaults = choose_metrics(assessment.data)
        notable = [metric for metric in assessment.metrics if metric is assessment.main or metric not in defaults]
        return SavedStudy(
            design=next(design for design, inflation in _INFLATION.items() if inflation == settings.inflation),
            metrics=tuple(metric.name for metric in notable),
            confidence=float(settings.confidence),
            random_state=int(settings.seed),
            failed=gate.failed,
            leaky_columns=gate.leaky_columns if gate.has_leak else None,
            accepts_leak=gate.accepts_leak,
            baseline_name=assessment.data.baseline_name,
            costs=vars(prices) if (prices := assessment.data.task.prices) else None,
            horizons=getattr(assessment.data.task, "horizons", ()),
        )

    @staticmethod
    def read(column: Any) -> "SavedStudy":
        """Decode the column saved_study, which must be the same in every row."""
        name = Input(STUDY_COLUMN)
        texts = pl.Series(complete(column, name)).unique()
        if len(texts) > 1:
            raise name.error(
                f"{name} differs between rows, so the rows come from several studies. Evaluate each study's rows "
                "separately."
            )
        try:
            return msgspec.json.decode(str(texts[0]), type=SavedStudy)
        except msgspec.DecodeError as error:
            raise name.error(f"{name} is not as truescore wrote it ({error}). Save the predictions again.") from None

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def settings(self) -> Settings:
        return Settings(self.confidence, seed=self.random_state, inflation=_INFLATION[self.design])

    def closing(self, gate: Gate) -> Gate:
        """Add the study's failed fits and leak to the caller's gate."""
        return replace(gate, failed=self.failed, accepts_leak=gate.accepts_leak or self.accepts_leak).given(
            list(self.findings())
        )

    def metrics_on(self, data: Predictions) -> list[Metric]:
        """Return the study's metrics that the columns in use allow, and then the default ones."""
        named = filter(None, (_known_metric(data, name) for name in self.metrics))
        usable = [metric for metric in named if any(metric.reads in output for output in data.models.values())]
        return list(dict.fromkeys([*usable, *choose_metrics(data)]))

    def notes(self, data: Predictions) -> list[str]:
        """Name the study's metrics that are functions of the user's, and are not defined in this process."""
        unknown = [name for name in self.metrics if _known_metric(data, name) is None]
        if not unknown:
            return []
        return [
            f"The study also scored {listing(unknown)}. To report a custom metric here, define it with "
            "ts.metrics.custom first."
        ]

    def findings(self) -> Iterator[Finding]:
        """Yield the study's leak and failed fits as findings."""
        if self.leaky_columns is not None:
            yield Finding(
                LEAK,
                f"The study that made these predictions found a leak of the target in {listing(self.leaky_columns)}. "
                "The scores are therefore too optimistic. Drop the leaking columns and run the study again, or if "
                f"they are known at prediction time, use {arg('accept')} {LEAK}.",
                columns=self.leaky_columns,
            )
        if self.failed:
            yield Finding(
                "failed-fits",
                f"Fits of {listing(self.failed)} failed in the study that made these predictions. The predictions "
                "cover only the folds on which every model was fitted, so scores may differ from the study's. Fix the "
                "error, and run the study again.",
            )


def _known_metric(data: Predictions, name: str) -> Metric | None:
    """Return the metric of this name, or None if it is one of the user's that is not defined now."""
    try:
        return metric_for(data.task, name)
    except InputError:
        return None
