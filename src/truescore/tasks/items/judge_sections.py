"""What the answer and the page say of a judge whose scores human labels correct."""

from collections.abc import Mapping, Sequence
from math import isfinite

from truescore.analysis.assessment import roughly
from truescore.data.clusters import GROUPS
from truescore.document import wording as say
from truescore.document.contest import contest_of
from truescore.document.records import Document
from truescore.document.sections import Figure, Panel, RankedValue, Ranking, Reference, Section, Table
from truescore.document.sentences import places_of
from truescore.errors import plural
from truescore.inference.estimate import Estimate
from truescore.tasks.items.agreement import MOST_COMPARED, Agreement, JudgeRecord
from truescore.tasks.phrases import MOST_RANKED, name_of, sentences, share

Agreements = Mapping[str, Agreement]


def label_count(agreements: Agreements) -> str:
    """Say how many human labels there are, as in "30 human labels of each model"."""
    counts = [record.labels for record in agreements.values()]
    labels = plural(max(counts), "human label")
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return f"{fewest}{labels}{' of each model' if len(counts) > 1 else ''}"


def judge_paragraph(document: Document, agreements: Agreements, judge: JudgeRecord | None) -> str:
    """Say whose scores the answer gives, how the judge errs, and what the judge alone would have concluded."""
    source = f"These figures correct the judge's scores with {label_count(agreements)}."
    if all(record.labels == document.rows for record in agreements.values()):
        source = "Every item has a human label, so these figures are the humans' alone."
    errors = sentences(_favourite_sentence(document, agreements, judge), _alone_sentence(document, agreements, judge))
    return sentences(source, errors or _bias_sentence(document, agreements[document.leader]))


def _bias(record: Agreement) -> Estimate:
    return Estimate(record.bias, record.bias_low, record.bias_high)


def _bias_sentence(document: Document, record: Agreement) -> str:
    """Give the judge's mean score of a model, and its bias where that has an interval."""
    places = places_of(document, document.main_metric)
    score = f"The judge alone gives {name_of(document, record.model)} {say.number(record.judge_mean, places)}"
    if not isfinite(record.bias_low):
        return f"{score}, and these labels are too few to measure its bias."
    bias = say.signed_span(_bias(record), places).replace("(", f"({document.level} interval ")
    return f"{score}, which is a bias of {bias}."


def _favourite_sentence(document: Document, agreements: Agreements, judge: JudgeRecord | None) -> str:
    """Name a model that the judge favours over another, by preference in a pair with the leader, or return ""."""
    if judge is None or not judge.favouritism:
        return ""
    pair = min(judge.favouritism, key=lambda pair: document.leader not in (pair.model, pair.over))
    places = places_of(document, document.main_metric)
    favoured, other = (say.number(agreements[model].bias, places, "+") for model in (pair.model, pair.over))
    more = len(judge.favouritism) - 1
    return (
        f"The judge favours {pair.model} over {pair.over} beyond chance: its bias is {favoured} for {pair.model} and "
        f"{other} for {pair.over}." + (f" It also takes sides in {plural(more, 'other pair')}." if more else "")
    )


def _alone_sentence(document: Document, agreements: Agreements, judge: JudgeRecord | None) -> str:
    """Say what the judge's uncorrected scores conclude, or return "" if the corrected scores conclude the same."""
    if judge is None:
        return ""
    is_clear = not contest_of(document).tied
    if (judge.leader, judge.is_clear) == (document.leader, is_clear):
        return ""
    rival = document.leader
    if rival == judge.leader:
        rivals = (model for model in agreements if model != judge.leader)
        rival = max(rivals, key=lambda model: document.main.utility(agreements[model].judge_mean))
    values = agreements[judge.leader].judge_mean, agreements[rival].judge_mean
    first, second = say.told_apart(*values, places_of(document, document.main_metric))
    figures = f"{judge.leader} scores {first} and {rival} {second}"
    if judge.is_clear:
        return f"The judge alone would have named {judge.leader} the winner: by its scores, {figures}."
    if judge.leader == document.leader or first == second:
        return f"The judge alone would have found no clear winner: by its scores, {figures}."
    return f"The judge alone would have put {judge.leader} first, though not clearly: by its scores, {figures}."


def labels_to_settle(document: Document, judge: JudgeRecord, growths: Mapping[str, float]) -> str:
    """Say how many human labels would settle the leader's gaps, whose variances must fall by these factors."""
    if not all(rival in judge.gap_variances and isfinite(growth) for rival, growth in growths.items()):
        return "Add human labels of more items to settle it."
    variances = [judge.gap_variances[rival] for rival in growths]
    needed = max(variance.labels_for(growth) for variance, growth in zip(variances, growths.values(), strict=True))
    labels = min(variance.labels for variance in variances)
    if needed <= document.rows:
        count = min(roughly(needed), document.rows)
        return f"About {count:,} human labels of each model would settle it, and this test has {labels:,}."
    where = f", from more {GROUPS}," if document.units.kind == GROUPS else ""
    return (
        f"About {roughly(needed):,} items with human labels{where} would settle it. This test "
        f"has {document.rows:,} items, of which {labels:,} are labelled."
    )


def agreement_table(document: Document, agreements: Agreements) -> Table:
    """Tabulate each model's labels, the judge's mean and bias, and how well the judge agrees with the humans."""
    records = [agreements[model] for model in document.shown_models]
    places = places_of(document, document.main_metric)
    columns = {
        "Model": [record.model for record in records],
        "Labels": [f"{record.labels:,}" for record in records],
        "Judge": [say.number(record.judge_mean, places) for record in records],
        "Humans": [say.number(record.human_mean, places) for record in records],
        f"Bias ({document.level} interval)": [say.signed_span(_bias(record), places) for record in records],
    }
    notes = ["The bias is the judge's mean score minus the estimated mean human score."]
    if any(isfinite(record.agreement) for record in records):
        columns["Agreement"] = [share(record.agreement) if isfinite(record.agreement) else "" for record in records]
        notes.append("Agreement is the share of labelled items on which the judge gives the human score.")
    if _have_two_levels(records):
        columns["Kappa"] = [say.number(record.kappa, 2) for record in records]
        notes.append("Cohen's kappa is 0 if they agree only by chance, and 1 if they always agree.")
    else:
        columns["Correlation"] = [say.number(record.correlation, 2) for record in records]
    reasons = dict.fromkeys(record.reason for record in records if record.reason and not isfinite(record.bias_low))
    notes += [f"Some biases have no interval: {reason}." for reason in reasons]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("The judge against the human labels", list(columns), rows, notes=[" ".join(notes)])


def _have_two_levels(records: Sequence[Agreement]) -> bool:
    """Say whether kappa describes the agreement, as it does for every model whose scores vary."""
    has_kappa = [isfinite(record.kappa) for record in records if isfinite(record.kappa) or isfinite(record.correlation)]
    return bool(has_kappa) and all(has_kappa)


def judge_section(document: Document, agreements: Agreements, judge: JudgeRecord | None) -> Section:
    """Build the page's section on the judge's bias and agreement."""
    models = document.shown_models[:MOST_RANKED]
    rows = [
        RankedValue(model, bias.value, bias.low, bias.high, is_marked=bias.low > 0 or bias.high < 0)
        for model, bias in ((model, _bias(agreements[model])) for model in models)
    ]
    caption = "Right of 0, the judge gives higher scores than the humans. A bar that misses 0 is a bias beyond chance."
    if len(models) < len(agreements):
        caption += f" Only the {len(models)} leading models are drawn."
    chart = Ranking("Judge's mean minus mean human score", rows, Reference("no bias", 0))
    note = "A bias that all models share leaves their order as it is. A bias that differs between models can change it."
    favourite = _favourite_sentence(document, agreements, judge)
    if judge and not favourite:
        among = f"of the {MOST_COMPARED} leading models" if len(agreements) > MOST_COMPARED else "model"
        favourite = f"These labels do not show that the judge favours any {among}."
    conclusion = sentences(
        _bias_sentence(document, agreements[document.leader]), favourite, _alone_sentence(document, agreements, judge)
    )
    return Section(
        "Does the judge agree with the humans?",
        note if judge else "",
        [Figure("The judge's bias", caption, chart)],
        panels=[Panel("", [agreement_table(document, agreements)])],
        conclusion=conclusion,
    )
