"""The report: one offline page, and its short form for notebooks."""

from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from truescore.data.predictions import BASELINE
from truescore.errors import FIRST_ERROR
from truescore.report import tables
from truescore.report import wording as say
from truescore.report.matrices import most_confused
from truescore.report.wording import Document, record, records

_KINDS = {
    "evaluation": "Evaluation",
    "threshold": "Threshold",
    "cross-validation": "Cross-validation",
    "search": "Search",
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("truescore.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else say.printable(value),
    )
    environment.globals.update(say=say, tables=tables, record=record, records=records)
    return environment


def page(document: Document) -> str:
    from truescore.report.figures import Figures

    return (
        _environment()
        .get_template("page.html")
        .render(
            doc=document,
            kind=_KINDS[document["kind"]],
            models=say.model_names(document),
            figures=Figures(document),
            tracks=_tracks(document),
            matrices=_matrices(document),
            slider=_slider(document),
            slice_tracks=_slice_tracks(document),
            findings=[f | {"message": f["message"].partition(FIRST_ERROR)[0]} for f in document["findings"]],
            methods=_methods(document),
        )
    )


def notebook_view(document: Document) -> str:
    return _environment().get_template("notebook.html").render(doc=document, models=say.model_names(document))


def _on_one_scale(
    estimates: list[Document], reference: float | None, reach: tuple[float, ...] = ()
) -> tuple[list[Document], float | None]:
    """Each estimate's place along a track, in percent, and the reference's."""
    ends = [e[key] for e in estimates for key in ("low", "value", "high") if e[key] is not None]
    ends += reach if reference is None else [reference]
    low, width = min(ends, default=0), (max(ends, default=0) - min(ends, default=0))

    def place(value: float | None) -> float | None:
        return None if value is None else round(3 + 94 * (value - low) / width, 1) if width else 50

    return [
        e | {"at": place(e["value"]), "start": place(e["low"]), "stop": place(e["high"]) or 100} for e in estimates
    ], place(reference)


def _tracks(document: Document) -> list[Document]:
    tracks = []
    for metric, about in document["glossary"].items():
        own = [found for found in records(document, "metrics", metric=metric) if found["model"] != BASELINE]
        baseline = record(document, "metrics", model=BASELINE, metric=metric)["value"]
        placed, mark = _on_one_scale(own, None, (0, 1)) if about["gameable"] else _on_one_scale(own, baseline)
        tracks.append(
            about | {"metric": metric, "rows": placed, "baseline": baseline, "mark": mark, "places": say.decimals(*own)}
        )
    return tracks


def _slice_tracks(document: Document) -> list[Document]:
    tracks, main = [], document["main_metric"]
    for model in say.model_names(document):
        shown = tables.worst_slices(document, model, 40)
        if shown:
            placed, mark = _on_one_scale(shown, record(document, "metrics", model=model, metric=main)["value"])
            tracks.append(
                {
                    "model": model,
                    "rows": placed,
                    "mark": mark,
                    "total": len(records(document, "slices", model=model, metric=main)),
                }
            )
    return tracks


def _matrices(document: Document) -> list[Document]:
    """Totals are of the whole matrix, also where only some classes are shown."""
    shown, matrices = most_confused(document) if "confusion" in document else [], []
    for matrix in document.get("confusion", []):
        counts = np.array(matrix["counts"], float)
        matrices.append(
            {
                "model": matrix["model"],
                "classes": [matrix["classes"][at] for at in shown],
                "counts": counts[np.ix_(shown, shown)].tolist(),
                "true": counts.sum(axis=1)[shown].tolist(),
                "pred": counts.sum(axis=0)[shown].tolist(),
                "all": float(counts.sum()),
            }
        )
    return matrices


def _slider(document: Document) -> list[Document]:
    return [
        chart["curves"][0] | {"model": chart["model"]}
        for chart in document.get("charts", [])
        if "positive" in document and "curves" in chart
    ]


def _methods(document: Document) -> dict[str, Any]:
    return {
        title: ", ".join(
            dict.fromkeys(
                found["method"]
                for found in document.get(section, [])
                if found["method"] not in ("none", "chance level")
            )
        )
        for title, section in (("Intervals", "metrics"), ("Comparisons", "comparisons"))
    }
