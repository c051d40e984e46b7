"""The table of metrics pooled across sites."""

from truescore.document import wording as say
from truescore.document.across import omission_notes, places_across
from truescore.document.records import Document
from truescore.document.sections import Table


def across_table(document: Document, models: list[str], is_brief: bool = False) -> Table | None:
    """Tabulate these models' pooled metrics, or return None if no pooling was asked for.

    A brief table leaves out the minor metrics.
    """
    if not document.across:
        return None
    has_names = len(models) > 1
    metrics = [metric for metric, entry in document.glossary.items() if not (is_brief and entry.is_minor)]
    records = {(record.model, record.metric): record for record in document.across}
    shown = [record for metric in metrics for model in models if (record := records.get((model, metric)))]
    rows = []
    for record in shown:
        places = places_across(document, record)
        figures = [say.with_span(record, places), say.span(record.at_a_new_site, places), f"{record.sites:,}"]
        names = [document.glossary[record.metric].title, *[record.model] * has_names]
        rows.append([*names, *(["not pooled", "", ""] if record.reason else figures)])
    by = say.printable(document.across[0].by, 30)
    title = f"Across {by}" if has_names else document.titled(f"Across {by}", models[0])
    header = ["Metric", *["Model"] * has_names, f"Average ({document.level} interval)", f"At a new {by}", "Sites"]
    return Table(title, header, rows, labels=1 + has_names, notes=omission_notes(document, shown))
