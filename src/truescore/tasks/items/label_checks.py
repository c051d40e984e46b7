"""Refusing human labels that cannot correct the judge: too few of them, or on another scale than the judge's."""

from collections.abc import Mapping

import numpy as np

from truescore.data.arrays import Codes, Floats
from truescore.data.output import Output
from truescore.errors import InputError, arg, listing, plural, quote

FEWEST_LABELS = 5
# The highest scores of the usual scales.
_TOPS = (1, 5, 10, 100)
# A scale is reversed if the correlation is below this, and also this many standard errors below zero.
_REVERSED_CORRELATION, _REVERSED_ERRORS = -0.5, 3.5


def check_label_counts(outputs: Mapping[str, Output]) -> None:
    """Refuse a model that has no labelled item, or only a few of many."""
    counts = {name: int(np.isfinite(output["human"]).sum()) for name, output in outputs.items()}
    items = len(next(iter(outputs.values()))["human"])
    advice = "Label a random sample of 30 or more items"
    if not any(counts.values()):
        raise InputError(
            f"There are no human labels: {arg('human')} is empty for every item. {advice}.", argument="human"
        )
    if lacking := [name for name, count in counts.items() if not count]:
        raise InputError(
            f"There are no human labels for {listing(lacking, 6)}. A judge may favour one model, so the labels of "
            f"other models cannot stand in. {advice} for each model, or leave out the models without labels.",
            argument="human",
        )
    model = min(counts, key=counts.__getitem__)
    if counts[model] < min(FEWEST_LABELS, items):
        whose = f" of {quote(model)}" if len(outputs) > 1 else ""
        raise InputError(
            f"There are human labels for only {plural(counts[model], 'item')}{whose}, and correcting the judge takes "
            f"at least {FEWEST_LABELS}. {advice}.",
            argument="human",
        )


def check_label_scale(
    judge: Floats, human: Floats, models: Codes, bounds: tuple[float, float] | None, are_bounds_stated: bool
) -> list[str]:
    """Refuse human scores on another scale than the judge's. Return notes on what is only doubtful."""
    is_labelled = ~np.isnan(human)
    labels = human[is_labelled]
    seen = f"The human scores {_extent(labels)}, but the judge's scores {_extent(judge)}"
    convert = "Convert the human scores to the judge's scale."
    is_outside = bounds is not None and (labels.min() < bounds[0] or labels.max() > bounds[1])
    if bounds and is_outside and are_bounds_stated:
        raise InputError(
            f"The human scores {_extent(labels)}, but the {arg('bounds')} of the scale are {bounds[0]:g} and "
            f"{bounds[1]:g}. {convert}",
            argument="human",
        )
    notes = []
    if is_outside or _are_far_higher(labels, judge) or _are_far_lower(labels, judge[is_labelled]):
        # No judge is so poor that it gives most answers a score of which people give a tenth at most.
        is_certain = np.ptp(labels) > 0 and np.median(judge[is_labelled]) > 3 * _top(labels)
        if is_certain or not are_bounds_stated:
            otherwise = "" if is_certain else f" If the scales are the same, state the scale with {arg('bounds')}."
            raise InputError(
                f"{seen}, so the two seem to be on different scales. {convert}{otherwise}", argument="human"
            )
        notes.append(f"{seen}. Check that both are on the same scale.")
    return notes + _direction_note(judge[is_labelled], labels, models[is_labelled])


def _extent(scores: Floats) -> str:
    return f"run from {scores.min():g} to {scores.max():g}" if np.ptp(scores) else f"are all {scores[0]:g}"


def _top(scores: Floats) -> float:
    """Return the top of the smallest usual scale that holds these scores, or infinity if none does."""
    return next((top for top in _TOPS if scores.min() >= 0 and scores.max() <= top), np.inf)


def _are_far_higher(labels: Floats, judge: Floats) -> bool:
    """Return whether people gave scores beyond the usual scale that holds all the judge's scores."""
    # A measurement, unlike a rating, may pass a round number by chance.
    margin = 1 if (judge == np.rint(judge)).all() else 1.5
    return bool(labels.max() > margin * _top(judge))


def _are_far_lower(labels: Floats, judged: Floats) -> bool:
    """Return whether the labels fit a smaller scale, although the judge put many of those answers beyond it."""
    top = _top(labels)
    beyond = int((judged > top).sum())
    if top == 5 and _top(judged) == 10:
        # Harsh people and a lenient judge look alike, unless the labels pile up at 5 and stop there.
        return beyond >= max(8, len(labels) / 4) and (labels == top).sum() >= max(2, len(labels) / 8)
    return beyond >= max(FEWEST_LABELS, len(labels) / 3)


def _direction_note(judged: Floats, labels: Floats, models: Codes) -> list[str]:
    """Return a note if the labels clearly fall as the judge's scores of the same model rise.

    The estimates of the human scores still hold, since such a judge gets no weight.
    """
    counts = np.maximum(np.bincount(models), 1)
    first, second = (values - (np.bincount(models, values) / counts)[models] for values in (judged, labels))
    if (spread := np.sqrt((first**2).sum() * (second**2).sum())) < 1e-12:
        return []
    correlation = (first * second).sum() / spread
    if correlation >= min(_REVERSED_CORRELATION, -_REVERSED_ERRORS / np.sqrt(len(labels))):
        return []
    return [
        f"The human scores fall as the judge's scores rise (correlation {correlation:.2f} over {len(labels):,} "
        "labels), so one of the two scales seems to be reversed. The figures follow the human scores. Reverse one "
        "scale, so that a high score means the same in both."
    ]
