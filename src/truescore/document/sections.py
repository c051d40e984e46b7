"""What a task shows: tables and chart data that can be drawn with no knowledge of that task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import TypeAlias

from msgspec import Struct

from truescore.data.arrays import Floats

Numbers: TypeAlias = Sequence[float] | Floats


class Lines(str):
    """A table cell of several parts, which get a line each where the layout allows and are otherwise joined."""

    parts: list[str]

    def __new__(cls, parts: Iterable[str]) -> "Lines":
        listed = list(parts)
        cell = super().__new__(cls, ", ".join(listed))
        cell.parts = listed
        return cell


@dataclass(frozen=True)
class Table:
    """A table of text. The first `labels` columns are names, set left; the others are figures, set right."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)
    # This table is shown instead where the full one is too wide.
    narrow: "Table | None" = None
    # The page shows only the title of a folded table until the reader opens it.
    is_folded: bool = False
    # The user asked for this table, so even the short output has it.
    is_asked: bool = False


@dataclass(frozen=True)
class Line:
    """A named series of points. As in the other marks, `style` numbers a colour, with its dashes and markers."""

    name: str
    style: int
    x: Numbers
    y: Numbers
    has_steps: bool = False
    has_dots: bool = False
    is_joined: bool = True


@dataclass(frozen=True)
class Highlight:
    """A large dot on a curve, such as where a model's threshold puts it."""

    style: int
    x: float
    y: float


@dataclass(frozen=True)
class Scatter:
    """A cloud of small dots, with no entry in the legend."""

    style: int
    x: Numbers
    y: Numbers


@dataclass(frozen=True)
class Whiskers:
    """Vertical bars from `low` to `high`, one at each `x`."""

    style: int
    x: Numbers
    low: Numbers
    high: Numbers


@dataclass(frozen=True)
class Ribbon:
    """A shaded band between `low` and `high`. With an empty name it has no entry in the legend."""

    name: str
    style: int
    x: Numbers
    low: Numbers
    high: Numbers


@dataclass(frozen=True)
class Truth:
    """The observed values, as dots in no model's colour."""

    name: str
    x: Numbers
    y: Numbers


@dataclass(frozen=True)
class HistogramSeries:
    name: str
    style: int
    heights: Numbers
    edges: Numbers
    is_filled: bool = False


@dataclass(frozen=True)
class Distribution:
    """A small histogram of the x values, in a strip under the plot's `y_range`."""

    style: int
    heights: Numbers
    edges: Numbers


@dataclass(frozen=True)
class Strategy:
    """A reference curve in no model's colour, such as that of treating everyone."""

    name: str
    x: Numbers
    y: Numbers


@dataclass(frozen=True)
class Guide:
    """A reference line: vertical at `x`, horizontal at `y`, or else the diagonal over a range."""

    name: str
    x: float | None = None
    y: float | None = None
    diagonal: tuple[float, float] = (0, 1)


Mark: TypeAlias = (
    Line | Highlight | Scatter | Whiskers | Ribbon | Truth | HistogramSeries | Distribution | Strategy | Guide
)


@dataclass(frozen=True)
class AxisRow:
    name: str
    style: int
    cells: Sequence[str]


@dataclass(frozen=True)
class AxisTable:
    """Rows of text under a plot, with a cell at each of its `x_ticks`, such as the numbers at risk."""

    title: str
    rows: Sequence[AxisRow]


@dataclass(frozen=True)
class Plot:
    """A chart of marks on an x and a y axis."""

    x_label: str
    y_label: str
    marks: Sequence[Mark]
    # Both axes run from 0 to 1.
    is_square: bool = False
    has_y_scale: bool = True
    # These labels replace the x axis's numbers.
    x_ticks: Mapping[float, str] = field(default_factory=dict)
    # An axis without a range fits the marks.
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_table: AxisTable | None = None


@dataclass(frozen=True)
class Matrix:
    """Some rows and columns of a confusion matrix, for the page. The totals are those of the whole matrix."""

    title: str
    labels: list[str]
    counts: list[list[float]]
    row_totals: list[float]
    column_totals: list[float]
    total: float
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Heatmap:
    """A square matrix drawn as shaded cells, which hold shares or else counts."""

    x_label: str
    y_label: str
    labels: list[str]
    cells: Floats
    has_shares: bool


@dataclass(frozen=True)
class ChartBar:
    label: str
    share: float
    is_marked: bool


@dataclass(frozen=True)
class Bars:
    """A chart of horizontal bars for shares from 0 to 1, of which the marked ones stand out."""

    title: str
    bars: list[ChartBar]


@dataclass(frozen=True)
class RankedValue:
    """One row of a `Ranking`. An undefined value is NaN, and so are both ends where there is no interval."""

    name: str
    value: float
    low: float = nan
    high: float = nan
    is_marked: bool = False


@dataclass(frozen=True)
class Reference:
    """A named value that a `Ranking` is read against, such as a band's stated level."""

    name: str
    value: float


@dataclass(frozen=True)
class Ranking:
    """A chart of named values on one horizontal axis, the first on top. Marked rows stand out."""

    axis_title: str
    rows: Sequence[RankedValue]
    reference: Reference | None = None


@dataclass(frozen=True)
class CriticalDifference:
    """A chart of mean ranks, best first. Each of `groups` holds the positions of rows that cannot be told apart."""

    axis_title: str
    rows: Sequence[RankedValue]
    groups: Sequence[Sequence[int]]


Drawing: TypeAlias = Plot | Heatmap | Bars | Ranking | CriticalDifference


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    drawing: Drawing
    # A figure that shows one model alone names it, so that the page can put it on that model's tab.
    model: str | None = None


class SliderCurve(Struct, frozen=True):
    """One model's true and false positives at each threshold that the page's slider offers."""

    model: str
    thresholds: list[float]
    start: float | None
    tp: list[float]
    fp: list[float]
    positives: float
    negatives: float

    @property
    def first(self) -> int:
        """The index of the threshold at which the slider starts: `start`, or else the middle one."""
        return self.thresholds.index(self.start) if self.start in self.thresholds else (len(self.thresholds) - 1) // 2


@dataclass(frozen=True)
class Slider:
    """The page's two-by-two confusion matrix, which follows a slider for the threshold."""

    negative: str
    positive: str
    curves: list[SliderCurve]


@dataclass(frozen=True)
class Panel:
    """One model's part of a section."""

    model: str
    tables: Sequence[Table] = ()
    cards: Sequence[Bars] = ()


@dataclass(frozen=True)
class Section:
    """A part of the page, which answers one question. It is false if it has nothing to show."""

    # The title is the reader's question, and the note explains the terms.
    title: str
    note: str = ""
    figures: Sequence[Figure] = ()
    matrices: Sequence[Matrix] = ()
    slider: Slider | None = None
    panels: Sequence[Panel] = ()
    # The section opens with this answer to its question, which has this result's figures.
    conclusion: str = ""

    def __bool__(self) -> bool:
        return bool(self.figures or self.matrices or self.slider or self.panels)
