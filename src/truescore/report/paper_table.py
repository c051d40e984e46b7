"""The table for a paper: each model's values and intervals, the paired differences, and a footnote on the method."""

import re
from collections.abc import Iterator
from math import isfinite, isnan

import polars as pl

from truescore.data.output import BASELINE
from truescore.document import wording as say
from truescore.document.across import method_sentence, pooled_record
from truescore.document.caveats import caveats_of
from truescore.document.details import Report
from truescore.document.records import Document
from truescore.document.sections import Table
from truescore.document.sentences import adjusted, joined, places_of, threshold_notes
from truescore.document.shown import as_shown
from truescore.errors import InputError, in_sentence, plural
from truescore.inference.estimate import Difference
from truescore.report import tables
from truescore.report.across_tables import across_table

# The footnote lists the metrics of the commonest method only if they are no more than this.
_MOST_TITLES = 3


def paper_tables(report: Report) -> list[Table]:
    """Return the table of scores and, if sites were pooled, the table of those."""
    report = _with_scores(report)
    document = report.document
    header, rows = _long_layout(document) if len(document.models) > 2 else _wide_layout(document)
    title = f"Performance on {_sample(report)}"
    labels = 2 if len(document.models) > 2 else 1
    listed = [tables.without_empty_columns(Table(title, header, rows, labels, [" ".join(_footnote(report))]))]
    if pooled := across_table(document, document.model_names):
        notes = [" ".join([method_sentence(document), *pooled.notes])]
        listed.append(
            Table(f"Performance across {document.across[0].by}", pooled.header, pooled.rows, pooled.labels, notes)
        )
    return listed


def paper_frame(report: Report) -> pl.DataFrame:
    """Return the same figures unrounded, with a row for each metric and model. The footnote is in `method`."""
    report = _with_scores(report)
    document = report.document
    method = " ".join(" ".join(table.notes) for table in paper_tables(report))
    sample = {"rows": document.rows, "events": report.details.event_count(document)}
    rows = []
    for metric in document.glossary:
        for model in document.model_names:
            if (estimate := document.estimate(model, metric)) is None:
                continue
            row: dict[str, object] = {"metric": metric, "model": model, **sample}
            row |= {"value": estimate.value, "low": estimate.low, "high": estimate.high}
            if gap := _difference(document, model, metric):
                bounds = adjusted(gap)
                row |= {"reference": document.model_names[0], "difference": gap.value}
                row |= {"difference_low": bounds.low, "difference_high": bounds.high, "p_value": _p_value(gap)}
            if record := pooled_record(document, model, metric):
                row |= {"sites": record.sites, "pooled": record.value}
                row |= {"pooled_low": record.low, "pooled_high": record.high}
                row |= {"new_low": record.new_low, "new_high": record.new_high}
            rows.append(row | {"confidence": document.confidence, "method": method})
    names = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    return pl.DataFrame(rows, infer_schema_length=None).select(names).fill_nan(None)


def _with_scores(report: Report) -> Report:
    """Return the report with the figures that every output shows, or refuse a report that has none."""
    if not report.document.rows:
        raise InputError("A table needs scores, and this result has no labelled rows. Try again once labels arrive.")
    return as_shown(report)


def _sample(report: Report) -> str:
    """Describe the rows, as in "1,000 rows in 250 groups, with 362 events"."""
    document = report.document
    sample = plural(document.rows, *(f"weighted {name}" if document.weighted else name for name in document.row_names))
    if document.units.kind != "rows":
        sample += (
            f" in {joined([f'{units.count:,} {units.kind}' for units in (document.units, *document.other_units)])}"
        )
    if (events := report.details.event_count(document)) is not None:
        return f"{sample}, with {plural(events, 'event')}"
    share = report.details.event_share()
    return sample if share is None else f"{sample}, with an event rate of {say.percent(share)}"


def _difference(document: Document, model: str, metric: str) -> Difference | None:
    """Return a model's difference from the first model, or None if there is no such number."""
    difference = document.difference(document.model_names[0], model, metric)
    return difference if difference and isfinite(difference.value) else None


def _p_value(difference: Difference) -> float:
    """Return the p-value that agrees with the adjusted interval."""
    return difference.p_value if isnan(difference.p_adjusted) else difference.p_adjusted


def _places(document: Document, metric: str) -> int:
    """Return a metric's decimal places, which for values below 10 are at least the three that journals expect."""
    is_small = not any(abs(document.value(model, metric)) >= 10 for model in document.model_names)
    return max(places_of(document, metric), 3 if is_small else 0)


def _value_cell(document: Document, model: str, metric: str) -> str:
    estimate = document.estimate(model, metric)
    return say.with_span(estimate, _places(document, metric)) if estimate else ""


def _difference_cells(document: Document, model: str, metric: str) -> list[str]:
    """Write a model's difference from the first model and its p-value, or two empty cells."""
    if (difference := _difference(document, model, metric)) is None:
        return ["", ""]
    return [say.signed_span(adjusted(difference), _places(document, metric)), say.p_value(_p_value(difference))]


def _level(document: Document) -> str:
    return f" ({document.level} CI)" if document.intervals else ""


def _wide_layout(document: Document) -> tuple[list[str], list[list[str]]]:
    """Return the headings and rows for one or two models, which have a column each."""
    models = document.model_names
    names = [*models, "Difference"] if len(models) > 1 else ["Value", "Difference"]
    rows = [
        [
            entry.title,
            *(_value_cell(document, model, metric) for model in models),
            *_difference_cells(document, models[-1], metric),
        ]
        for metric, entry in document.glossary.items()
    ]
    return ["Metric", *(name + _level(document) for name in names), "p"], rows


def _long_layout(document: Document) -> tuple[list[str], list[list[str]]]:
    """Return the headings and rows for more models than fit side by side, which have a row for each metric."""
    rows = []
    for metric, entry in document.glossary.items():
        scored = (model for model in document.model_names if document.estimate(model, metric))
        for position, model in enumerate(scored):
            figures = [_value_cell(document, model, metric), *_difference_cells(document, model, metric)]
            rows.append(["" if position else entry.title, model, *figures])
    return ["Metric", "Model", f"Value{_level(document)}", f"Difference{_level(document)}", "p"], rows


def _footnote(report: Report) -> Iterator[str]:
    """Yield the sentences that say what the figures are, how they were computed, and what invalidates them."""
    document = report.document
    yield from (f"Warning: {caveat.lead}" for caveat in caveats_of(document) if caveat.is_severe)
    if report.details.positive is not None:
        yield f'The event is the class "{report.details.positive}".'
    elif facts := report.details.facts(document):
        yield f"{report.details.title(document)}: {', '.join(facts)}."
    if document.monitoring:
        yield "The figures describe all labelled rows together."
    yield from _fitting_sentences(document)
    yield from _threshold_sentences(document)
    estimates = [record for record in document.metrics if record.model != BASELINE and say.has_interval(record)]
    if methods := _methods(document, [(record.method, record.metric) for record in estimates]):
        yield f"CI: confidence interval. Method of the intervals: {methods}."
    yield from _difference_sentences(document)
    yield from tables.strictness_notes(document)
    yield from tables.metric_notes(document, document.model_names)


def _fitting_sentences(document: Document) -> Iterator[str]:
    """Yield sentences on how the scored rows were kept apart from the training rows."""
    if document.final_model and document.final_model.expected and document.final_model.method:
        yield re.sub("^It ", "The final model ", document.final_model.method)
        return
    if document.cross_validation:
        yield document.cross_validation.description
    if document.search:
        candidates = plural(len(document.search.candidates), "candidate")
        yield f"The search over {candidates} was assessed by {document.search.expected.method}."
    if document.folds:
        yield "Values are means over the folds, unless stated otherwise."


def _threshold_sentences(document: Document) -> Iterator[str]:
    """Yield sentences on the threshold at which the metrics of labels were computed."""
    titles = [in_sentence(entry.title) for entry in document.glossary.values() if entry.reads == "labels"]
    heading = tables.threshold_heading(document)
    cuts = [f"{model.threshold!r} for {model.name}" for model in document.models if model.threshold is not None]
    if titles and (heading or cuts):
        yield f"{heading or f'At threshold {joined(cuts, most=len(cuts))}'}: {joined(titles, most=len(titles))}."
    yield from threshold_notes(document)


def _difference_sentences(document: Document) -> Iterator[str]:
    """Yield sentences on what the differences are, and how they were tested."""
    first, *others = document.model_names
    tested = [
        (difference.method, metric)
        for model in others
        for metric in document.glossary
        if (difference := _difference(document, model, metric)) and say.has_interval(difference)
    ]
    if not tested:
        return
    compared = others[0] if len(others) == 1 else "each model"
    yield f"Differences are {compared} minus {first}, on the same {document.row_names[1]}."
    yield f"Method of the differences: {_methods(document, tested)}."
    if aimed := dict.fromkeys(metric for _, metric in tested if document.glossary[metric].target is not None):
        titles = joined([in_sentence(document.glossary[metric].title) for metric in aimed], most=len(aimed))
        yield f"For {titles}, the p-value tests whether either model lies nearer the ideal value."
    if len(others) > 1:
        yield "The differences' intervals and p-values are adjusted for all pairs of models."
    if len(document.glossary) > 1:
        yield "The p-values are not adjusted for the number of metrics."


def _methods(document: Document, used: list[tuple[str, str]]) -> str:
    """List the methods among these pairs of a method and a metric, each with its metrics if there are several."""
    titles: dict[str, dict[str, None]] = {}
    for method, metric in used:
        titles.setdefault(method, {})[in_sentence(document.glossary[metric].title)] = None
    if len(titles) == 1:
        return next(iter(titles))
    scopes = {method: joined(list(names), most=len(names)) for method, names in titles.items()}
    usual = max(titles, key=lambda method: len(titles[method]), default="")
    if len(titles.get(usual, ())) > _MOST_TITLES:
        del scopes[usual]
        scopes[usual] = "the rest"
    return "; ".join(f"{method} for {scope}" for method, scope in scopes.items())
