"""The advice of a threshold, a search and a final model."""

from dataclasses import replace

from truescore.document import wording as say
from truescore.document.advice import Advice, baseline_in_words, baseline_sentence, score_sentence
from truescore.document.baseline_advice import baseline_doubt, baseline_losses, won_ranking_metric
from truescore.document.details import Report
from truescore.document.records import MEAN_WIDTH, Document, FinalModelRecord, SearchRecord, ThresholdRecord
from truescore.document.sentences import joined
from truescore.errors import in_sentence, plural, quote, significant, titled_value

# A flagged share that is off by more than this part of the one asked for is pointed out.
_NEAR_A_SHARE = 0.05
# Each certificate has a promise, a metric whose shortfall from 1 is its cost, and words for that cost.
_FALSE_ALARMS = "specificity", "false alarms on {} of the negative rows"
_MISSES = "recall", "missing {} of the positive rows"
_PROMISES = {
    "recall": ("finds at least {} of the positive rows", *_FALSE_ALARMS),
    "specificity": ("leaves at least {} of the negative rows alone", *_MISSES),
    "precision": ("is right about at least {} of the rows that it flags", *_MISSES),
}


def threshold_advice(document: Document, threshold: ThresholdRecord) -> Advice:
    """Say which threshold to use and what it achieves, or why none could be certified."""
    if threshold.value is None:
        reason = threshold.reason or ""
        sentence = f"{reason[:1].upper()}{reason[1:]}."
        return Advice("", f"No threshold can be certified for {threshold.goal}.", [sentence])
    action = f"Use threshold {threshold.printed}{f' to predict {document.target}' if document.target else ''}."
    model = document.leader
    if threshold.share is not None:
        return Advice(action, *_flagging(document, threshold.share), [model])
    if threshold.expected is not None:
        title = in_sentence(document.main.title)
        expected = f"On new data, expect {title} {with_interval(document, threshold.expected)}."
        return Advice(action, f"It gives {threshold.goal}.", [expected], [model])
    if threshold.bar is None:
        # Release 0.1 recorded a rule only in words.
        return Advice(action, f"It meets {threshold.goal} on new data, with {document.level} confidence.", [], [model])
    promise, kept, cost = _PROMISES[document.main_metric]
    promised = promise.format(f"{100 * threshold.bar:.10g}%")
    support = [
        f"That meets {threshold.goal}, with {document.level} confidence.",
        f"The cost is {cost.format(say.percent(1 - document.value(model, kept)))}.",
    ]
    return Advice(action, f"On new data, the model then {promised}.", support, [model])


def with_interval(document: Document, estimate: say.HasBounds) -> str:
    """Write an estimate with its interval named, as in "0.81 (95% interval 0.78 to 0.84)"."""
    return say.with_span(estimate).replace("(", f"({document.level} interval ")


def _flagging(document: Document, share: float) -> tuple[str, list[str]]:
    """Return the claim and the figures for a threshold that was chosen to flag `share` of the rows."""
    model = document.leader
    flagged, recall = (document.value(model, name) for name in ("selection_rate", "recall"))
    subject = "By weight, it" if document.weighted else "It"
    claim = (
        f"{subject} flags {say.percent(flagged)} of the rows, and they hold {say.percent(recall)} of the positive rows."
    )
    support = [
        f"That is {recall / flagged:.1f} times as many as a random choice would find.",
        f"The precision is {with_interval(document, document.standings[0])}.",
    ]
    if abs(flagged - share) > max(_NEAR_A_SHARE * share, 1 / document.rows):
        support.append(f"Tied scores allow no share nearer to {100 * share:.10g}%.")
    return claim, support


def search_advice(report: Report, search: SearchRecord) -> Advice:
    """Say what the tuned model will score on new data, and which settings won."""
    document = report.document
    standing = document.standings[0]
    name = search.model or search.best_params.get("model")
    tuned = f"tuned {name} model" if name else "tuned model"
    params = {key: value for key, value in search.best_params.items() if (key, value) != ("model", name)}
    settings = say.settings_text(say.without_steps(params))
    winner = f"The search tried {plural(len(search.candidates), 'candidate')}, and chose {settings}."
    if doubt := baseline_doubt(report, standing, f"The {tuned}"):
        return replace(doubt, support=[*doubt.support, winner])
    places = say.decimals(standing)
    figure = titled_value(in_sentence(document.main.title), say.number(standing.value, places), " of")
    claim = f"Expect {figure} on new data from the {tuned}."
    if document.gate and (document.gate.is_leaking or document.gate.failed):
        claim = f"The {tuned} scores {figure}."
    interval = f"The {document.level} interval is {say.span(standing, places)}." if say.has_interval(standing) else ""
    losses = baseline_losses(document, standing.model)
    return Advice("", claim, [interval, baseline_sentence(document, places), *losses, winner])


def _preferred_to(document: Document, final: FinalModelRecord) -> str:
    """Return a clause that names the other models of a search that the final model won, or "" if there were none."""
    search = document.search
    if search is None or not final.is_winner or search.best_params.get("model") != search.model:
        return ""
    names = dict.fromkeys(str(candidate.params.get("model")) for candidate in search.candidates)
    others = [name for name in names if name != search.model]
    return f", which the search preferred to {joined(others)}" if others and search.model else ""


def interval_sentences(final: FinalModelRecord) -> list[str]:
    """Say what the final model's prediction intervals are, or return no sentence if the model gives none."""
    if final.interval is None:
        return []
    width = next(expectation.value for expectation in final.expected if expectation.metric == MEAN_WIDTH)
    level = say.level(final.interval)
    return [
        f"The model gives each new row a prediction interval: a range that should hold the true value {level} "
        f"of the time. The mean width of these intervals is {significant(width, 3)}."
    ]


def final_model_advice(report: Report, final: FinalModelRecord) -> Advice:
    """Say what the final model does at its own threshold, or else what it will score. `report` is as shown."""
    document = report.document
    standing = document.standings[0]
    figures = [score_sentence(document, standing), baseline_sentence(document, say.decimals(standing))]
    identity = [f"The final model is {final.model}{_preferred_to(document, final)}.", final.method]
    identity += interval_sentences(final)
    if doubt := baseline_doubt(report, standing, "The final model"):
        # A threshold that serves another goal can spoil a metric of labels, however well the model ranks.
        if not (final.goal and document.main.reads == "labels" and won_ranking_metric(document, standing.model)):
            return replace(doubt, support=[*doubt.support, *identity])
        title = in_sentence(document.main.title)
        figures.insert(0, f"At that threshold it is not shown to beat {baseline_in_words(document)} on {title}.")
    if final.goal is None or final.threshold is None:
        value = say.number(standing.value, say.decimals(standing))
        figure = titled_value(in_sentence(document.main.title), value, " of")
        claim = f"Expect {figure} on new data from the final model."
        interval = f"The {document.level} interval is {say.span(standing, say.decimals(standing))}."
        return Advice("", claim, [interval if say.has_interval(standing) else "", figures[1], *identity])
    flagged, recall, precision = (
        say.percent(document.value(standing.model, metric)) for metric in ("selection_rate", "recall", "precision")
    )
    rows = "the rows' weight" if document.weighted else "the rows"
    # A class that is a number or a truth value would read as a count, as in "of all 1 rows".
    label = report.details.positive
    positive = quote(label) if isinstance(label, str) else "positive"
    claim = f"The final model flags {flagged} of {rows}, and finds {recall} of all {positive} rows."
    threshold = f"Of the flagged rows, {precision} are {positive}. The threshold is {final.threshold!r}, {final.goal}."
    return Advice("", claim, [threshold, *figures, *identity])
