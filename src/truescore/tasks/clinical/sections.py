"""The page's sections on calibration and on net benefit, and the table of the decision curve."""

from functools import partial

from truescore.document import wording as say
from truescore.document.details import one_figure
from truescore.document.records import Document
from truescore.document.sections import Figure, Panel, Section, Table
from truescore.inference.estimate import INCONCLUSIVE
from truescore.tasks.clinical import sentences as words
from truescore.tasks.clinical.charts import MOST_BANDS, calibration_plot, decision_plot, gap_plot
from truescore.tasks.clinical.records import ClinicalRecord, ModelRisks
from truescore.tasks.phrases import name_of, sentences

_CALIBRATION_EXPLAINED = (
    "A model is calibrated if 10% of those to whom it gives a risk of 10% have the event. Observed over expected "
    "is above 1 if the risks are too low on average. The calibration slope is below 1 if the risks are too extreme, "
    "which means too far apart, and above 1 if they are too modest."
)
_BENEFIT_EXPLAINED = (
    "A threshold is the risk from which you would treat. Choosing 10% says that one true positive is worth nine false "
    "positives. Net benefit is the share of true positives, less the share of false positives at that rate. Verdicts "
    "allow for the number of thresholds, so they are stricter than the intervals."
)
# Only so many models get a chart, a sentence and a table each.
_MOST_MODELS = 4


def clinical_sections(document: Document, record: ClinicalRecord, when: str = "") -> list[Section]:
    """Return the sections on calibration and on net benefit. `when` is a phrase such as "by day 365"."""
    return [calibration_section(document, record, when), decision_section(document, record, when)]


def _band_caption(document: Document, models: int) -> str:
    """Explain the bands of a chart of so many models, or return "" if it has none."""
    if not document.intervals or models > MOST_BANDS:
        return ""
    return f"Shading shows the {document.level} interval at each point."


def calibration_section(document: Document, record: ClinicalRecord, when: str = "") -> Section:
    """Build the section with a smooth calibration curve for each of the leading models."""
    models = words.ranked_models(document, record)[:_MOST_MODELS]
    caption = sentences(
        "A calibrated model lies on the diagonal, and risks are too low where the curve is above it.",
        _band_caption(document, 1),
        "The bars show how the stated risks are spread. The few most extreme risks may be left out.",
    )
    figures = [
        figure
        for model in models
        for figure in one_figure(
            document.titled(sentences("Calibration", when), say.printable(model, 60)),
            caption,
            partial(calibration_plot, document, record, model, when),
        )
    ]
    verdicts = (words.calibration_sentence(document, record, model, when) for model in models[:2])
    conclusion = sentences(*verdicts) or "Without intervals, a departure from the diagonal could be chance."
    question = sentences("Can the risks", when, "be taken at face value?")
    return Section(question, _CALIBRATION_EXPLAINED, figures, conclusion=conclusion)


def decision_section(document: Document, record: ClinicalRecord, when: str = "") -> Section:
    """Build the section with the decision curve, the leader's paired differences, and the figures as tables."""
    models = words.ranked_models(document, record)
    leader = models[0]
    style = document.model_names.index(leader)
    ranked = list(filter(None, map(record.of_model, models)))
    band = _band_caption(document, 1)
    caption = sentences("The highest line is the best policy at that threshold.", _band_caption(document, len(models)))
    figures = [Figure(sentences("Decision curve", when), caption, decision_plot(document, record, None, when))]
    gain = gap_plot(record, leader, style, ranked[0].gain)
    caption = f"Above zero, {name_of(document, leader)} beats both treating all and treating none."
    figures.append(Figure(sentences("Gain over the better default", when), sentences(caption, band), gain))
    if len(models) > 1 and (gaps := record.difference(models[1], leader)):
        caption = sentences(f"Above zero, {leader} has more net benefit than {models[1]}.", band)
        title = sentences(f"Gain over {say.printable(models[1], 60)}", when)
        figures.append(Figure(title, caption, gap_plot(record, leader, style, gaps)))
    panels = [Panel(risks.model, [_decision_table(document, record, risks, when)]) for risks in ranked[:_MOST_MODELS]]
    conclusion = words.decision_sentences(document, record, leader, when)
    conclusion = conclusion or "Without intervals, a gain in net benefit could be chance."
    question = sentences("At which thresholds are the risks", when, "worth using?")
    return Section(question, _BENEFIT_EXPLAINED, figures, panels=panels, conclusion=conclusion)


def clinical_tables(document: Document, record: ClinicalRecord, when: str = "") -> list[Table]:
    """Return the tables for the terminal's details, which hold the leading model's decision curve."""
    risks = record.of_model(words.ranked_models(document, record)[0])
    return [_decision_table(document, record, risks, when)] if risks else []


def _decision_table(document: Document, record: ClinicalRecord, risks: ModelRisks, when: str) -> Table:
    """Tabulate a model's net benefit at each threshold, and its gain over the better default."""
    places = say.decimals(*risks.net_benefit[:1])
    rows = [
        [
            words.percent(threshold),
            say.with_span(benefit, places),
            say.number(treat_all, places),
            say.signed_span(gain, places),
            gain.verdict.replace(INCONCLUSIVE, "unclear") if say.has_interval(gain) else "",
        ]
        for threshold, benefit, treat_all, gain in zip(
            record.thresholds, risks.net_benefit, record.treat_all, risks.gain, strict=True
        )
    ]
    title = document.titled(sentences("Net benefit", when, "at each threshold"), risks.model)
    header = ["Threshold", "Net benefit", "Treat all", "Gain", "Verdict"]
    notes = ["The gain is over the better of treating all and treating none. Verdicts allow for all thresholds."]
    narrow = Table(title, [header[0], *header[3:]], [[row[0], *row[3:]] for row in rows], notes=notes)
    return Table(title, header, rows, notes=notes, narrow=narrow, is_folded=True)
