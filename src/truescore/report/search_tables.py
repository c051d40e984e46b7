"""The tables of a search, of what columns are worth, and of a final model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import inf, isnan

from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import CandidateRecord, Document, Importances, Params, SearchRecord
from truescore.document.sections import Lines, Table
from truescore.errors import significant
from truescore.report.tables import strictness_notes

# With more, the scores would be pushed off the page.
_MOST_SETTING_COLUMNS = 5
_LISTED_OUTER_FOLDS = 10
_LONGEST_LABEL = 56


def candidate_table(search: SearchRecord, metric_title: str, most: int) -> Table:
    """Tabulate the `most` leading candidates of a search, with their settings and tuning scores."""
    places = say.decimals(search.expected) + 1
    ranked = sorted(search.candidates, key=_listing_order)
    shown = ranked[:most]
    figures = [
        [
            "" if candidate.race and isnan(candidate.score) else say.number(candidate.score, places),
            "" if isnan(candidate.std) else say.number(candidate.std, places),
            _candidate_status(candidate),
        ]
        for candidate in shown
    ]
    notes = []
    if len(shown) < len(ranked):
        notes.append(f"These are the first {len(shown):,} of {len(ranked):,} candidates.")
    if any("as good" in row for row in figures):
        notes.append('"As good" means that the difference from the best tuning score could be chance.')
    notes.append("The spread is the standard deviation of the folds' scores.")
    header = [f"Tuning {metric_title}", "Spread", ""]
    return _table_with_settings("Candidates", [candidate.params for candidate in shown], header, figures, notes)


def named_candidates(search: SearchRecord) -> list[tuple[str, CandidateRecord]]:
    """Return the candidates in the table's order, each named by the settings that tell it from the others.

    Where those are too many for a label, the name is the candidate's place in the table.
    """
    ranked = sorted(search.candidates, key=_listing_order)
    names = say.short_names(dict.fromkeys(name for candidate in ranked for name in candidate.params))
    telling = [name for name in names if len({repr(candidate.params.get(name, ...)) for candidate in ranked}) > 1]
    named = []
    for place, candidate in enumerate(ranked, 1):
        settings = {names[name]: candidate.params[name] for name in telling if name in candidate.params}
        label = say.settings_text(settings)
        if not settings or len(label) > _LONGEST_LABEL:
            label = f"Candidate {place}" + (f" ({settings['model']})" if "model" in settings else "")
        named.append((label, candidate))
    return named


def _listing_order(candidate: CandidateRecord) -> tuple[bool, float, int, tuple[float, ...]]:
    """Return a sort key: the chosen candidate first, then by rank, then by how long and how well it raced."""
    return not candidate.chosen, candidate.rank or inf, -len(candidate.race), candidate.race[-1:]


def _table_with_settings(
    title: str, settings: list[Params], header: list[str], figures: list[list[str]], notes: list[str]
) -> Table:
    """Build a table whose rows each show one set of parameters, followed by that row's `figures`.

    Each parameter has a column. Where that is too wide, they share one.
    """
    names = say.short_names(dict.fromkeys(name for params in settings for name in params))
    cells = [[say.setting(params[name]) if name in params else "" for name in names] for params in settings]
    lines = [
        Lines(f"{short}={say.setting(params[name])}" for name, short in names.items() if name in params)
        for params in settings
    ]
    stacked = [[cell, *row] for cell, row in zip(lines, figures, strict=True)]
    narrow = Table(title, ["Settings", *header], stacked, notes=notes)
    if len(names) > _MOST_SETTING_COLUMNS:
        return replace(
            narrow,
            rows=[[", ".join(cell.parts), *row] for cell, row in zip(lines, figures, strict=True)],
            narrow=narrow,
        )
    rows = [[*setting_cells, *row] for setting_cells, row in zip(cells, figures, strict=True)]
    return Table(title, [*names.values(), *header], rows, len(names), notes, narrow)


def _candidate_status(candidate: CandidateRecord) -> str:
    """Return the word that a table shows beside a candidate, such as "chosen" or "dropped", or "" for none."""
    if candidate.chosen:
        return "chosen"
    if candidate.error:
        return "failed"
    if candidate.race and isnan(candidate.score):
        return "dropped"
    return "as good" if candidate.tied_with_best else ""


def outer_table(search: SearchRecord, metric_title: str) -> Table:
    """Tabulate the winning settings and the score of the first outer folds of a nested search."""
    folds = search.outer_folds[:_LISTED_OUTER_FOLDS]
    figures = [[str(outer.fold), say.number(outer.score)] for outer in folds]
    winners = [outer.params for outer in folds]
    notes = ["The whole search was repeated without each outer fold, and its winner was scored on that fold."]
    if len(folds) < len(search.outer_folds):
        notes.append(f"These are the first {len(folds)} of {len(search.outer_folds):,} outer folds.")
    return _table_with_settings("Each outer fold's winner", winners, ["Fold", metric_title], figures, notes)


def importance_tables(document: Document, most: int, levels: bool) -> Iterator[Table]:
    """Yield tables of the `most` important columns: by permutation, and by the chosen model's own terms.

    With `levels`, a term for a category is shown with that category's name.
    """
    for model in document.shown_models:
        if columns := of_model(document.column_importances, model):
            places = say.decimals(columns[0]) + 1
            rows = [
                [importance.column, say.number(importance.value, places), say.span(importance, places)]
                for importance in columns[:most]
            ]
            header = ["Column", f"{document.main.title} lost", f"{document.level} interval"]
            note = (
                "Each figure is the loss on held-out rows when the column's values are shuffled. "
                "When two columns carry the same information, both can look unimportant."
            )
            yield Table(document.titled("The columns that matter most", model), header, rows, notes=[note])
    if terms := built_in_table(document, most, levels):
        yield terms


def built_in_table(document: Document, most: int, levels: bool) -> Table | None:
    """Tabulate the chosen model's coefficients, or its built-in importances if no better ones were measured."""
    built_in = document.search.importances if document.search else None
    if built_in and (built_in.kind == "coefficient" or not document.column_importances):
        return _term_table(built_in, most, levels)
    return None


def _term_table(importances: Importances, most: int, levels: bool) -> Table:
    """Tabulate the chosen model's largest coefficients or built-in importances.

    Without `levels`, only each column's largest term is shown, unnamed, since category names are feature values.
    """
    sizes: dict[str, float] = {}
    for term in importances.terms:
        if term.level is None:
            sizes.setdefault(term.column, term.value)
        elif levels:
            sizes.setdefault(f"{term.column} = {term.level}", term.value)
        else:
            sizes.setdefault(term.column, abs(term.value))
    hides_levels = not levels and any(term.level for term in importances.terms)
    notes = ["A column of categories shows the size of its largest term."] if hides_levels else []
    if importances.kind != "coefficient":
        notes.append(
            "These count the model's splits or their gains on training rows, which favours columns of many values."
        )
    elif importances.per_unit:
        notes.append("Each coefficient is per unit of its column, or per day for dates.")
        if any(abs(earlier.value) < abs(later.value) for earlier, later in pairwise(importances.terms)):
            notes.append("Columns of numbers are ranked by the effect of one standard deviation.")
    else:
        notes.append(
            "The coefficients apply to the columns as the pipeline's earlier steps left them. "
            "Where those steps scaled a column, its coefficient is not per unit."
        )
    rows = [[name, significant(size, 3)] for name, size in sizes.items()][:most]
    title = f"The chosen model's largest {importances.kind}s"
    return Table(title, ["Feature", importances.kind.title()], rows, 1, notes)


def final_model_table(document: Document) -> Table | None:
    """Tabulate the scores to expect of the final model, or return None if there is no such model."""
    final = document.final_model
    if final is None:
        return None
    rows = [
        [metric.title, say.number(metric.value, say.decimals(metric)), say.span(metric, say.decimals(metric))]
        for metric in final.expected
    ]
    notes = [final.method] if final.threshold is None else [f"{final.method} Its threshold is {final.threshold!r}."]
    strictness = strictness_notes(document)
    header = ["Metric", "Value", "Interval" if strictness else f"{document.level} interval"]
    return Table("What to expect of the final model", header, rows, notes=[*notes, *strictness])
