"""The section on the metrics other than the main one."""

from math import isclose, isfinite

from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.contest import seem_to_break_a_tie
from truescore.document.records import Document, MetricRecord
from truescore.document.sections import Table
from truescore.document.sentences import joined, model_in_words, sentence_case
from truescore.errors import in_sentence
from truescore.inference.estimate import BETTER, INCONCLUSIVE, WORSE, Difference
from truescore.report import tables
from truescore.report.blocks import Block, Chapter, Fold, MetricLine, Metrics, Note
from truescore.report.chapters import phrases
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

_MOST_MODELS = 8
# Beyond this many metrics the rest are folded away, and sooner where each has a row for many models.
_MOST_OPEN = 5
_MOST_OPEN_FOR_MANY = 3


def metrics_chapter(document: Document) -> Chapter | None:
    """Return the section on the other metrics, or None if the main metric is the only one."""
    models = document.shown_models
    others = [metric for metric in document.glossary if metric != document.main_metric]
    # A threshold's first screen shows counts, so its main metric has not been drawn yet.
    is_main_drawn = not (document.threshold or document.final_model)
    listed = sorted(others if is_main_drawn else document.glossary, key=lambda name: document.glossary[name].is_minor)
    lines = [_line(document, metric) for metric in listed]
    if is_main_drawn and phrases.rule_on_another_metric(document) is not None:
        lines.insert(0, _line(document, document.main_metric))
    if not lines:
        return None
    most = _MOST_OPEN if len(models) < 3 else _MOST_OPEN_FOR_MANY
    if len(lines) == most + 1:
        most += 1
    blocks: list[Block] = [Metrics(lines[:most])]
    if rest := lines[most:]:
        blocks.append(Fold(f"More metrics: {joined([line.title for line in rest], most=_MOST_OPEN)}", [Metrics(rest)]))
    blocks += sheets_of([_table(document)], "All metrics as a table")
    if len(models) == 2:
        blocks += sheets_of([tables.comparison_table(document, every_metric=True)], "Differences and p-values")
    blocks += map(Note, tables.metric_notes(document, models))
    if is_main_drawn:
        return Chapter(
            "What do the other metrics say?",
            _conclusion(document, listed or [document.main_metric]),
            _note(document),
            blocks,
        )
    rates: list[str] = [metric for metric in ("precision", "recall", "specificity") if metric in listed]
    conclusion = _leaders_values(document, rates if rates and tables.threshold_heading(document) else listed)
    return Chapter("How does the model score on each metric?", conclusion, _note(document), blocks)


def _table(document: Document) -> Table:
    """Tabulate every metric of every model: side by side with intervals, or else with a row for each model."""
    if len(document.models) <= tables.MOST_SIDE_BY_SIDE:
        return tables.metric_table(document, document.shown_models)
    return tables.value_table(document, list(document.glossary))


def _note(document: Document) -> str:
    """Explain the section's marks, and how values under cross-validation are formed."""
    sentences = [phrases.LEAKING] if document.gate and document.gate.is_leaking else []
    sentences.append(phrases.interval_key(document))
    if document.has_baseline:
        sentences.append(phrases.baseline_key(document))
        if not document.baseline:
            sentences.append("Each metric gets the constant prediction that suits it best.")
    if phrases.has_fold_means(document):
        sentences.append("Each value is a mean over the cross-validation's folds.")
        if any(map(_is_pooled, document.metrics)):
            sentences.append("A value that is marked as pooled was instead computed once, on the rows of all folds.")
    if len(document.models) == 2 and document.intervals:
        sentences.append("Each metric is tested separately. With many metrics, one may differ just by chance.")
    if len(document.models) > _MOST_MODELS:
        sentences.append(f"The charts show the {_MOST_MODELS} leading models, and the table shows all.")
    return " ".join(sentences)


def _is_pooled(estimate: MetricRecord) -> bool:
    return (estimate.reason or "").startswith("pooled")


def _at_threshold(document: Document, metric: str) -> str:
    """Return words such as "at threshold 0.5" if the metric depends on a threshold that all models share, else ""."""
    return in_sentence(tables.threshold_heading(document)) if document.glossary[metric].reads == "labels" else ""


def _line(document: Document, metric: str) -> MetricLine:
    """Lay out one metric: the leading models' intervals and, for one or two models, the verdict."""
    entry = document.glossary[metric]
    models = document.shown_models
    rows = [
        TrackRow(
            say.printable(model, 40) if len(models) > 1 else "",
            estimate,
            "main" if model == document.leader else "plain",
            tag="pooled" if _is_pooled(estimate) else "",
        )
        for model in models[:_MOST_MODELS]
        if (estimate := document.estimate(model, metric))
    ]
    mark = phrases.mark_of(document, metric)
    limits = entry.limits or ()
    track = Track(rows, mark, also_covering=limits if len(rows) == 1 and not mark and limits == (0, 1) else ())
    qualifier = ", ".join(filter(None, [_at_threshold(document, metric), phrases.direction(entry)]))
    difference = _difference(document, metric)
    if difference is None:
        lone = document.estimate(document.leader, metric) if len(models) == 1 and entry.target is not None else None
        return MetricLine(
            entry.title, qualifier, entry.explanation, track, "", tables.standing_of(document, lone) if lone else ""
        )
    comparison = "against the baseline"
    if len(models) == 2:
        figures = say.signed_span(difference, track.places)
        comparison = f"{say.printable(models[0], 24)} minus {say.printable(models[1], 24)}: {figures}"
    verdict = phrases.verdict_word(difference.verdict)
    return MetricLine(entry.title, qualifier, entry.explanation, track, comparison, verdict)


def _reference(document: Document) -> str:
    """Return what the leader is judged against: the other of two models, or else the baseline."""
    return document.shown_models[1] if len(document.models) == 2 else BASELINE


def _difference(document: Document, metric: str) -> Difference | None:
    """Return the leader minus its reference on a metric, or None where that has no verdict to show."""
    is_idle = len(document.models) == 1 and not tables.has_telling_baseline(document, metric)
    if len(document.models) > 2 or is_idle:
        return None
    difference = document.difference(_reference(document), document.leader, metric)
    return difference if difference and isfinite(difference.value) and say.has_interval(difference) else None


def _conclusion(document: Document, metrics: list[str]) -> str:
    """Say on which of `metrics` the leader wins and loses or, without any comparison, what it scores."""
    if len(document.models) > 2:
        return _among_many(document, metrics)
    differences = {metric: _difference(document, metric) for metric in metrics}
    verdicts = {
        metric: difference.verdict
        for metric, difference in differences.items()
        if difference and difference.verdict in (BETTER, WORSE, INCONCLUSIVE)
    }
    if not verdicts:
        return _leaders_values(document, metrics)
    better, worse, unclear = (
        [metric for metric, verdict in verdicts.items() if verdict == wanted]
        for wanted in (BETTER, WORSE, INCONCLUSIVE)
    )
    leader = phrases.called(document, document.leader)
    subject = sentence_case(leader)
    reference = model_in_words(_reference(document))
    sentences = []
    if better:
        claim = _against(document, better[0])
        if len(better) > 1:
            claim = f"{phrases.so_many(len(better), len(verdicts))} other metrics compared, such as {claim}"
        sentences.append(f"{subject} is clearly better than {reference} on {claim}.")
    if worse:
        lost = joined([_against(document, metric) for metric in worse])
        sentences.append(f"{'But it' if better else subject} is clearly worse than {reference} on {lost}.")
    if unclear and sentences:
        titles = joined([in_sentence(document.glossary[metric].title) for metric in unclear])
        sentences.append(f"On {titles}, the difference could be chance.")
    elif unclear:
        sentences.append(
            f"No other metric clearly separates {model_in_words(leader)} from {reference}, "
            f"including {_against(document, unclear[0])}."
        )
    if seem_to_break_a_tie(document, [*better, *worse]):
        sentences.append("None of this is strong enough evidence to break the tie.")
    return " ".join(sentences)


def _against(document: Document, metric: str, model: str | None = None, reference: str | None = None) -> str:
    """Name a metric with two values, by default the leader's and its reference's: "F1 (0.61 against 0.52)"."""
    pair = model or document.leader, reference or _reference(document)
    places = say.decimals(*filter(None, (document.estimate(name, metric) for name in pair if name != BASELINE)))
    first, second = say.told_apart(document.value(pair[0], metric), document.value(pair[1], metric), places)
    return (
        f"{in_sentence(document.glossary[metric].title)} {_at_threshold(document, metric)}".strip()
        + f" ({first} against {second})"
    )


def _leaders_values(document: Document, metrics: list[str]) -> str:
    """State the leader's values on the first few of `metrics`."""
    estimates = [
        estimate
        for metric in metrics
        if (estimate := document.estimate(document.leader, metric)) and isfinite(estimate.value)
    ][:3]
    if not estimates:
        return "These metrics are undefined on these rows."
    # Rates in one sentence share their number of digits.
    rates = [estimate for estimate in estimates if document.glossary[estimate.metric].limits == (0, 1)]
    values = [
        f"{in_sentence(document.glossary[estimate.metric].title)} "
        + say.number(estimate.value, say.decimals(*rates) if estimate in rates else say.decimals(estimate))
        for estimate in estimates
    ]
    where = all(_at_threshold(document, metric) for metric in metrics) and _at_threshold(document, metrics[0])
    subject = sentence_case(phrases.called(document, document.leader))
    return f"{subject} has {joined(values)}{f' {where}' if where else ''}."


def _among_many(document: Document, metrics: list[str]) -> str:
    """Say on how many metrics the leader also scores best, and where another model clearly beats the leader."""
    leader = document.leader
    ahead: dict[str, str] = {}
    for metric in metrics:
        entry = document.glossary[metric]
        values = {model: document.value(model, metric) for model in document.shown_models}
        if entry.best != "neither" and isfinite(values[leader]):
            utilities = {model: entry.utility(value) for model, value in values.items() if isfinite(value)}
            best = max(utilities, key=utilities.__getitem__)
            ahead[metric] = leader if isclose(values[best], values[leader]) else best
    if not ahead:
        return _leaders_values(document, metrics)
    lost = [metric for metric, model in ahead.items() if model != leader]
    won = [opinion.metric for opinion in document.second_opinions or () if opinion.model == leader]
    favour = ""
    if won:
        titles = [in_sentence(document.glossary[metric].title) for metric in won]
        favour = f"{leader} is clearly better than its closest rivals on {joined(titles)}. "
    if not lost:
        return f"{favour}No model scores better than {leader} on any other metric. {_leaders_values(document, metrics)}"
    examples = [f"{ahead[metric]} on {_against(document, metric, ahead[metric], leader)}" for metric in lost[:2]]
    clear = [opinion.metric for opinion in document.second_opinions or () if opinion.model not in (BASELINE, leader)]
    titles = [in_sentence(document.glossary[metric].title) for metric in lost if metric in clear]
    certainty = f" The leader's loss is beyond chance on {joined(titles)}." if titles else ""
    count = f"{len(lost)} of the {len(ahead)} other metrics" if len(ahead) > 1 else "the other metric"
    listing = f"{', such as' if len(lost) > len(examples) else ':'} {' and '.join(examples)}"
    return f"{favour}Another model scores better than {leader} on {count}{listing}.{certainty}"
