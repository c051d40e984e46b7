"""What the page is made of. Each kind of block has a macro of its name in templates/blocks.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from markupsafe import Markup

from truescore.document.sections import Bars, Matrix, Slider
from truescore.report.sheets import Sheet
from truescore.report.tracks import Track


@dataclass(frozen=True)
class Chart:
    """A titled chart: a track to draw in HTML, or finished SVG. A broad chart takes a gallery's whole width."""

    title: str
    caption: str
    drawn: Track | Markup
    is_broad: bool = False
    subtitle: str = ""


@dataclass(frozen=True)
class Gallery:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Fold:
    """Blocks of which only the title shows until the reader opens them."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Tabs:
    """Folds of which one is open at a time, starting with the first."""

    folds: Sequence[Fold]


@dataclass(frozen=True)
class MetricLine:
    """One metric with its meaning, the models' values, and a comparison with its verdict."""

    title: str
    qualifier: str
    explanation: str
    track: Track
    comparison: str = ""
    verdict: str = ""


@dataclass(frozen=True)
class Metrics:
    lines: Sequence[MetricLine]


@dataclass(frozen=True)
class Matrices:
    matrices: Sequence[Matrix]


@dataclass(frozen=True)
class Explorer:
    """The threshold slider, whose matrix lists the classes in the confusion matrix's order."""

    slider: Slider
    is_positive_first: bool


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Bars]


@dataclass(frozen=True)
class Terms:
    """Names with their texts: as a list or, for a model's settings, as tiles."""

    texts: dict[str, str]
    is_tiled: bool = False


@dataclass(frozen=True)
class Note:
    text: str


Block: TypeAlias = Chart | Gallery | Fold | Tabs | Metrics | Matrices | Explorer | Cards | Terms | Note | Sheet


@dataclass(frozen=True)
class Chapter:
    """A section of the page: the reader's question, its answer, the terms that it uses, and the evidence."""

    question: str
    conclusion: str
    note: str
    blocks: Sequence[Block]
    # The first screen links to some sections by these ids.
    anchor: str = ""


def by_model(blocks: dict[str, list[Block]], has_several_models: bool) -> list[Block]:
    """Return the blocks of a result's only model, or else a tab for each model that has any."""
    folds = [Fold(model, listed) for model, listed in blocks.items() if listed]
    if has_several_models and folds:
        return [Tabs(folds)]
    return [block for fold in folds for block in fold.blocks]
