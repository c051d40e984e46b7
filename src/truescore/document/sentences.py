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
    return {LONE_MODEL: "the model", BASELINE: "the baseline"}.get(name, name)


def sentence_case(model: str) -> str:
    """A user's own name keeps its spelling."""
    return model_in_words(model).capitalize() if model in (LONE_MODEL, BASELINE) else model


def adjusted(found: Difference) -> Estimate:
    """With the interval that the verdict follows. Results of release 0.1 have only the unadjusted one."""
    if isnan(found.high_adjusted - found.low_adjusted):
        return Estimate(found.value, found.low, found.high)
    return Estimate(found.value, found.low_adjusted, found.high_adjusted)


def difference_figures(found: Difference) -> str:
    return say.with_span(adjusted(found), sign="+")


def comparison_sentence(reference: str, model: str, title: str, found: Difference) -> str:
    claim = "cannot be told apart from" if found.verdict == INCONCLUSIVE else f"is {found.verdict} than"
    why = f"; {found.reason}" if found.reason else ""
    return f"{sentence_case(model)} {claim} {model_in_words(reference)}: {title} {difference_figures(found)}{why}."


def rule_sentence(rule: RuleResult) -> str:
    measure, sign = rule.metric, ""
    if rule.against is not None:
        measure, sign = f"{rule.metric} minus that of {rule.against}", "+"
    why = f"; {rule.reason}" if rule.reason else ""
    # One more digit than usual, since a bound may be close to the bar.
    figures = say.with_span(rule, say.decimals(rule) + 1, sign)
    return f"{rule.rule} {rule.result} for {rule.model}: {measure} is {figures}{why}."


def all_notes(document: Document) -> list[str]:
    """How the rows were read and split, and how to read the numbers."""
    notes, cut = [], document.threshold
    if document.cross_validation:
        notes.append(document.cross_validation.description)
        notes += _checks_note(document.cross_validation.checks_passed)
    if cut and cut.value is None:
        notes.append(
            f"The figures below are at {cut.uncertified!r}, the best threshold on these rows. It is not certified."
        )
    elif cut and not cut.certified and cut.share is None:
        notes.append(
            "The expected score is cross-fitted. "
            "The figures below are on the rows that chose the threshold, so they are optimistic."
        )
    return [*notes, *document.notes]


def _checks_note(passed: Sequence[str] | None) -> list[str]:
    if passed is None:
        return []
    if not passed:
        return ["No leak check passed. They read only frames and dense arrays of features."]
    return [f"Checked for, and not found: {', '.join(_CHECKS.get(code, code) for code in passed)}."]


def search_sentences(document: Document, search: SearchRecord) -> list[str]:
    expected = "Expected"
    if document.gate and document.gate.is_leaking:
        expected = "Only if the leaky columns are known when predicting, expected"
    tuning_score = say.number(search.tuning_score, say.decimals(search.expected))
    return [
        f"{expected} on new data: {say.with_span(search.expected)}, by {search.expected.method}.",
        f"Tuning score: {tuning_score}, which is optimistic: it is the score that made the choice.",
        f"Fits: {search.fits.run:,} run, {search.fits.reused:,} reused from the cache.",
    ]
