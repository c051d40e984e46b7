"""Counts that pool the predictions of several folds, and the note that tells them from means over folds."""

from truescore.data.predictions import Predictions
from truescore.document.records import Document, Record


class Pooling(Record, frozen=True):
    """How many folds a result's counts pool, and how often each row was tested on average."""

    folds: int
    repeats: float = 1.0


def pooling_of(data: Predictions) -> Pooling | None:
    """Return how these predictions pool folds, or None if they do not."""
    if data.folds is None or len(data.folds.values) < 2:
        return None
    return Pooling(len(data.folds.values), float(data.repeats))


def known_pooling(document: Document, recorded: Pooling | None) -> Pooling | None:
    """Return the recorded pooling. Earlier releases recorded none, so theirs is told by the cross-validation."""
    study = document.cross_validation
    if recorded is None and study and study.splits > 1 and not document.final_model:
        return Pooling(study.splits)
    return recorded


def pooling_notes(document: Document, recorded: Pooling | None) -> list[str]:
    """Return a note that the figures pool all folds, or no note if they do not."""
    if not (pooling := known_pooling(document, recorded)):
        return []
    repeats = " A row counts each time that it was tested." if pooling.repeats > 1 else ""
    return [f"These figures pool all {pooling.folds:,} folds, so they can differ from the means over folds.{repeats}"]
