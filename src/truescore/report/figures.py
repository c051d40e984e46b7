"""The page's charts as inline SVG, by section."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import StringIO
from threading import Lock
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from truescore.errors import InputError
from truescore.report import wording as say
from truescore.report.charts import classification, estimates, regression, search, style
from truescore.report.wording import Document

_THEME = {style.INK: "var(--ink)", style.MUTED: "var(--muted)", style.FAINT: "var(--line)", style.PAPER: "var(--paper)"}
_WIDTH, _HEIGHT = 4.6, 3.7
# Beyond this many models, charts that show one model each are drawn for the first ones only.
_MOST_SINGLE = 4
# matplotlib's settings belong to the whole process, so charts are drawn one at a time.
_DRAWING = Lock()


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: Markup


def _svg(draw: Callable[..., None], document: Document, height: float, salt: str, **options: Any) -> Markup:
    # Text stays text, in the reader's own fonts, so a glyph that matplotlib lacks does no harm.
    settings: Any = matplotlib.rcParamsDefault | {"svg.fonttype": "none", "svg.hashsalt": salt}
    with (
        _DRAWING,
        matplotlib.rc_context({key: value for key, value in dict.items(settings) if key != "backend"}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(figure.subplots(), document, **options)
        figure.savefig(
            drawn := StringIO(),
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    return Markup(re.sub(r"<[^>]+>", _themed, drawn.getvalue()[drawn.getvalue().index("<svg") :]))


def _themed(tag: re.Match[str]) -> str:
    """Users' text is escaped and lies between tags, so only our own attributes are touched."""
    text = re.sub(r' id="\w+_\d+"| xmlns(:\w+)?="[^"]*"|font-family: [^;"]*;? ?', "", tag[0])
    text = re.sub(r"#[0-9a-f]{6}\b", lambda colour: _THEME.get(colour[0], colour[0]), text)
    return re.sub(r"\s+", " ", text if "transform=" in text else re.sub(r"(\d\.\d\d)\d+", r"\1", text))


class Figures:
    def __init__(self, document: Document) -> None:
        self.document, self.models = document, say.model_names(document)

    def _chart(
        self, draw: Callable[..., None], title: str, caption: str, height: float = _HEIGHT, **options: Any
    ) -> Iterator[Chart]:
        """Nothing, where the result lacks what the chart needs."""
        try:
            yield Chart(title, caption, _svg(draw, self.document, height, title, **options))
        except InputError:
            return

    def _each(self, draw: Callable[..., None], title: str, caption: str) -> Iterator[Chart]:
        more = f" Only the first {_MOST_SINGLE} models are drawn." * (len(self.models) > _MOST_SINGLE)
        # A legend of many classes needs room of its own.
        height = _HEIGHT + 0.7 * (len(self.document.get("classes", [])) > 4)
        for model in self.models[:_MOST_SINGLE]:
            named = title if len(self.models) == 1 else f"{title}: {say.printable(model, 60)}"
            yield from self._chart(draw, named, caption + more, height, model=model)

    def _overlaid(self, draw: Callable[..., None], title: str, caption: str) -> Iterator[Chart]:
        return self._chart(draw, title, caption, _HEIGHT + 0.15 * len(self.models) * (len(self.models) > 2))

    def scores(self) -> Iterator[Chart]:
        binary = "positive" in self.document
        curves = self._overlaid if binary else self._each
        remark = (
            "A dot marks the operating point." if binary else "Each of the largest classes is set against the rest."
        )
        yield from curves(classification.roc, "ROC curve", f"Nearer the top left is better. {remark}")
        yield from curves(
            classification.precision_recall, "Precision and recall", f"Nearer the top right is better. {remark}"
        )
        yield from self._overlaid(
            classification.calibration, "Calibration", "On the diagonal, probabilities mean what they say."
        )
        yield from self._each(
            classification.scores, "Scores by true class", "The less the classes overlap, the better."
        )
        if "threshold" in self.document:
            yield from self._chart(
                classification.thresholds, "The trade-off", "A higher threshold finds fewer positives, more surely."
            )

    def errors(self) -> Iterator[Chart]:
        yield from self._each(
            regression.predicted_vs_actual, "Predicted and actual", "Up to 500 random rows, and the ten largest errors."
        )
        yield from self._each(
            regression.residuals, "Residuals", "A trend or a funnel is a pattern that the model misses."
        )
        yield from self._overlaid(
            regression.residual_histogram, "Spread of the residuals", "All rows. Narrow and centred on 0 is better."
        )

    def folds(self) -> Iterator[Chart]:
        shown = len(self.document.get("cross_validation", {}).get("diagram", {}).get("rows", []))
        yield from self._chart(
            estimates.splits, "The splits", "A model never sees the rows that it is tested on.", 1.3 + 0.28 * shown
        )
        yield from self._chart(
            estimates.folds,
            "Scores by fold",
            "Each dot is one fold.",
            max(1.3 + 0.4 * len(self.models), 1.3 + 0.28 * shown),
        )
        yield from self._overlaid(
            estimates.learning_curve, "Learning curve", "Still improving at the right? Then more rows would help."
        )

    def search(self) -> Iterator[Chart]:
        if "search" not in self.document:
            return
        varying, pair = list(search.levels(self.document)), search.heatmap_axes(self.document)
        plain_grid = sorted(varying) == sorted(pair) and all(
            set(pair) <= set(c["params"]) for c in self.document["search"]["candidates"]
        )
        others = "" if plain_grid else " Each cell is the best of the other settings."
        yield from self._chart(
            search.heatmap,
            "Tuning scores",
            f"Darker is better. The winner is framed; the grid's edge is dashed.{others}",
        )
        for name in [] if plain_grid else varying[:6]:
            yield from self._chart(
                search.validation_curve,
                f"Tuning score by {name}",
                "The best candidate at each value; grey dots are the others.",
                parameter=name,
            )
        yield from self._chart(
            search.candidates,
            "The leading candidates",
            "Each dot is one fold. Where they overlap, the order is largely chance.",
        )
        yield from self._chart(
            search.train_vs_validation,
            "Training and validation",
            "Far from the line, a candidate has memorised its rows.",
        )
        yield from self._chart(
            search.expected,
            "What to expect",
            "The score that made the choice flatters it. Trust the expected one.",
            1.7,
        )
