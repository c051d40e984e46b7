"""What every output says of weak spots: a sentence for each, their table, and what was searched."""

from collections.abc import Sequence
from math import isfinite

from truescore.analysis.weak_spots.records import HARD, OVERCONFIDENCE, REGRESSED, WRONG, Exploration, WeakSpot
from truescore.data.output import LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import Document
from truescore.document.sections import Table
from truescore.document.sentences import joined, model_in_words
from truescore.errors import in_sentence, plural, quote, significant
from truescore.inference.estimate import Estimate

MOST_SPOTS_SAID = 3
_MOST_COLUMNS_NAMED = 30
_MEANINGS = {
    WRONG: "In a wrong spot, a model is biased or overconfident, and recalibrating all rows would not mend that.",
    REGRESSED: "In a regressed spot, the leading model does worse than another model.",
    HARD: "In a hard spot, a model scores worse than elsewhere, and no bias was found that explains the gap.",
}


def spot_highlights(document: Document, most: int) -> list[str]:
    """Return the first screen's paragraphs: at most `most` spots, the leader's first, and what was not found."""
    record = document.exploration
    if record is None:
        return []
    if record.reason:
        return [spots_conclusion(document, record)]
    said = sorted(record.spots, key=lambda spot: spot.model != record.models[0])[:most]
    closing = [f"There are {len(record.spots)} weak spots in all." if len(said) < len(record.spots) else ""]
    closing += [_unseen(document) if said else "", _hindsight(document, said), _of_final_model(document)]
    paragraphs = [spot_sentences(document, record, spot) for spot in said]
    # What the leader lacks comes after the leader's spots, and before those of other models.
    paragraphs.insert(sum(spot.model == record.models[0] for spot in said), _absence(document, record))
    return list(filter(None, [*paragraphs, " ".join(filter(None, closing))]))


def spots_conclusion(document: Document, record: Exploration) -> str:
    """Count the leader's spots by kind, and say what could have been missed, or why nothing was searched."""
    if record.reason:
        return f"The search for weak spots could not run: {say.printable(record.reason).rstrip('.')}."
    kinds = [spot.kind for spot in record.spots if spot.model == record.models[0]]
    counts = [plural(kinds.count(kind), f"{kind} spot") for kind in dict.fromkeys(kinds)]
    counted = f"The search found {joined(counts)}{_for_leader(document, record)}." if counts else ""
    others = len(record.spots) - len(kinds)
    of_others = f"The search found {plural(others, 'weak spot')} for other models." if others else ""
    return " ".join(filter(None, [counted, _absence(document, record), of_others]))


def spot_sentences(document: Document, record: Exploration, spot: WeakSpot) -> str:
    """Describe a spot, and say whether it can be mended."""
    return f"{_description(document, record, spot)} {_outlook(document, record, spot)}"


def _description(document: Document, record: Exploration, spot: WeakSpot) -> str:
    """Say which rows a spot holds, and what the model does there."""
    model = _called(document, spot.model)
    weighed = " (by weight)" if document.weighted else ""
    where = f"For the {_share(spot.share)} of {document.row_names[1]}{weighed} where {say.printable(spot.rule)}"
    if spot.kind == WRONG:
        stated, observed = _stated_and_observed(document, spot)
        if spot.symptom == OVERCONFIDENCE:
            return f"{where}, {model} is {stated} sure of the likeliest class, and is right {observed} of the time."
        if spot.label is None:
            return f"{where}, {model} predicts {stated} on average, and the truth averages {observed}."
        return f"{where}, {model} says {stated} for class {quote(spot.label)}, and the true rate is {observed}."
    title = in_sentence(record.title)
    places = say.decimals(spot)
    if spot.rival is not None:
        value, rivals = say.told_apart(spot.value, spot.rival_value, places)
        rival = _called(document, spot.rival)
        return f"{where}, {model} is worse than {rival}: {title} is {value} for {model} and {rivals} for {rival}."
    value, elsewhere = say.told_apart(spot.value, spot.elsewhere, places)
    whose = f" for {model}" if len(document.models) > 1 else ""
    return f"{where}, {title} is {value}{whose}, against {elsewhere} elsewhere."


def _outlook(document: Document, record: Exploration, spot: WeakSpot) -> str:
    """Name a spot's kind, and say whether the spot can be mended."""
    if spot.kind == WRONG:
        return "This is a wrong spot, which can be mended."
    if spot.rival is not None:
        return "This is a regressed spot, which can be mended."
    if any(other.kind == WRONG and other.model == spot.model for other in record.spots):
        return "This is a hard spot that no wrong spot explains, so mending it may take new features."
    if WRONG in record.kinds_of(spot.model):
        return "This is a hard spot: no bias was found, so mending it may take new features."
    return "This is a hard spot. These scores cannot show whether the spot can be mended."


def _stated_and_observed(document: Document, spot: WeakSpot) -> tuple[str, str]:
    """Write a wrong spot's mean prediction and mean truth, with enough digits to show the gap."""
    if document.task == "regression":
        return say.told_apart(spot.stated, spot.observed, _places_of_gap(spot))
    # Whole percentages would turn a rare class's rate into 0%, or near certainty into 100%.
    is_extreme = any(0 < min(rate, 1 - rate) < 0.03 for rate in (spot.stated, spot.observed))
    stated, observed = say.told_apart(100 * spot.stated, 100 * spot.observed, int(is_extreme))
    return f"{stated}%", f"{observed}%"


def _places_of_gap(spot: WeakSpot) -> int:
    """Return the decimal places that show a wrong spot's gap between prediction and truth to two figures."""
    low, high = sorted([spot.stated, spot.observed])
    return say.decimals(Estimate(spot.stated, low, high))


def spot_table(document: Document) -> Table | None:
    """Return a row for each weak spot, worst first, or None if there are no spots."""
    record = document.exploration
    if record is None or not record.spots:
        return None
    has_several = len(document.models) > 1
    places = say.decimals(*record.spots)
    has_intervals = any(map(say.has_interval, record.spots))
    header = [*["Model"] * has_several, "Rule", "Kind", "Evidence", document.row_names[1].capitalize()]
    header += [f"{record.title} ({document.level} interval)" if has_intervals else record.title, "Elsewhere"]
    rows = [
        [
            *[spot.model] * has_several,
            *(spot.rule, spot.kind, _evidence(document, spot, places), f"{spot.rows:,}"),
            *(say.with_span(spot, places), say.number(spot.elsewhere, places)),
        ]
        for spot in record.spots
    ]
    return Table("Weak spots", header, rows, labels=3 + has_several)


def spot_terms(document: Document, record: Exploration) -> str:
    """Explain the kinds of spot that were searched for, and where the figures come from."""
    if record.reason:
        return ""
    sentences = [_MEANINGS[kind] for kind in record.kinds]
    if record.spots:
        sentences += [_unseen(document), _hindsight(document, record.spots)]
    if record.sampled_rows:
        sentences.append(f"The search used a random sample of {record.sampled_rows:,} rows, so sizes are estimates.")
    elif record.spots:
        sentences.append(f"A spot's size counts the {document.row_names[1]} of both halves.")
    return " ".join(filter(None, [*sentences, _of_final_model(document)]))


def search_notes(document: Document) -> list[str]:
    """Return notes on which columns and models were searched for weak spots, and which were left out."""
    record = document.exploration
    if record is None:
        return []
    notes = []
    if not record.reason:
        notes.append(
            f"Searched for weak spots: rules of one or two conditions on {_columns(record, _MOST_COLUMNS_NAMED)}."
        )
        if unsearched := [quote(model) for model in document.shown_models if model not in record.models]:
            notes.append(f"Only the {len(record.models)} leading models were searched, and not {joined(unsearched)}.")
    by_reason: dict[str, list[str]] = {}
    for column, reason in record.left_out.items():
        by_reason.setdefault(reason, []).append(quote(column))
    for reason, columns in by_reason.items():
        subject = "the column" if len(columns) == 1 else "each column"
        notes.append(f"Not searched: {joined(columns, most=_MOST_COLUMNS_NAMED)}, since {subject} {reason}.")
    return notes


def _evidence(document: Document, spot: WeakSpot, places: int) -> str:
    """Write in a few words what makes a spot wrong or regressed. A hard spot's evidence is its score."""
    if spot.rival is not None:
        return f"{spot.rival} scores {say.number(spot.rival_value, places)}"
    if spot.kind != WRONG:
        return ""
    stated, observed = _stated_and_observed(document, spot)
    if spot.symptom == OVERCONFIDENCE:
        return f"{stated} sure, {observed} right"
    of_class = f" for {quote(spot.label)}" if document.task == "multiclass" else ""
    return f"says {stated}{of_class}, truth {observed}"


def _absence(document: Document, record: Exploration) -> str:
    """Say which kinds of spot the leader is not shown to have, and what could have been missed.

    Return "" if the leader has a spot that can be mended, or has hard spots and could show no other kind.
    """
    kinds = {spot.kind for spot in record.spots if spot.model == record.models[0]}
    mendable = [kind for kind in record.kinds_of(record.models[0]) if kind != HARD]
    if kinds - {HARD} or (kinds and not mendable):
        return ""
    kind = " or ".join(mendable) if kinds else "weak"
    claim = f"No {kind} spot was found{_for_leader(document, record)} in {_columns(record)}."
    if (sensitivity := record.sensitivity) is None:
        return f"{claim} The {document.row_names[1]} cannot show how large a spot could have been missed."
    gaps = []
    if isfinite(bias := sensitivity.bias) and bias > 0:
        size = _roughly(bias) if document.task == "regression" else f"{_roughly(100 * bias)} percentage points"
        gaps.append(f"a bias of up to about {size}")
    if not kinds and sensitivity.metric_gap > 0:
        gaps.append(f"a gap in {in_sentence(record.title)} of up to about {_roughly(sensitivity.metric_gap)}")
    if not gaps:
        return claim
    where = f"In a spot of {_share(sensitivity.share)} of the {document.row_names[1]}"
    return f"{claim} {where}, the search could have missed {', or '.join(gaps)}."


def _columns(record: Exploration, most: int = 3) -> str:
    """Name the columns that were searched."""
    names = joined([quote(column) for column in record.columns], most=most)
    return f"the column {names}" if len(record.columns) == 1 else f"the columns {names}"


def _unseen(document: Document) -> str:
    return f"Each spot was found on one half of the {document.row_names[1]} and measured on the other."


def _hindsight(document: Document, spots: Sequence[WeakSpot]) -> str:
    """Warn that a column recorded after the outcome makes any model look wrong. A study's columns are its features."""
    if document.cross_validation is None and document.search is None and any(spot.kind == WRONG for spot in spots):
        return "Ignore a spot whose columns are not known at prediction time."
    return ""


def _of_final_model(document: Document) -> str:
    """Warn that the spots are of earlier fits than a final model, or return "" if there is no such model."""
    final = document.final_model
    return "The final model itself was not searched, so its spots may differ." if final and final.expected else ""


def _for_leader(document: Document, record: Exploration) -> str:
    return f" for {_called(document, record.models[0])}" if len(document.models) > 1 else ""


def _name(document: Document, model: str) -> str:
    """Return the name to put into words for a model. A result's only model is just "the model"."""
    return say.printable(model) if len(document.models) > 1 else LONE_MODEL


def _called(document: Document, model: str) -> str:
    return model_in_words(_name(document, model))


def _roughly(size: float) -> str:
    """Write a size to two figures, even if it is large."""
    return significant(float(f"{size:.2g}"), 2)


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
