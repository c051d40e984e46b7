"""The section on what to expect at a new site."""

from truescore.document import wording as say
from truescore.document.across import method_sentence, new_site_sentence, places_across, pooled_record, sites_of
from truescore.document.records import AcrossRecord, Document
from truescore.document.sections import Reference
from truescore.errors import plural
from truescore.report.across_tables import across_table
from truescore.report.blocks import Block, Chapter, Chart, Fold, Note
from truescore.report.chapters import phrases
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

# With more sites, a chart shows only the average and the range for a new site.
_MOST_DRAWN = 40


def across_chapter(document: Document) -> Chapter | None:
    """Return the leader's forest plots with all models' pooled metrics, or None if no pooling was asked for."""
    if not document.across:
        return None
    records = (pooled_record(document, document.leader, metric) for metric in document.glossary)
    charts = [_forest(document, record) for record in records if record and not record.reason]
    blocks: list[Block] = [
        *charts[:1],
        *sheets_of([across_table(document, document.shown_models)]),
        Fold("The other metrics, site by site", charts[1:]),
        Note(method_sentence(document)),
    ]
    note = (
        "The average describes a typical site. The range for a new site is wider, because sites also differ from each "
        "other. The range holds for sites like these. A small sample from a new site can fall outside it by chance."
    )
    question = f"What should I expect at a new {say.printable(document.across[0].by, 40)}?"
    return Chapter(question, new_site_sentence(document), note, blocks)


def _forest(document: Document, record: AcrossRecord) -> Chart:
    """Chart each site's estimate above the average and the range for a new site."""
    entry = document.glossary[record.metric]
    sites = sites_of(document, record)
    rows = [
        TrackRow(
            say.printable(site.slice, 60),
            site,
            aside=f"({plural(site.rows, *document.row_names)})",
            tag="left out" if site.slice in record.left_out else "",
        )
        for site in (sites if len(sites) <= _MOST_DRAWN else ())
    ]
    caption = "" if rows else f"The {len(sites):,} sites are too many to draw."
    rows += [
        TrackRow("Average", record, "main"),
        TrackRow(f"A new {say.printable(record.by, 30)}", record.at_a_new_site, "main"),
    ]
    mark = None if entry.target is None else Reference("Ideal", entry.target)
    title = document.titled(f"{entry.title} across {record.by}, where {phrases.direction(entry)}", record.model)
    return Chart(title, caption, Track(rows, mark, given_places=places_across(document, record)))
