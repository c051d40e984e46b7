"""Findings: things that could fool the reader of a result. Those here apply to every kind of task."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.slices import Slice, flagging_metric
from truescore.analysis.withholding import REASONS
from truescore.data.clusters import GROUPS, ROWS
from truescore.data.output import BASELINE
from truescore.errors import in_sentence, listing, ordinal, plural, quote, significant, titled_value
from truescore.formulas.choice import choose_metrics
from truescore.formulas.metric import Metric
from truescore.inference.estimate import BETTER, WORSE, Difference

_SLICES_NAMED = 4
# Of one check's findings, this many are given in full.
_FINDINGS_SPELLED_OUT = 5


class Finding(Struct, frozen=True, omit_defaults=True):
    """A warning about a result. `code` is stable, and the message says what was seen, why it matters and what to do."""

    code: str
    message: str
    # The end of the message, where that is a model's own error. It may quote feature values, so the page leaves it out.
    private: str = ""
    # The table's columns that leak.
    columns: tuple[str, ...] = ()
    # The models that it is about, where it is about some of several.
    models: tuple[str, ...] = ()


Check: TypeAlias = Callable[[Assessment, str], Iterable[Finding]]


def who(assessment: Assessment, model: str) -> str:
    """Return the subject of a message about a model: "The model" if it is alone, and else "Model" and its name."""
    return "The model" if len(assessment.models) == 1 else f"Model {quote(model)}"


def _naming_models(assessment: Assessment, finding: Finding, models: Sequence[str]) -> Finding:
    """Return the finding with the models that it is about recorded, unless there is only one model."""
    return with_fields(finding, models=tuple(models)) if len(assessment.models) > 1 else finding


def in_each_run(check: Check) -> Check:
    """Return the check as one that looks at each of a recipe's runs, since a mean can hide the fault of one run."""

    def check_runs(assessment: Assessment, model: str) -> Iterator[Finding]:
        data = assessment.data
        if not (runs := data.models[model].runs):
            yield from check(assessment, model)
            return
        by_code: dict[str, list[tuple[int, Finding]]] = {}
        for place, run in enumerate(runs, 1):
            for finding in check(replace(assessment, data=replace(data, models=data.models | {model: run})), model):
                by_code.setdefault(finding.code, []).append((place, finding))
        subject = who(assessment, model)
        for (place, finding), *others in by_code.values():
            fault = finding.message.removeprefix(subject)
            also = f" This was also found in {plural(len(others), 'other run')}." if others else ""
            message = f"{subject}, in the {ordinal(place)} of its {len(runs):,} runs,{fault}{also}"
            yield with_fields(finding, message=message)

    return check_runs


def once_for_all(assessment: Assessment, *checks: Check) -> Iterator[Finding]:
    """Run each check on each model. Models share a finding only if every word and figure of it is true of them all."""
    for check in checks:
        by_wording: dict[str, dict[str, Finding]] = {}
        for model in sorted(assessment.models):
            for finding in check(assessment, model):
                by_wording.setdefault(finding.message.removeprefix(who(assessment, model)), {})[model] = finding
        shared = [_merged_finding(assessment, by_model) for by_model in by_wording.values()]
        yield from shared[:_FINDINGS_SPELLED_OUT]
        if rest := shared[_FINDINGS_SPELLED_OUT:]:
            models = tuple(model for finding in rest for model in finding.models)
            message = f"This was also found for {listing(models)}, with other details. Evaluate one alone to see them."
            yield Finding(rest[0].code, message, models=models)


def _merged_finding(assessment: Assessment, by_model: Mapping[str, Finding]) -> Finding:
    """Merge several models' identical findings into the first one's, which then says that it holds for the others."""
    first, *others = by_model
    finding = by_model[first]
    if others:
        finding = with_fields(finding, message=f"{finding.message} The same holds for {listing(others)}.")
    return _naming_models(assessment, finding, list(by_model))


def no_better_than_baseline(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if the model was tested against the baseline on the main metric, and not shown to beat it."""
    main = assessment.main
    difference = assessment.compare(BASELINE, model, main)
    if difference.verdict == BETTER or np.isnan(difference.p_value) or model == assessment.data.baseline_model:
        return
    seen = "is worse than" if difference.verdict == WORSE else "is not shown to beat"
    rival = "the baseline" if assessment.is_given(main) else "a constant prediction"
    shortfall = f"{seen} {rival} on {in_sentence(main.title)}"
    subject = who(assessment, model)
    if ranking := _ranks_well(assessment, model, difference):
        value = significant(assessment.estimate(model, ranking).value, 3)
        message = (
            f"{subject} ranks better than chance ({in_sentence(ranking.title)} {value}), but with its present "
            f"labels it {shortfall}. Try other thresholds."
        )
    else:
        message = f"{subject} {shortfall}{_meaning_of_no_lead(assessment, model, difference)}"
    yield Finding("no-better-than-baseline", message)


def _other_metrics(assessment: Assessment) -> list[Metric]:
    """Return the other metrics, listed or usual for the task, without those that a few rows can decide."""
    metrics = dict.fromkeys([*assessment.metrics[1:], *choose_metrics(assessment.data)])
    return [metric for metric in metrics if not metric.is_fragile]


def _first_won(assessment: Assessment, model: str, metrics: Iterable[Metric]) -> Metric | None:
    """Return the first of these metrics on which the model beats the baseline, or None."""
    return next((metric for metric in metrics if assessment.compare(BASELINE, model, metric).verdict == BETTER), None)


def _ranks_well(assessment: Assessment, model: str, difference: Difference) -> Metric | None:
    """Return a metric of ranking on which a model that is judged by its labels beats a constant, or else None."""
    if assessment.main.reads != "labels" or difference.reason in REASONS or assessment.is_given(assessment.main):
        return None
    ranking = (metric for metric in _other_metrics(assessment) if metric.summary.is_ranking)
    # ROC AUC is the best known of them, and the one with a fixed chance level.
    return _first_won(assessment, model, sorted(ranking, key=lambda metric: not metric.name.startswith("roc_auc")))


def _meaning_of_no_lead(assessment: Assessment, model: str, difference: Difference) -> str:
    """Return the end of the message for a model that is not shown to beat the baseline: its meaning, and advice.

    A model that is ahead is never said to have learned nothing.
    """
    main = assessment.main
    if difference.reason in REASONS:
        return f": {difference.reason}. Check the features and the labels before relying on it."
    if assessment.is_ahead(model, main, difference.value):
        doubt = f": {difference.reason}" if difference.reason else ". Its lead could be chance"
        return f"{doubt}. Test it on more {more_evidence(assessment.data.clusters.kind)}."
    if assessment.is_given(main):
        return ", so there is no reason to prefer it yet."
    if won := _first_won(assessment, model, _other_metrics(assessment)):
        return f". It does beat a constant on {in_sentence(won.title)}. Decide which metric matters most."
    return ". It may have learned nothing of use. Check the features and the labels before relying on it."


def more_evidence(cluster_kind: str) -> str:
    """Name what a test needs more of. More rows of the same groups add little."""
    return GROUPS if cluster_kind == GROUPS else ROWS


def weak_slices(assessment: Assessment, slices: list[Slice]) -> Iterator[Finding]:
    """Yield a finding for each model that has flagged slices, which names the first few of them."""
    main = flagging_metric(assessment)
    title = in_sentence(main.title)
    for model in assessment.models:
        weak = [part for part in slices if part.flagged and part.model == model]
        if not weak:
            continue
        named = ", and where ".join(
            f"{part.by} is {quote(part.name)} ({titled_value(title, significant(part.estimate(main).value, 3))})"
            for part in weak[:_SLICES_NAMED]
        )
        if len(weak) > _SLICES_NAMED:
            named += f", and in {plural(len(weak) - _SLICES_NAMED, 'more slice')}"
        finding = Finding(
            "weak-slice",
            f"{who(assessment, model)} does clearly worse where {named}. The gap to the other "
            f"{assessment.data.task.row_names[1]} is beyond chance, even with this many slices tried. Look into it "
            "before you use the model there.",
        )
        yield _naming_models(assessment, finding, [model])
