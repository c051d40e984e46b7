"""The sentences that the terminal, Markdown and the page share."""

from math import isfinite, isnan

from truescore.analysis.requirements import RuleResult
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document import wording as say
from truescore.document.records import ComparisonRecord, Document, SearchRecord, ThresholdRecord
from truescore.inference.estimate import BETTER, INCONCLUSIVE, Difference


def _subject(name: str) -> str:
    return {LONE_MODEL: "The model", BASELINE: "The baseline"}.get(name, name)


def comparison_sentence(reference: str, model: str, title: str, found: Difference | ComparisonRecord) -> str:
    reference = "the baseline" if reference == BASELINE else reference
    figures = f"{title} {say.with_span(found, sign='+')}"
    if found.verdict != INCONCLUSIVE:
        return f"{_subject(model)} is {found.verdict} than {reference}: {figures}."
    sentence = f"{_subject(model)} cannot be told apart from {reference}: {figures}"
    if found.reason:
        return f"{sentence}; {found.reason}."
    if found.rows_needed:
        return f"{sentence}. About {found.rows_needed:,} rows would settle a difference this size."
    return f"{sentence}."


def rule_sentence(rule: RuleResult) -> str:
    measure, sign = rule.metric, ""
    if rule.against is not None:
        measure, sign = f"{rule.metric} minus that of {rule.against}", "+"
    why = f"; {rule.reason}" if rule.reason else ""
    # One more digit than usual, since a bound may be close to the bar.
    figures = say.with_span(rule, say.decimals(rule) + 1, sign)
    return f"{rule.rule} {rule.result} for {rule.model}: {measure} is {figures}{why}."


def headline(document: Document) -> str:
    """The result in a sentence."""
    main, first = document.main, document.models[0].name
    if document.threshold:
        return _threshold_headline(document.threshold, document.level)
    if search := document.search:
        expected = say.with_span(search.expected)
        return f"Expect {main.title} {expected} on new data, with {say.settings_text(search.best_params)}."
    rivals = [one for one in document.comparisons if (one.reference, one.metric) == (first, document.main_metric)]
    if rivals := [one for one in rivals if isfinite(one.value)]:
        level = document.value(first)
        leader = max(rivals, key=lambda one: (one.verdict == BETTER, main.merit(level + one.value)))
        return comparison_sentence(first, leader.model, main.title, leader)
    return _against_the_baseline(document)


def _against_the_baseline(document: Document) -> str:
    title, own = document.main.title, next(filter(None, map(document.estimate, document.model_names)))
    if isnan(own.value):
        return f"{title} is undefined: {own.reason}."
    figures, found = f"{title} {say.with_span(own)}", document.comparison(BASELINE, own.model, own.metric)
    if found is None:
        return f"{_subject(own.model)} has {figures}."
    claim = "is not shown to beat" if found.verdict == INCONCLUSIVE else f"is {found.verdict} than"
    baseline = say.number(document.value(BASELINE), say.decimals(own))
    return f"{_subject(own.model)} {claim} the baseline: {figures} against {baseline}."


def _threshold_headline(cut: ThresholdRecord, level: str) -> str:
    # repr is the shortest text that reads back as the very same number.
    if cut.value is None:
        return f"No threshold can be certified for {cut.goal}: {cut.reason}."
    if cut.expected is None:
        return f"Threshold {cut.value!r} meets {cut.goal} on new data, with {level} confidence."
    return f"Threshold {cut.value!r} gives {cut.goal}: expect {say.with_span(cut.expected)} on new data."


def all_notes(document: Document) -> list[str]:
    """How the rows were read and split, and how to read the numbers."""
    notes, cut = [], document.threshold
    if document.cross_validation:
        notes.append(document.cross_validation.description)
    if cut and cut.value is None:
        notes.append(
            f"The figures below are at {cut.uncertified!r}, the best threshold on these rows. It is not certified."
        )
    elif cut and not cut.certified:
        notes.append(
            "The expected score is cross-fitted. "
            "The figures below are on the rows that chose the threshold, so they are optimistic."
        )
    return [*notes, *document.notes]


def search_sentences(search: SearchRecord) -> list[str]:
    tuning_score = say.number(search.tuning_score, say.decimals(search.expected))
    return [
        f"Expected on new data: {say.with_span(search.expected)}, by {search.expected.method}.",
        f"Tuning score: {tuning_score}, which is optimistic: it is the score that made the choice.",
        f"Fits: {search.fits.run:,} run, {search.fits.reused:,} reused from the cache.",
    ]
