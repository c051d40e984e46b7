"""The sentences that the terminal, Markdown and the page share."""

from collections.abc import Sequence
from math import isfinite, isnan

from truescore.analysis.judging import NOT_SHOWN
from truescore.analysis.requirements import RuleResult
from truescore.analysis.rules import WEAK_SPOTS
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import Document, MetricRecord, SearchRecord
from truescore.errors import plural
from truescore.inference.estimate import INCONCLUSIVE, Difference, Estimate

# A sentence names at most this many columns, models or metrics.
_MOST_NAMED = 3
_CHECKS = {
    "leaky-column": "leaky columns",
    "repeated-entities": "repeated entities",
    "time-ordered": "drift along dates",
    "duplicate-rows": "duplicate rows",
    "identifier-column": "row identifiers",
}


def model_in_words(name: str) -> str:
    """Return a model's name for use in a sentence, where an unnamed one is "the model" or "the baseline"."""
    return {LONE_MODEL: "the model", BASELINE: "the baseline"}.get(name, name)


def sentence_case(model: str) -> str:
    """Return a model's name for the start of a sentence. A name that the user gave keeps its spelling."""
    return model_in_words(model).capitalize() if model in (LONE_MODEL, BASELINE) else model


def joined(names: Sequence[str], conjunction: str = "and", most: int = _MOST_NAMED) -> str:
    """Join names as "a, b and c", or as "a, b and 5 more" if there are more than `most`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def places_of(document: Document, metric: str) -> int:
    """Return a metric's decimal places: the main metric's, so that a column lines up, unless the scales differ."""

    def estimates(name: str) -> list[MetricRecord]:
        return list(filter(None, (document.estimate(model, name) for model in document.model_names)))

    usual = say.decimals(*estimates(document.main_metric))
    suited = say.decimals(*estimates(metric))
    sizes = [abs(record.value) for record in estimates(metric) if record.value and isfinite(record.value)]
    keeps_two_figures = max(sizes, default=1) >= 10.0 ** (1 - usual)
    return usual if abs(usual - suited) <= 1 and keeps_two_figures else suited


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


def bare_rule(rule: RuleResult) -> str:
    """Return a rule as it was written, without the name of its model, for a sentence that names that model."""
    if rule.metric == WEAK_SPOTS and not rule.rule[-1].isdigit():
        # "The model fails no weak spots" would say the opposite.
        return f"{WEAK_SPOTS}==0"
    subject, colon, condition = rule.rule.partition(":")
    return condition.strip() if colon and subject.strip() == rule.model else rule.rule


def rule_sentence(rule: RuleResult) -> str:
    """Say in a sentence whether a requirement holds for a model, with the figures that decide it."""
    result = "is not shown to hold" if rule.result == NOT_SHOWN else rule.result
    figures = _spot_count(rule) if rule.metric == WEAK_SPOTS else _rule_figures(rule)
    grounds = "; ".join(filter(None, [figures, rule.reason]))
    return f"{bare_rule(rule)} {result} for {model_in_words(rule.model)}: {grounds}."


def _spot_count(rule: RuleResult) -> str:
    """Say how many spots count against a rule on weak spots, or return "" if the model was not searched."""
    if isnan(rule.value):
        return ""
    noun = "wrong or regressed spot"
    return f"the search found {plural(int(rule.value), noun) if rule.value else f'no {noun}'}"


def _rule_figures(rule: RuleResult) -> str:
    """Write the metric, or the difference in it, that decides a rule."""
    measure = f"{rule.metric} is"
    sign = ""
    if rule.against is not None:
        measure = f"{rule.metric} differs from that of {model_in_words(rule.against)} by"
        sign = "+"
    # There is one more digit than usual, since a bound may be close to the bar.
    return f"{measure} {say.with_span(rule, say.decimals(rule) + 1, sign)}"


def all_notes(document: Document) -> list[str]:
    """Return the notes under the headline: how the rows were read and split, and how to read the numbers."""
    study = document.cross_validation
    checks = _checks_note(study.checks_passed) if study else []
    notes = [*threshold_notes(document), *document.notes, *checks, *_training_note(document)]
    return [study.description, *notes] if study else notes


def shows_first_runs(document: Document) -> bool:
    """Say whether the task's own tables and charts show only each recipe's first run. Rows' scores are averaged."""
    return bool(document.recipes) and document.task not in ("items", "retrieval")


def _training_note(document: Document) -> list[str]:
    """Return a note on which figures are of one training run alone, or no note if that needs none."""
    if shows_first_runs(document):
        return [f"Curves, counts and lists of {document.row_names[1]} show each recipe's first run."]
    subject = "verdict is about these two" if len(document.models) == 2 else "verdicts are about these"
    note = f"The {subject} fitted models, not about retraining them with other seeds."
    return [note] if document.compares_single_fits else []


def threshold_notes(document: Document) -> list[str]:
    """Return a note if a chosen threshold is not certified or its figures are optimistic, or else no note."""
    threshold = document.threshold
    if threshold and threshold.value is None:
        return [
            f"The figures are for threshold {threshold.printed}, which does best on these rows but is not certified."
        ]
    if threshold and not threshold.certified and threshold.share is None:
        return [
            "The score to expect was measured on rows that had no say in the threshold. "
            "The other figures come from the rows that chose it, so they are optimistic."
        ]
    return []


def _checks_note(passed: Sequence[str] | None) -> list[str]:
    """Return a note on which leak checks passed, or no note if `passed` is None."""
    if passed is None:
        return []
    if not passed:
        return ["No leak check passed. The checks need a frame or a dense array with at least two feature columns."]
    names = [_CHECKS.get(code, code) for code in passed]
    return [f"Checks of the table found no {joined(names, 'or', len(_CHECKS))}."]


def search_sentences(document: Document, search: SearchRecord) -> list[str]:
    """Return sentences on a search's expected score, its tuning score and its number of fits."""
    expected = "Expected"
    if document.gate and document.gate.is_leaking:
        expected = "If the leaky columns were known when predicting, expected"
    tuning_score = say.number(search.tuning_score, say.decimals(search.expected))
    return [
        f"{expected} on new data: {say.with_span(search.expected)}, by {search.expected.method}.",
        f"Tuning score: {tuning_score}. It is optimistic, because the winner was picked for having the best one.",
        f"Fits: {search.fits.run:,} run, {search.fits.reused:,} reused from the cache.",
    ]
