"""What a survival result holds and shows."""

from truescore.data.labels import Label
from truescore.document.details import ChartRequest, WithoutClasses, of_model, required
from truescore.document.records import Document
from truescore.document.sections import Drawing, Section, Table
from truescore.document.sentences import joined
from truescore.errors import InputError, plural
from truescore.tasks.clinical.charts import calibration_plot, decision_plot
from truescore.tasks.clinical.records import ClinicalRecord, at_horizon
from truescore.tasks.clinical.sections import clinical_tables
from truescore.tasks.clinical.sentences import clinical_verdicts, ranked_models
from truescore.tasks.survival import sections
from truescore.tasks.survival.charts import horizon_plot
from truescore.tasks.survival.horizons import listed
from truescore.tasks.survival.records import INVERTED, FollowUpRecord, MissedEvent, RiskGroups
from truescore.tasks.survival.sections import by_time

# The line of facts lists at most this many horizons.
_MOST_LISTED = 5


class SurvivalDetails(WithoutClasses, frozen=True):
    horizons: tuple[float, ...] = ()
    cause: Label = 1
    follow_up: FollowUpRecord | None = None
    # Without charts, it has at most the last horizon.
    clinical: tuple[ClinicalRecord, ...] = ()
    risk_groups: tuple[RiskGroups, ...] = ()
    mistakes: tuple[MissedEvent, ...] = ()

    @property
    def function(self) -> str:
        return "evaluate_survival"

    def call_arguments(self) -> dict[str, object]:
        arguments: dict[str, object] = {"horizons": list(self.horizons)} if self.horizons else {}
        return arguments if self.cause == 1 else arguments | {"cause": self.cause}

    def title(self, document: Document) -> str:
        return "Survival"

    def facts(self, document: Document) -> list[str]:
        facts = []
        if counts := self.follow_up:
            facts.append(plural(counts.events, "event"))
            facts += [plural(counts.competing_events, "competing event")] if counts.competing_events else []
            facts.append(f"{counts.censored:,} censored")
        if len(self.horizons) > _MOST_LISTED:
            return [*facts, plural(len(self.horizons), "horizon")]
        noun = "horizon" if len(self.horizons) == 1 else "horizons"
        return [*facts, f"{noun} {listed(self.horizons)}"] if self.horizons else facts

    def event_count(self, document: Document) -> int | None:
        return self.follow_up.events if self.follow_up else None

    def obstacles(self, document: Document) -> list[str]:
        if not (findings := [finding for finding in document.findings if finding.code == INVERTED]):
            return []
        models = list(dict.fromkeys(model for finding in findings for model in finding.models))
        whose = f"predictions of {joined(models)}" if models else "model's predictions"
        return [f"The {whose} seem reversed, and were scored as given. Check their direction and run again."]

    def _judged(self, document: Document) -> ClinicalRecord | None:
        """Return the record of the last horizon, if the result has a metric of stated risks."""
        is_of_risks = any(entry.reads == "risks" for entry in document.glossary.values())
        return self.clinical[-1] if self.clinical and is_of_risks else None

    def verdicts(self, document: Document) -> list[str]:
        if (record := self._judged(document)) is None:
            return []
        earlier = sections.earlier_miscalibration(document, ranked_models(document, record)[0], self.horizons[-1])
        return [*clinical_verdicts(document, record, by_time(record.horizon)), *earlier]

    def tables(self, document: Document) -> list[Table]:
        tables = [sections.follow_up_table(self.follow_up)] if self.follow_up else []
        record = self._judged(document)
        return tables + (clinical_tables(document, record, by_time(record.horizon)) if record else [])

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [sections.missed_table(document, model, of_model(self.mistakes, model)[:mistakes], self.horizons)]

    def sections(self, document: Document) -> list[Section]:
        if self.follow_up is None:
            return []
        return [
            sections.group_section(document, self.risk_groups, self.follow_up),
            *sections.clinical_sections(document, self.clinical),
            sections.horizon_section(document, self.follow_up),
            sections.missed_section(document, self.mistakes, self.horizons),
        ]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        if chart == "kaplan_meier":
            follow_up = required(self.follow_up, "the rows' follow-up")
            return sections.group_plot(self.risk_groups, follow_up, document.chosen_models(request.model)[0])
        if chart == "horizons":
            return horizon_plot(document, request.metric, request.model)
        if chart not in ("calibration", "decision_curve"):
            raise InputError(
                "This chart does not suit survival. Draw kaplan_meier, calibration, decision_curve or horizons."
            )
        record = at_horizon(required(self.clinical, "risks by a horizon"), request.horizon)
        plot = calibration_plot if chart == "calibration" else decision_plot
        return plot(document, record, request.model, by_time(record.horizon))
