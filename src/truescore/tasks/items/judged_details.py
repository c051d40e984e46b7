"""The details of item scores where they may be a judge's, beside human labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.document.details import ChartRequest
from truescore.document.records import Document
from truescore.document.sections import Drawing, Section, Table
from truescore.formulas.metric import Metric
from truescore.tasks.items import judge_sections
from truescore.tasks.items.agreement import Agreement, JudgeRecord, agreement_of, judge_record
from truescore.tasks.scored_rows.details import ScoreDetails

_WHOSE = "These are the judge's scores, which the human labels do not correct item by item."


class JudgedDetails(ScoreDetails, frozen=True):
    """Details that also set a judge against the human labels, if there are any.

    Only the judge has scored every item, so tables and charts of single items show its scores, and say so.
    """

    agreement: tuple[Agreement, ...] = ()
    judge: JudgeRecord | None = None

    def with_judge(self, assessment: Assessment, judge: Metric, bias: Metric) -> Self:
        """Return these details with the comparison of the judge and the humans, which is computed once."""

        def measure() -> tuple[tuple[Agreement, ...], JudgeRecord | None]:
            records = tuple(agreement_of(assessment, model, judge, bias) for model in assessment.models)
            return records, judge_record(assessment, judge, bias) if len(records) > 1 else None

        agreement, record = assessment.once(JudgeRecord, measure)
        return with_fields(self, agreement=agreement, judge=record)

    @property
    def _by_model(self) -> dict[str, Agreement]:
        return {record.model: record for record in self.agreement}

    def _of_the_judge(self, document: Document) -> Document:
        """Return the document with the main metric titled as the judge's score, for what shows single items."""
        if not self.agreement:
            return document
        entry = with_fields(document.main, title="Judge's score")
        return with_fields(document, glossary={**document.glossary, document.main_metric: entry})

    def facts(self, document: Document) -> list[str]:
        return [judge_sections.label_count(self._by_model)] if self.agreement else []

    def verdicts(self, document: Document) -> list[str]:
        return [judge_sections.judge_paragraph(document, self._by_model, self.judge)] if self.agreement else []

    def settling(self, document: Document, growths: Mapping[str, float]) -> str | None:
        return judge_sections.labels_to_settle(document, self.judge, growths) if self.judge else None

    def tables(self, document: Document) -> list[Table]:
        tables = super().tables(document)
        if not self.agreement:
            return tables
        by_item = (replace(table, title=f"By the judge's scores, {table.title}") for table in tables)
        return [judge_sections.agreement_table(document, self._by_model), *by_item]

    def row_tables(self, document: Document, model: str, mistakes: int) -> list[Table]:
        return super().row_tables(self._of_the_judge(document), model, mistakes)

    def sections(self, document: Document) -> list[Section]:
        sections = super().sections(self._of_the_judge(document))
        if not self.agreement:
            return sections
        by_item = (
            replace(section, title=f"{section.title[:-1]}, according to the judge?", note=_WHOSE)
            for section in sections
        )
        return [judge_sections.judge_section(document, self._by_model, self.judge), *by_item]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        return super().drawing(chart, self._of_the_judge(document), request)
