"""The tables that results of every kind have, for the terminal, Markdown and the page to lay out."""

from math import inf, isfinite, isnan, nan

from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import CandidateRecord, ComparisonRecord, Document, SearchRecord, SliceRecord
from truescore.document.sections import Table

_LISTED_FOLDS, _LISTED_OUTER_FOLDS = 6, 10


def _verdict(comparison: ComparisonRecord | None) -> str:
    return comparison.verdict if comparison and isfinite(comparison.value) else ""


def metric_table(document: Document, models: list[str]) -> Table:
    if len(document.models) == 1:
        return _lone_metric_table(document, models[0])
    rows = []
    for metric, entry in document.glossary.items():
        own = [document.estimate(model, metric) for model in models]
        places = say.decimals(*filter(None, own))
        cells = [say.with_span(found, places) if found else "" for found in own]
        rows.append([entry.title, *cells, say.number(document.value(BASELINE, metric), places)])
    key = [f"Brackets hold {document.level} intervals."] if document.intervals else []
    if grades := [f"{one.model} {one.grade}" for one in document.metrics if one.model in models and one.grade]:
        key.append(f"ROC AUC in words: {', '.join(grades)}.")
    return Table("", ["Metric", *models, "Baseline"], rows, notes=[*metric_notes(document, models), " ".join(key)])


def _lone_metric_table(document: Document, model: str) -> Table:
    rows = []
    for own in of_model(document.metrics, model):
        places, verdict = say.decimals(own), _verdict(document.comparison(BASELINE, model, own.metric))
        value, baseline = (say.number(one, places) for one in (own.value, document.value(BASELINE, own.metric)))
        rows.append(
            [document.glossary[own.metric].title, value, say.span(own, places), baseline, verdict, own.grade or ""]
        )
    name = "Value" if model == LONE_MODEL else model
    header = ["Metric", name, f"{document.level} interval", "Baseline", "Against it", ""]
    return Table("", header, rows, notes=metric_notes(document, [model]))


def metric_notes(document: Document, models: list[str]) -> list[str]:
    """Why values or intervals are missing, one line per reason."""
    titles: dict[str, dict[str, None]] = {}
    for found in document.metrics:
        if found.model in models and found.reason:
            state = " is undefined" if isnan(found.value) else ""
            titles.setdefault(f"{state}: {found.reason}.", {})[document.glossary[found.metric].title] = None
    return [", ".join(metrics) + why for why, metrics in titles.items()]


def comparison_table(document: Document, every_metric: bool = False) -> Table | None:
    if len(document.models) == 1 or not document.comparisons:
        return None
    rows = [
        [
            f"{one.model} − {one.reference}",
            document.glossary[one.metric].title,
            say.with_span(one, sign="+"),
            say.p_value(one.p_value if isnan(one.p_adjusted) else one.p_adjusted),
            _verdict(one),
        ]
        for one in document.comparisons
        if one.metric == document.main_metric or (one.reference != BASELINE and every_metric)
    ]
    notes = ["Verdicts and p-values allow for the number of models (Holm)."] if len(document.models) > 2 else []
    return Table("Comparisons", ["Models", "Metric", "Difference", "p", "Verdict"], rows, 2, notes)


def worst_slices(document: Document, model: str, most: int) -> list[SliceRecord]:
    """Worst first. Flagged and then judged slices come first for a place, so that tiny ones cannot crowd them out."""
    slices = document.main_slices(model)
    kept = sorted(range(len(slices)), key=lambda at: (not slices[at].flagged, not slices[at].judged))[:most]
    return [slices[at] for at in sorted(kept)]


def slice_standing(one: SliceRecord) -> str:
    if one.flagged:
        return "weak"
    return "" if one.judged else "not judged"


def slice_table(document: Document, model: str, most: int) -> Table:
    shown = worst_slices(document, model, most)
    rows = [[one.by, one.slice, f"{one.rows:,}", say.with_span(one), slice_standing(one)] for one in shown]
    more = len(document.main_slices(model)) - len(shown)
    notes = [f"{more:,} more slices are in the JSON."] if more else []
    header = ["Column", "Slice", "Rows", document.main.title, ""]
    return Table(document.titled("Slices, worst first", model), header, rows, 2, notes)


def fold_table(document: Document) -> Table | None:
    """The main metric in each fold, and beside it the other scores that put it in context."""
    study = document.cross_validation
    if not study or document.search:
        return None
    others = {"Training": study.training, "Rows split at random": study.row_wise, "Validation": study.validation}
    beside, rows = {name: by_model for name, by_model in others.items() if by_model}, []
    for model in document.model_names:
        places = say.decimals(*filter(None, [document.estimate(model)]))
        scores = [fold.scores.get(document.main_metric, nan) for fold in of_model(study.folds, model)]
        cells = [say.number(by_model.get(model, nan), places) for by_model in beside.values()]
        rows.append([model, _fold_scores(scores, places), *cells])
    return Table(f"{document.main.title} by fold", ["Model", "Folds", *beside], rows, 2)


def _fold_scores(scores: list[float], places: int) -> str:
    defined = list(filter(isfinite, scores))
    if len(scores) > _LISTED_FOLDS and defined:
        return f"{len(scores):,} from {say.number(min(defined), places)} to {say.number(max(defined), places)}"
    return ", ".join(say.number(score, places) for score in scores)


def learning_table(document: Document) -> Table:
    points = document.cross_validation.learning_curve if document.cross_validation else ()
    rows = [[one.model, f"{one.rows:,}", say.number(one.train), say.number(one.test)] for one in points]
    return Table("Learning curve", ["Model", "Training rows", "On training rows", "On new rows"], rows)


def candidate_table(search: SearchRecord, title: str, most: int) -> Table:
    places = say.decimals(search.expected) + 1
    ranked = sorted(search.candidates, key=lambda one: (not one.chosen, one.rank or inf))
    rows = [
        [
            say.settings_text(one.params),
            say.number(one.score, places),
            "" if isnan(one.std) else say.number(one.std, places),
            _standing(one),
        ]
        for one in ranked[:most]
    ]
    tied = sum(one.tied_with_best for one in ranked) - 1
    notes = [f"{len(ranked):,} candidates; {tied:,} others cannot be told from the best."] if len(ranked) > 1 else []
    return Table("Candidates", ["Settings", f"Tuning {title}", "Spread", ""], rows, 1, notes)


def _standing(candidate: CandidateRecord) -> str:
    if candidate.chosen:
        return "chosen"
    if candidate.error:
        return "failed"
    return "as good" if candidate.tied_with_best else ""


def outer_table(search: SearchRecord, title: str) -> Table:
    folds = search.outer_folds[:_LISTED_OUTER_FOLDS]
    rows = [[str(one.fold), say.settings_text(one.params), say.number(one.score)] for one in folds]
    return Table("Each outer fold's winner", ["Fold", "Settings", title], rows, 2)


def importance_table(search: SearchRecord, most: int, levels: bool) -> Table | None:
    """Without `levels`, only each column's largest term is shown, unnamed: category names are feature values."""
    found = search.importances
    if not found:
        return None
    sizes: dict[str, float] = {}
    for term in found.terms:
        if term.level is None:
            sizes.setdefault(term.column, term.value)
        elif levels:
            sizes.setdefault(f"{term.column} = {term.level}", term.value)
        else:
            sizes.setdefault(term.column, abs(term.value))
    hides_levels = not levels and any(term.level for term in found.terms)
    notes = ["A column of categories shows the size of its largest term."] if hides_levels else []
    rows = [[name, f"{size:.3g}"] for name, size in sizes.items()][:most]
    return Table(f"The chosen model's largest {found.kind}s", ["Feature", found.kind.title()], rows, 1, notes)
