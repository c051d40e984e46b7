"""The section on cross-validation."""

from math import isfinite, nan

from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import CrossValidationRecord, Document
from truescore.document.sentences import model_in_words
from truescore.errors import in_sentence
from truescore.inference.estimate import Estimate
from truescore.report import figures, fold_tables
from truescore.report.blocks import Block, Chapter, Chart, Fold, Gallery
from truescore.report.chapters import phrases
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

_MOST_RINGS = 50


def folds_chapter(document: Document) -> Chapter | None:
    """Return the section on the scores by fold, or None unless the figures come from a cross-validation."""
    study = document.cross_validation
    # The outer folds of a search scored other winners than the model that was saved.
    if study is None or not phrases.has_fold_means(document) or (document.search and document.final_model):
        return None
    title = document.main.title
    scores = {model: _scores(document, study, model) for model in document.shown_models}
    rows = [
        TrackRow(
            say.printable(model, 60) if len(scores) > 1 else "",
            Estimate(document.value(model)),
            "main" if model == document.leader else "plain",
            points=sorted(by_fold)[:: -(-len(by_fold) // _MOST_RINGS)],
        )
        for model, by_fold in scores.items()
        if by_fold
    ]
    blocks: list[Block] = []
    if rows:
        caption = "Each ring is the score on one fold, and the dot is the reported score."
        blocks.append(Chart(f"{title} on each fold", caption, Track(rows, given_places=_places(document))))
    blocks.append(Gallery(list(figures.learning_curve(document))))
    blocks += sheets_of([fold_tables.fold_table(document), fold_tables.learning_table(document)], "The scores by fold")
    blocks.append(Fold("How the rows were split", list(figures.splits(document))))
    note = (
        "Cross-validation splits the rows into parts, called folds. Each fold is scored by a model that was fitted "
        f"without that fold. {study.description}"
    )
    return Chapter("Does the score hold from fold to fold?", _conclusion(document, study, scores), note, blocks)


def _scores(document: Document, study: CrossValidationRecord, model: str) -> list[float]:
    """Return a model's main metric on each fold where that is defined."""
    return list(filter(isfinite, (fold.scores.get(document.main_metric, nan) for fold in of_model(study.folds, model))))


def _places(document: Document) -> int:
    return say.decimals(*filter(None, map(document.estimate, document.model_names)))


def _conclusion(document: Document, study: CrossValidationRecord, scores: dict[str, list[float]]) -> str:
    """Give the range of the leader's scores over the folds, and its score on its training rows."""
    leader = model_in_words(phrases.called(document, document.leader))
    places = _places(document)
    by_fold = scores[document.leader]
    title = in_sentence(document.main.title)
    if len(by_fold) < 2:
        sentences = [f"The {title} of {leader} has no range over folds to show."]
    else:
        lowest, highest = (say.number(extreme(by_fold), places) for extreme in (min, max))
        spread = f"runs from {lowest} to {highest}" if lowest != highest else f"is always {lowest}"
        sentences = [f"Over {len(by_fold):,} folds, the {title} of {leader} {spread}."]
    if isfinite(training := (study.training or {}).get(document.leader, nan)):
        sentences.append(
            f"On its training rows the score is {say.number(training, places)}, against "
            f"{say.number(document.value(document.leader), places)} on held-out rows."
        )
    return " ".join(sentences)
