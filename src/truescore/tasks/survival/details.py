"""What a survival result holds and shows."""

from collections.abc import Sequence
from dataclasses import replace

from truescore.data.labels import Label
from truescore.document.details import ChartRequest, WithoutClasses, lacking, of_model, place_heading
from truescore.document.records import Document
from truescore.document.sections import Drawing, Panel, Section, Table
from truescore.errors import significant
from truescore.tasks.survival.metrics import number_name
from truescore.tasks.survival.records import MissedEvent


class SurvivalDetails(WithoutClasses, frozen=True):
    horizons: tuple[float, ...] = ()
    cause: Label = 1
    mistakes: tuple[MissedEvent, ...] = ()

    def title(self, document: Document) -> str:
        return "Survival"

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return [self._missed_table(document, model, of_model(self.mistakes, model)[:mistakes])]

    def sections(self, document: Document) -> list[Section]:
        return [self._missed_section(document)]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        raise lacking("classes or predicted numbers")

    def _missed_section(self, document: Document) -> Section:
        question = "Which events came as a surprise?"
        panels = [
            Panel(model, [replace(self._missed_table(document, model, missed), is_folded=True)])
            for model in document.shown_models
            if (missed := of_model(self.mistakes, model))
        ]
        if not panels:
            return Section(question)
        first = of_model(self.mistakes, panels[0].model)[0]
        whose = f" for {first.model}" if len(document.models) > 1 else ""
        conclusion = (
            f"The most surprising event{whose} is that of {first.named}, at time {significant(first.duration, 4)}."
        )
        note = "An event is surprising if it came early, although the model ranked most other rows as more at risk."
        return Section(question, note, panels=panels, conclusion=conclusion)

    def _missed_table(self, document: Document, model: str, missed: Sequence[MissedEvent]) -> Table:
        header = [place_heading(missed), "Time of the event"]
        header += ["Score"] if missed and missed[0].score is not None else []
        header += [f"Risk by {number_name(self.horizons[-1])}"] if missed and missed[0].risk is not None else []
        rows = [
            [
                str(row.place[1]),
                *(significant(value, 4) for value in (row.duration, row.score, row.risk) if value is not None),
            ]
            for row in missed
        ]
        return Table(document.titled("Most surprising events", model), header, rows)
