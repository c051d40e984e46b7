"""The section on training runs."""

from math import isfinite

from truescore.document import wording as say
from truescore.document.recipes import runs_sentence, runs_table, sources_sentence
from truescore.document.records import Document
from truescore.inference.estimate import Estimate
from truescore.report.blocks import Chapter, Chart
from truescore.report.chapters import phrases
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

_MOST_RINGS = 50


def runs_chapter(document: Document) -> Chapter | None:
    """Return the section on how much the training runs matter, or None if no model has several."""
    if not document.recipes:
        return None
    values = {recipe.model: sorted(filter(isfinite, recipe.values)) for recipe in document.recipes}
    rows = [
        TrackRow(
            say.printable(model, 60) if len(document.models) > 1 else "",
            document.estimate(model) or Estimate(document.value(model)),
            "main" if model == document.leader else "plain",
            points=_thinned(values.get(model, [])),
        )
        for model in document.shown_models
    ]
    title = f"{document.main.title} of each run, where {phrases.direction(document.main)}"
    chart = Chart(title, "Each ring is one run. The dot is their mean, and the bar is its interval.", Track(rows))
    note = (
        "A recipe is a way to train a model, and each run trains it with another seed. The intervals are for the "
        f"recipe's average score over new runs and new {document.row_names[1]}. A single run can fall outside them."
    )
    conclusion = sources_sentence(document) or runs_sentence(document)
    table = runs_table(document, document.shown_models)
    return Chapter("How much depends on the training seed?", conclusion, note, [chart, *sheets_of([table])])


def _thinned(values: list[float]) -> list[float]:
    """Return few enough of the sorted values to draw, among them the lowest and the highest."""
    if len(values) <= _MOST_RINGS:
        return values
    return [values[index * (len(values) - 1) // (_MOST_RINGS - 1)] for index in range(_MOST_RINGS)]
