"""The section on the weak spots that a search of the columns found."""

from truescore.analysis.weak_spots.records import WRONG, Exploration, WeakSpot
from truescore.document import wording as say
from truescore.document.records import Document
from truescore.document.weak_spots import (
    search_notes,
    spot_sentences,
    spot_table,
    spot_terms,
    spots_conclusion,
)
from truescore.errors import plural
from truescore.inference.estimate import Estimate
from truescore.report.blocks import Block, Chapter, Chart, Note, by_model
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow


def spots_chapter(document: Document) -> Chapter | None:
    """Return the section that charts each weak spot against the other rows, or None if none was searched for."""
    record = document.exploration
    if record is None:
        return None
    charts: dict[str, list[Block]] = {model: [] for model in record.models}
    for spot in record.spots:
        charts[spot.model].append(_chart(document, record, spot))
    has_several = len(document.models) > 1
    blocks = [
        *by_model(charts, has_several),
        *sheets_of([spot_table(document)], "Weak spots"),
        *map(Note, search_notes(document)),
    ]
    question = f"Where {'do the models' if has_several else 'does the model'} have weak spots?"
    return Chapter(question, spots_conclusion(document, record), spot_terms(document, record), blocks, "weak-spots")


def _chart(document: Document, record: Exploration, spot: WeakSpot) -> Chart:
    """Chart a spot's score against the other rows' and any rival's, on a scale that all spots share."""
    rows = [TrackRow("In the spot", spot, "weak"), TrackRow("Elsewhere", Estimate(spot.elsewhere))]
    if spot.rival is not None:
        rows.insert(1, TrackRow(f"{say.printable(spot.rival, 40)} in the spot", Estimate(spot.rival_value), "main"))
    scale = [
        end
        for other in record.spots
        for end in (other.low, other.value, other.high, other.elsewhere, other.rival_value)
    ]
    one_row, many = document.row_names
    caption = f"{record.title}, where {'lower' if record.is_lower_better else 'higher'} is better."
    if say.has_interval(spot):
        caption += f" The bar is a {document.level} interval."
    if spot.kind == WRONG and spot.value <= spot.elsewhere:
        caption += f" The spot scores no worse than the other {many}, but its predictions are still off."
    size = f"{'about ' if record.sampled_rows else ''}{plural(spot.rows, one_row, many)}"
    caption += f" The spot holds {size}, and was measured on {spot.confirmed_on:,} of them."
    return Chart(
        f"{spot.kind.capitalize()}: {say.printable(spot.rule)}",
        caption,
        Track(rows, also_covering=scale, given_places=say.decimals(*record.spots)),
        subtitle=spot_sentences(document, record, spot),
    )
