"""A result as a JSON document: the one thing that text, charts and pages are drawn from. See docs/json.md."""

from collections.abc import Mapping
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import version
from math import isfinite
from platform import python_version
from typing import Any

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.analysis.mistakes import class_probabilities, confused_pairs, row_table, worst_rows
from truescore.analysis.slices import Slice
from truescore.data.arrays import Rows
from truescore.data.predictions import BASELINE
from truescore.engine.confusion import Confusion
from truescore.engine.scored import Scored, table_of
from truescore.metrics.label import RATES, accuracy
from truescore.metrics.ranking import grade
from truescore.metrics.registry import HIGHER, Metric
from truescore.metrics.tables import class_table
from truescore.report.wording import Document, headline
from truescore.version import VERSION

FORMAT = 1
MOST_CLASSES = 200
_LISTED = 10
_FUNCTIONS = {
    "evaluation": "evaluate",
    "threshold": "choose_threshold",
    "cross-validation": "cross_validate",
    "search": "search",
}


def strict(value: Any) -> Any:
    """Only JSON's own types, with null for an undefined or infinite number."""
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return value if value is None or isinstance(value, str | int) else " ".join(str(value).split())


def finished(document: Document) -> Document:
    plain: Document = strict(document)
    return plain | {"summary": headline(plain)}


def overview(assessment: Assessment) -> Document:
    data, settings = assessment.data, assessment.settings
    document: Document = {"format": FORMAT, "task": data.task, "rows": data.rows}
    if data.classes:
        document["classes"] = data.classes
    if data.positive is not None:
        document["positive"] = data.classes[data.positive]
    return document | {
        "confidence": settings.confidence,
        "intervals": settings.intervals,
        "units": {"kind": data.units.kind, "count": data.units.count},
        "weighted": data.has_importance,
        "main_metric": assessment.main.name,
        "models": [
            {"name": name, "score_type": output.score_type, "threshold": output.threshold}
            for name, output in data.models.items()
        ],
        "glossary": glossary(assessment.metrics),
    }


def glossary(metrics: list[Metric]) -> Document:
    return {
        m.name: {
            "title": m.title,
            "best": "higher" if m.best == HIGHER else "lower",
            "explanation": m.explanation,
            "gameable": m.gameable,
        }
        for m in metrics
    }


def metric_records(assessment: Assessment) -> list[Document]:
    records = []
    for model in [*assessment.models, BASELINE]:
        for metric in assessment.metrics:
            if assessment.applies(model, metric):
                found = assessment.estimate(model, metric)
                graded = metric.name.startswith("roc_auc") and model != BASELINE and isfinite(found.value)
                words = {"grade": grade(found.value)} if graded else {}
                records.append({"model": model, "metric": metric.name, **asdict(found), **words})
    return records


def comparison_records(assessment: Assessment) -> list[Document]:
    first, *others = assessment.models
    pairs = [(first, model) for model in others] + [(BASELINE, model) for model in assessment.models]
    return [
        {
            "reference": reference,
            "model": model,
            "metric": metric.name,
            **asdict(assessment.compare(reference, model, metric)),
        }
        for reference, model in (pairs if assessment.settings.intervals else [])
        for metric in assessment.metrics
        if assessment.applies(reference, metric) and assessment.applies(model, metric)
        if not (reference == BASELINE and metric.gameable)
    ]


def slice_records(slices: list[Slice], main: Metric) -> list[Document]:
    """The flag belongs to the main metric, which is the only one judged."""
    return [
        {"by": one.by, "slice": one.name, "rows": one.size, "model": one.model, "metric": metric.name, **asdict(found)}
        | {"flagged": one.flagged and metric is main, "judged": bool(one.drawn) and metric is main}
        for one in slices
        for metric, found in one.estimates.items()
    ]


def label_sections(assessment: Assessment) -> Document:
    """Confusion matrices, error types, the per-class table and the commonest confusions."""
    data = assessment.data
    labelled = {name: assessment.scored(name) for name, output in data.models.items() if output.has("labels")}
    if not labelled:
        return {}
    shown = np.arange(len(data.classes))
    if len(shown) > MOST_CLASSES:
        confusion = next(iter(labelled.values())).summary(Confusion)
        shown = np.sort(np.argsort(-(confusion.missed + confusion.mistaken)[:, 0], kind="stable")[:MOST_CLASSES])
    everyone = labelled | {BASELINE: assessment.baseline(accuracy)}
    sections: Document = {"confusion": [{"model": name, **_matrix(scored, shown)} for name, scored in everyone.items()]}
    if data.positive is not None:
        sections["errors"] = [{"model": name, **_error_types(scored)} for name, scored in labelled.items()]
    sections["per_class"] = [
        {"model": name, **record} for name, scored in labelled.items() for record in class_table(scored).to_dicts()
    ]
    if data.task == "multiclass":
        sections["confused_pairs"] = [
            {"model": name, **record}
            for name, s in labelled.items()
            for record in confused_pairs(s, _LISTED).to_dicts()
        ]
    return sections


def _matrix(scored: Scored, shown: Rows) -> Document:
    data = scored.data
    place = np.full(len(data.classes), len(shown), np.int32)
    place[shown] = np.arange(len(shown))
    size = len(shown) + 1
    counts = table_of(place[data.truth], place[scored.output.labels], data.weights, (size, size))[:-1, :-1]
    return {
        "classes": [data.classes[at] for at in shown],
        "counts": counts if data.has_importance else counts.round().astype(int),
    }


def _error_types(scored: Scored) -> Document:
    counts = scored.summary(Confusion).counts(scored.data.positive)
    as_count = float if scored.data.has_importance else round
    with np.errstate(invalid="ignore"):
        return {
            "type_1": {"count": as_count(counts.fp[0]), "rate": RATES["fpr"](counts)[0]},
            "type_2": {"count": as_count(counts.fn[0]), "rate": RATES["fnr"](counts)[0]},
        }


def row_records(scored: Scored, rows: Rows) -> list[Document]:
    """Rows with their five likeliest classes, and the true class even if it is not among them."""
    table, stated = row_table(scored, rows), class_probabilities(scored, rows)
    records = pl.DataFrame([column for column in table if not column.name.startswith("p_")]).to_dicts()
    for at, record in enumerate(records if stated is not None else []):
        assert stated is not None
        listed = dict.fromkeys([*np.argsort(-stated[at], kind="stable")[:5], scored.data.truth[rows[at]]])
        record["probabilities"] = [
            {"class": scored.data.classes[label], "value": stated[at, label]} for label in listed
        ]
    return records


def mistake_records(assessment: Assessment, count: int = _LISTED) -> list[Document]:
    able = [name for name, output in assessment.data.models.items() if output.has("labels") or output.has("values")]
    return [
        {"model": name, **record}
        for name in able
        for record in row_records(assessment.scored(name), worst_rows(assessment.scored(name), count))
    ]


def provenance(assessment: Assessment, kind: str) -> Document:
    data, settings, digest = assessment.data, assessment.settings, sha256()
    outputs = [array for output in data.models.values() for array in (output.labels, output.scores, output.values)]
    for array in (data.truth, data.weights, data.units.codes, *outputs):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    libraries = ["numpy", "scikit-learn"] if kind in ("cross-validation", "search") else ["numpy"]
    versions = {"truescore": VERSION, "python": python_version()} | {name: version(name) for name in libraries}
    # Arrays cannot be written into a call, so it shows only the settings.
    stated = {} if data.positive is None else {"pos_label": data.classes[data.positive]}
    stated |= {"confidence": settings.confidence, "random_state": settings.seed}
    call = f"truescore.{_FUNCTIONS[kind]}(..., {', '.join(f'{name}={value!r}' for name, value in stated.items())})"
    return {"versions": versions, "seed": settings.seed, "data_hash": digest.hexdigest()[:16], "call": call}
