"""The tables of a cross-validation's folds and learning curve."""

from math import isfinite, nan

from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import (
    Document,
)
from truescore.document.sections import Table

_LISTED_FOLDS = 6


def fold_table(document: Document) -> Table | None:
    """Tabulate each model's main metric by fold, beside its training and validation scores if there are any.

    Only a cross-validation that is not a search has this table.
    """
    study = document.cross_validation
    if not study or document.search:
        return None
    others = {"Training": study.training, "Rows split at random": study.row_wise, "Validation": study.validation}
    beside = {name: by_model for name, by_model in others.items() if by_model}
    rows = []
    for model in document.shown_models:
        places = say.decimals(*filter(None, [document.estimate(model)]))
        scores = [fold.scores.get(document.main_metric, nan) for fold in of_model(study.folds, model)]
        cells = [say.number(by_model.get(model, nan), places) for by_model in beside.values()]
        rows.append([model, _fold_scores(scores, places), *cells])
    return Table(f"{document.main.title} by fold", ["Model", "Folds", *beside], rows, 2)


def _fold_scores(scores: list[float], places: int) -> str:
    """Write the folds' scores as a list or, if there are many, as their count and range."""
    defined = list(filter(isfinite, scores))
    if len(scores) > _LISTED_FOLDS and defined:
        return f"{len(scores):,} from {say.number(min(defined), places)} to {say.number(max(defined), places)}"
    return ", ".join(say.number(score, places) for score in scores)


def learning_table(document: Document) -> Table:
    """Tabulate the learning curve: each model's training and test score at each training size."""
    points = document.cross_validation.learning_curve if document.cross_validation else ()
    rows = [[point.model, f"{point.rows:,}", say.number(point.train), say.number(point.test)] for point in points]
    return Table("Learning curve", ["Model", "Training rows", "On training rows", "On new rows"], rows)
