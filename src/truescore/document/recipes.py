"""What a result says of training runs: what its verdicts are about, and what would narrow its intervals."""

from math import isfinite
from statistics import stdev

from truescore.analysis.recipes import Recipe, Uncertainty
from truescore.document import wording as say
from truescore.document.records import Document
from truescore.document.sections import Table
from truescore.document.sentences import joined, places_of
from truescore.errors import in_sentence

# More recipes than this are summed up by their fewest and most runs.
_MOST_NAMED = 3
# Neither remedy is preferred unless it narrows the interval this many times as much as the other.
_CLEARLY_MORE = 1.5


def runs_sentence(document: Document) -> str:
    """Say over how many training runs the figures are averaged, or return "" if there are no runs."""
    counts = {recipe.model: len(recipe.values) for recipe in document.recipes}
    if not counts:
        return ""
    fewest = min(counts.values())
    most = max(counts.values())
    single = [model for model in document.model_names if model not in counts]
    if len(document.models) == 1:
        return f"The figures are means over {most:,} training runs, so they describe the recipe and not any one run."
    runs = f"{fewest:,} training runs of each recipe" if fewest == most else f"{fewest:,} to {most:,} training runs"
    if (single or fewest < most) and len(counts) <= _MOST_NAMED:
        (first, count), *others = counts.items()
        runs = joined([f"{count:,} training runs of {first}", *(f"{count:,} of {model}" for model, count in others)])
    if not single:
        return f"The figures are means over {runs}, so the verdict is about the recipes."
    verb, possessive = ("was", "its") if len(single) == 1 else ("were", "their")
    return (
        f"The figures are means over {runs}. {joined(single, most=_MOST_NAMED)} {verb} trained once, so the luck of "
        f"{possessive} seed is not counted."
    )


def main_uncertainty(document: Document) -> Uncertainty | None:
    """Return the sources of uncertainty in the leader's gap to the runner-up or, for a lone model, in its value."""
    if len(document.models) > 1:
        return document.gap_uncertainty
    return next((recipe.uncertainty for recipe in document.recipes), None)


def sources_sentence(document: Document) -> str:
    """Say how much of the uncertainty is due to the runs and how much to the rows, and what would narrow it."""
    if (uncertainty := main_uncertainty(document)) is None:
        return ""
    rows = document.row_names[1]
    subject = f"the {in_sentence(document.main.title)}"
    if uncertainty.rival:
        subject = "the gap" if len(document.models) == 2 else f"the gap to {uncertainty.rival}"
    share = round(100 * uncertainty.share_of_runs)
    each = " each" if uncertainty.rival and len(document.recipes) > 1 else ""
    return (
        f"Of the uncertainty in {subject}, {share}% comes from the runs and {100 - share}% from the test {rows}. "
        f"With {uncertainty.more_runs:,} runs{each} the interval would be {1 - uncertainty.width_with_more_runs:.0%} "
        f"narrower, and with twice the {rows} {1 - uncertainty.width_with_more_rows:.0%} narrower."
    )


def what_helps(uncertainty: Uncertainty | None, rows: str) -> str:
    """Name what to add for a narrower interval: training runs, the `rows`, or both."""
    if uncertainty is not None:
        by_runs = 1 - uncertainty.width_with_more_runs
        by_rows = 1 - uncertainty.width_with_more_rows
        if by_runs > _CLEARLY_MORE * by_rows:
            return "training runs"
        if by_rows > _CLEARLY_MORE * by_runs:
            return rows
    return f"training runs and {rows}"


def runs_table(document: Document, models: list[str]) -> Table:
    """Tabulate how the main metric varies between the runs of each of these models that is a recipe."""
    places = places_of(document, document.main_metric)
    by_model = {recipe.model: recipe for recipe in document.recipes}
    rows = [_runs_row(by_model[model], places) for model in models if model in by_model]
    header = ["Recipe", "Runs", "Lowest", "Highest", "Standard deviation", "Uncertainty from runs"]
    notes = ["The last column is the share of the variance of the recipe's mean that is due to the seeds."]
    return Table(f"{document.main.title} by training run", header, rows, notes=notes)


def _runs_row(recipe: Recipe, places: int) -> list[str]:
    values = list(filter(isfinite, recipe.values))
    figures = [say.number(end(values), places) if values else "" for end in (min, max)]
    spread = say.number(stdev(values), places + 1) if len(values) > 1 else ""
    undefined = len(recipe.values) - len(values)
    runs = f"{len(recipe.values):,}" + (f" ({undefined:,} undefined)" if undefined else "")
    share = f"{recipe.uncertainty.share_of_runs:.0%}" if recipe.uncertainty else ""
    return [recipe.model, runs, *figures, spread, share]
