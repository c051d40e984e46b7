"""The words that several sections of the page share."""

from math import isfinite

from truescore.analysis.judging import FAILS
from truescore.analysis.requirements import RuleResult
from truescore.analysis.rules import WEAK_SPOTS
from truescore.data.output import BASELINE, LONE_MODEL
from truescore.document.records import BY_NESTING, Document, GlossaryEntry
from truescore.document.sections import Reference
from truescore.inference.estimate import INCONCLUSIVE
from truescore.report.tables import has_telling_baseline, strictness_notes

LEAKING = "These scores include the leak, so they overstate what new data will give."


def so_many(part: int, whole: int) -> str:
    """Write a part of two or more things for a plural noun to follow: "both", "all 5" or "2 of the 5"."""
    if part == whole > 1:
        return "both" if whole == 2 else f"all {whole:,}"
    return f"{f'{part:,}' if part else 'none'} of the {whole:,}"


def direction(entry: GlossaryEntry) -> str:
    """Say which values of a metric are better, as in "higher is better"."""
    if entry.best == "neither":
        return "no value is best"
    return f"nearer {entry.target} is better" if entry.best == "target" else f"{entry.best} is better"


def verdict_word(verdict: str) -> str:
    """Return a verdict as the page words it."""
    return "unclear" if verdict == INCONCLUSIVE else verdict


def interval_key(document: Document) -> str:
    """Explain the dots and bars of a track."""
    if not document.intervals:
        return "Each dot is a measured value."
    bar = f"The bar is its {document.level} interval, where the true value very likely lies."
    return " ".join(["The dot is the measured value.", bar, *strictness_notes(document)])


def widened_key(document: Document) -> str:
    """Explain why the intervals of differences are wider than their level alone would make them."""
    return (
        "Intervals of differences are widened because several models are compared at once, "
        f"so that all of them hold together with {document.level} confidence."
    )


def mark_of(document: Document, metric: str) -> Reference | None:
    """Return what a metric's values are read against: its target, or else any telling baseline's value."""
    target = document.glossary[metric].target
    if target is not None:
        return Reference("Target", target)
    value = document.value(BASELINE, metric)
    return Reference("Baseline", value) if has_telling_baseline(document, metric) and isfinite(value) else None


def baseline_key(document: Document) -> str:
    """Explain what the baseline is."""
    if document.baseline:
        name = document.baseline_model or document.baseline_name or "the prediction that was given to compare with"
        return f"The baseline is {name}."
    return "The baseline is the best score possible by predicting the same for every row."


def has_fold_means(document: Document) -> bool:
    """Say whether the result's metrics are means over several folds, except where they are marked as pooled."""
    if document.search and document.search.expected.method != BY_NESTING:
        return False
    if document.final_model and document.final_model.model:
        return (document.folds or 0) > 1
    if document.baseline_name:
        # A back-test pools its windows.
        return False
    # Results that older releases saved have no count of their folds.
    study = document.cross_validation
    return (document.folds or (study.splits if study else 0)) > 1


def has_only_a_promise(document: Document) -> bool:
    """Say whether the result has a final model of which, as in release 0.2, it kept only the scores to expect."""
    final = document.final_model
    return bool(final and final.expected and final.model is None)


def rules_by_concern(document: Document) -> list[RuleResult]:
    """Return the rules' results with those that fail first, and those that hold last."""
    return sorted(document.requirements, key=lambda result: (result.result != FAILS, bool(result)))


def rule_on_another_metric(document: Document) -> RuleResult | None:
    """Return the result of the rule that the answer is about, or None if there is none or it is on the main metric.

    A rule on weak spots has no interval to chart, so it too gives None.
    """
    first = next(iter(rules_by_concern(document)), None)
    return (
        None
        if first is None or first.metric in (document.main_metric, WEAK_SPOTS) or not isfinite(first.value)
        else first
    )


def called(document: Document, model: str) -> str:
    """Return the name to put into words for a model. A result's only model is just "the model"."""
    return model if len(document.models) > 1 else LONE_MODEL
