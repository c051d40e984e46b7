"""The section on a hyperparameter search."""

from math import isfinite

from truescore.document import wording as say
from truescore.document.records import BY_NESTING, CORRECTED, Document, SearchRecord
from truescore.errors import plural
from truescore.inference.estimate import Estimate
from truescore.report import figures, search_tables
from truescore.report.blocks import Block, Chapter, Chart, Fold, Gallery, Note, Terms
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

_MOST_DRAWN = 10
_MOST_LISTED = 50


def search_chapter(document: Document) -> Chapter | None:
    """Return the section on which settings won, or None if the result is not a search."""
    search = document.search
    if search is None:
        return None
    final = document.final_model
    tried = f"The search tried {plural(len(search.candidates), 'candidate')}."
    note = "A candidate is one combination of settings."
    if final and final.expected and not final.is_winner:
        why = (
            "The saved model is the best of them without the held-out rows, so that those rows could measure it "
            "fairly. With all rows another candidate won, which was not saved and is not shown here."
        )
        return Chapter("How was the model chosen?", f"{tried} {why}", note, [])
    title = document.main.title
    is_saved = bool(final and final.expected)
    note += (
        f" Its tuning score is the {title} by which the candidates were ranked. "
        "That score tends to flatter the winner, which was picked for scoring well."
    )
    evidence: list[Block] = [
        Gallery([_candidates_chart(document, search), *figures.search_charts(document)]),
        *sheets_of([search_tables.candidate_table(search, title, _MOST_LISTED)], "Candidates"),
    ]
    settings = {name: say.setting(value) for name, value in say.without_steps(search.best_params).items()}
    conclusion = f"{tried} {_winner(search)}"
    blocks: list[Block] = [Terms(settings, is_tiled=True) if settings else Note("The winner has the default settings.")]
    if is_saved:
        # The saved model's figures are the page's only promise, so the tuning scores stay out of sight.
        return Chapter("Which settings won?", conclusion, note, [*blocks, Fold("The tuning scores", evidence)])
    tuned, expected = say.told_apart(search.tuning_score, search.expected.value, say.decimals(search.expected))
    conclusion += (
        f" The winner's tuning score is {tuned}. The figure to go by is {expected}, from {search.expected.method}."
    )
    if search.expected.method == BY_NESTING:
        note += " Nested cross-validation repeats the whole search, and scores each winner on rows that it never saw."
    elif search.expected.method == CORRECTED:
        note += " Bootstrap bias correction resamples the rows to estimate that flattery, and removes it."
    outer = sheets_of([search_tables.outer_table(search, title)], "Each outer fold's winner")
    fits = Note(f"The search ran {plural(search.fits.run, 'fit')} and reused {search.fits.reused:,} from the cache.")
    return Chapter("Which settings won?", conclusion, note, [*blocks, *evidence, *outer, fits])


def _winner(search: SearchRecord) -> str:
    """Name the winner, and say how many other candidates scored as well as the best, as far as the folds can tell."""
    tied = sum(candidate.tied_with_best and not candidate.chosen for candidate in search.candidates)
    model = search.best_params.get("model") or search.model
    winner = f"The winner is the {model} model with the settings below" if model else "The settings below won"
    return f"{winner}, though {plural(tied, 'other candidate')} scored about as well." if tied else f"{winner}."


def _candidates_chart(document: Document, search: SearchRecord) -> Chart:
    """Chart the leading candidates' tuning scores, with a ring for each fold."""
    named = search_tables.named_candidates(search)
    scored = [(name, candidate) for name, candidate in named if isfinite(candidate.score)][:_MOST_DRAWN]
    rows = [
        TrackRow(
            name,
            Estimate(candidate.score),
            "main" if candidate.chosen else "plain",
            tag="chosen" if candidate.chosen else "",
            points=list(filter(isfinite, candidate.folds))[:_MOST_LISTED],
        )
        for name, candidate in scored
    ]
    caption = "Each ring is the score on one fold, and the dot is the tuning score."
    if any(row.name.startswith("Candidate ") for row in rows):
        caption += " Candidates are numbered in the order of their table below."
    if len(rows) < len(named):
        caption += f" These are {len(rows)} of the {len(named):,} candidates."
    track = Track(rows, given_places=say.decimals(search.expected) + 1)
    return Chart(f"Tuning {document.main.title} of the leading candidates", caption, track, is_broad=True)
