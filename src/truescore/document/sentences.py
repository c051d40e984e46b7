"""The sentences that the terminal, Markdown and the page share."""

from collections.abc import Sequence
from math import isnan

from truescore.analysis.requirements import RuleResult
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import Document, SearchRecord
from truescore.inference.estimate import INCONCLUSIVE, Difference, Estimate

_CHECKS = {
    "leaky-column": "leaky columns",
    "repeated-entities": "repeated people or things",
    "time-ordered": "drift along dates",
    "duplicate-rows": "duplicate rows",
    "identifier-column": "identifiers",
}


def model_in_words(name: str) -> str:
    """Return a model's name for use in a sentence, where an unnamed one is "the model" or "the baseline"."""
    return {LONE_MODEL: "the model", BASELINE: "the baseline"}.get(name, name)


def sentence_case(model: str) -> str:
    """Return a model's name for the start of a sentence. A name that the user gave keeps its spelling."""
    return model_in_words(model).capitalize() if model in (LONE_MODEL, BASELINE) else model


def adjusted(difference: Difference) -> Estimate:
    """Return a difference with its interval adjusted for multiple comparisons, which the verdict follows.

    Where there is no such interval, as in results of release 0.1, the unadjusted one is used.
    """
    if isnan(difference.high_adjusted - difference.low_adjusted):
        return Estimate(difference.value, difference.low, difference.high)
    return Estimate(difference.value, difference.low_adjusted, difference.high_adjusted)


def difference_figures(difference: Difference) -> str:
    """Write a difference with its sign and its adjusted interval, as in "+0.031 (0.012 to 0.050)"."""
    return say.with_span(adjusted(difference), sign="+")


def comparison_sentence(reference: str, model: str, metric_title: str, difference: Difference) -> str:
    """Say in a sentence whether `model` is better or worse than `reference`, and by how much."""
    claim = "cannot be told apart from" if difference.verdict == INCONCLUSIVE else f"is {difference.verdict} than"
    why = f"; {difference.reason}" if difference.reason else ""
    figures = f"{metric_title} {difference_figures(difference)}"
    return f"{sentence_case(model)} {claim} {model_in_words(reference)}: {figures}{why}."


def rule_sentence(rule: RuleResult) -> str:
    """Say in a sentence whether a requirement holds for a model, with the figures that decide it."""
    measure = rule.metric
    sign = ""
    if rule.against is not None:
        measure = f"{rule.metric} minus that of {rule.against}"
        sign = "+"
    why = f"; {rule.reason}" if rule.reason else ""
    # There is one more digit than usual, since a bound may be close to the bar.
    figures = say.with_span(rule, say.decimals(rule) + 1, sign)
    return f"{rule.rule} {rule.result} for {rule.model}: {measure} is {figures}{why}."


def all_notes(document: Document) -> list[str]:
    """Return the notes under the headline: how the rows were read and split, and how to read the numbers."""
    notes = []
    threshold = document.threshold
    if document.cross_validation:
        notes.append(document.cross_validation.description)
        notes += _checks_note(document.cross_validation.checks_passed)
    if threshold and threshold.value is None:
        notes.append(
            f"The figures below are at {threshold.printed}, the best threshold on these rows. It is not certified."
        )
    elif threshold and not threshold.certified and threshold.share is None:
        notes.append(
            "The expected score is cross-fitted. "
            "The figures below are on the rows that chose the threshold, so they are optimistic."
        )
    return [*notes, *document.notes]


def _checks_note(passed: Sequence[str] | None) -> list[str]:
    """Return a note on which leak checks passed, or no note if `passed` is None."""
    if passed is None:
        return []
    if not passed:
        return ["No leak check passed. The checks need a frame or a dense array with at least two feature columns."]
    return [f"Checked for, and not found: {', '.join(_CHECKS.get(code, code) for code in passed)}."]


def search_sentences(document: Document, search: SearchRecord) -> list[str]:
    """Return sentences on a search's expected score, its tuning score and its number of fits."""
    expected = "Expected"
    if document.gate and document.gate.is_leaking:
        expected = "Only if the leaky columns are known when predicting, expected"
    tuning_score = say.number(search.tuning_score, say.decimals(search.expected))
    return [
        f"{expected} on new data: {say.with_span(search.expected)}, by {search.expected.method}.",
        f"Tuning score: {tuning_score}, which is optimistic: it is the score that made the choice.",
        f"Fits: {search.fits.run:,} run, {search.fits.reused:,} reused from the cache.",
    ]
