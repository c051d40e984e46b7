"""Writing all of a result's charts to a folder."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from truescore.api.types import FilePath
from truescore.data.atomic import saving
from truescore.document.records import Document
from truescore.errors import InputError
from truescore.report.charts import forest, weak_spots
from truescore.report.charts.printing import SIZE, PrintFigure

if TYPE_CHECKING:
    from truescore.api.plots import Plots

# Without a date, the same result gives the same PDF.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# The first is no chart, the second needs a column, and the others show single rows of the input.
_NOT_LISTED = ("save", "forest", "mistakes", "probabilities")
# These charts show one model at a time.
_OF_ONE_MODEL = (
    *("slices", "confusion_matrix", "thresholds", "scores", "labels", "bands", "predicted_vs_actual", "residuals"),
    *("residual_histogram", "kaplan_meier"),
)
_LONGEST_NAME = 80


def save_charts(plots: Plots, document: Document, folder: FilePath) -> list[Path]:
    """Write each chart that the result can draw as PDF and SVG, and return the paths. The folder is made if need be."""
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f'Cannot make the folder "{folder}": {error.strerror}. Choose another path.') from None
    paths = []
    stems: set[str] = set()
    for words, draw, size in _charts(plots, document):
        figure = PrintFigure(size, layout="constrained")
        try:
            draw(figure.subplots())
        except InputError:
            continue
        stems.add((stem := _free_stem(words, stems)).casefold())
        for format, metadata in _METADATA.items():
            paths.append(target / f"{stem}.{format}")
            with saving(paths[-1]) as file:
                figure.savefig(file, format=format, metadata=metadata)
    return paths


def _charts(
    plots: Plots, document: Document
) -> Iterator[tuple[list[str], Callable[[Axes], Axes], tuple[float, float]]]:
    """Yield the words of each chart's name, the function that draws it and its size. The result may lack any chart."""
    has_several = len(document.models) > 1
    for name in vars(type(plots)):
        if name.startswith("_") or name in _NOT_LISTED:
            continue
        draw = getattr(plots, name)
        if has_several and name in _OF_ONE_MODEL:
            yield from (([name, model], partial(draw, model=model), SIZE) for model in document.model_names)
        else:
            yield [name], draw, weak_spots.size_of(document) if name == "weak_spots" else SIZE
    for record in (record for record in document.across if not document.glossary[record.metric].is_minor):
        draw = partial(plots.forest, record.by, model=record.model, metric=record.metric)
        yield ["forest", record.metric, *[record.model] * has_several], draw, forest.size_of(document, record)


def _free_stem(words: list[str], taken: set[str]) -> str:
    """Return a file name without its ending that is safe on any system and, in any letter case, not yet taken."""
    stem = "-".join(re.sub(r"\W+", "_", word) for word in words)[:_LONGEST_NAME]
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(name for name in (stem, *numbered) if name.casefold() not in taken)
