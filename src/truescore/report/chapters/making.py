"""The sections on the saved model, and on how the result was made."""

from collections.abc import Iterable

from truescore.document.details import Report
from truescore.document.fitted_advice import interval_sentences
from truescore.document.records import ComparisonRecord, Document, MetricRecord
from truescore.document.sentences import all_notes
from truescore.report import search_tables
from truescore.report.blocks import Chapter, Terms
from truescore.report.chapters.phrases import has_only_a_promise
from truescore.report.sheets import sheets_of


def final_model_chapter(document: Document) -> Chapter | None:
    """Return the section that says what the saved model is, or None if no model was saved."""
    final = document.final_model
    if final is None or not final.expected:
        return None
    conclusion = f"The saved model is {final.model}. {final.method}" if final.model else final.summary
    note = " ".join(interval_sentences(final))
    if final.threshold is not None:
        note = f"The model flags a row when its score is at or above {final.threshold!r}."
    blocks = sheets_of([search_tables.final_model_table(document)]) if has_only_a_promise(document) else []
    return Chapter("Which model was saved?", conclusion, note, blocks)


def method_chapter(report: Report) -> Chapter:
    """Return the section on the data, the statistical methods and how to reproduce the result."""
    document = report.document
    conclusion = f"The figures come from {report.facts[1]}"
    if not document.intervals:
        conclusion += ", and have no intervals."
    elif document.units.kind == "rows":
        conclusion += f". The {document.level} intervals treat the {document.row_names[1]} as independent."
    else:
        conclusion += f". The {document.level} intervals allow for those {document.units.kind}."
    texts = {
        "Notes": " ".join(all_notes(document)),
        "Intervals": _method_names(document.metrics),
        "Comparisons": _method_names(document.comparisons),
    }
    if made := document.provenance:
        texts |= {
            "Versions": ", ".join(f"{name} {version}" for name, version in made.versions.items()),
            "Seed": str(made.seed),
            "Data hash": f"{made.data_hash} (of the truth and predictions)",
            "Reproduce": made.command or made.call,
        }
    note = "An interval allows for the luck of the sample. It does not allow for new data that differs in kind."
    blocks = [Terms({name: text for name, text in texts.items() if text})]
    return Chapter("How was this measured?", conclusion, note if document.intervals else "", blocks, "method")


def _method_names(records: Iterable[MetricRecord | ComparisonRecord]) -> str:
    """Return the distinct statistical methods behind these records, separated by commas."""
    methods = dict.fromkeys(record.method for record in records)
    return ", ".join(method for method in methods if method not in ("none", "chance level"))
