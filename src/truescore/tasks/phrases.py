"""The pieces of which the tasks build their conclusions, highlights and tables."""

from collections.abc import Iterable, Sequence
from math import ceil, isfinite, log10

from truescore.document import wording as say
from truescore.document.records import Document
from truescore.document.sections import RankedValue
from truescore.document.sentences import joined
from truescore.errors import quote

# A ranking draws this many rows.
MOST_RANKED = 20
_MOST_PLACES = 9


def name_of(document: Document, model: str) -> str:
    """Name a model within a sentence: "the model" if it is alone, and else by its name."""
    return "the model" if len(document.models) == 1 else model


def subject(document: Document, model: str) -> str:
    """Name a model at the start of a sentence. A model's own name keeps its case."""
    return "The model" if len(document.models) == 1 else model


def share(part: float) -> str:
    """Write a share as a whole percentage, with decimals only where that would wrongly read as none or all."""
    for places in (0, 1, 2):
        if round(100 * part, places) not in (0, 100) or part in (0, 1):
            return f"{part:.{places}%}"
    return "under 0.01%" if part < 0.5 else "over 99.99%"


def sentences(*parts: str) -> str:
    """Join sentences, leaving out the empty ones."""
    return " ".join(filter(None, parts))


def shared_places(values: Iterable[float], figures: int) -> int:
    """Return the decimal places for a column: enough for `figures` of its largest value, less any that all spare."""
    sizes = [abs(value) for value in values if isfinite(value) and value]
    if not sizes:
        return 0
    # A score of exactly 1 gets as many places as those just under it.
    places = max(figures - ceil(log10(max(sizes))), 0)
    while 0 < places <= _MOST_PLACES and all(round(size, places - 1) == round(size, places) for size in sizes):
        places -= 1
    return places


def figure(value: float, figures: int = 3) -> str:
    """Write a lone number in a sentence, to so many significant figures."""
    return say.number(value, shared_places([value], figures))


def weakest_sentence(
    document: Document, model: str, worst_first: Sequence[RankedValue], nouns: tuple[str, str], metric: str
) -> str:
    """Say which class, label or target is the weakest for `model`, and what the best reaches. Ties are counted."""
    rows = [row for row in worst_first if isfinite(row.value)]
    if not rows:
        return f"{metric} is undefined for every {nouns[0]}."
    worst, best = (say.number(row.value, 2) for row in (rows[0], rows[-1]))
    weakest = [quote(row.name) for row in rows if row.value == rows[0].value]
    whose = "" if len(document.models) == 1 else f" for {model}"
    if len(weakest) == len(rows):
        return f"{metric}{whose} is {worst} on {joined(weakest)}."
    if worst == best:
        return f"{metric}{whose} is about {worst} on all {len(rows):,} {nouns[1]}."
    which = f"{nouns[0]}{whose} is" if len(weakest) == 1 else f"{nouns[1]}{whose} are"
    return f"The weakest {which} {joined(weakest)}, with {metric} {worst}. The best {nouns[0]} reaches {best}."


def ranking_caption(rows: int, nouns: str) -> str:
    """Say in which order a ranking is drawn, and how much of it."""
    if rows > MOST_RANKED:
        return f"These are the {MOST_RANKED} weakest of {rows:,} {nouns}, with the weakest on top."
    return f"The {nouns} run from the weakest, on top, to the best."
