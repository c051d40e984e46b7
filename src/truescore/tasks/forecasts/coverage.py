"""The verdict on each of a forecast's bands, against the share of actual values that it states it will hold."""

from dataclasses import dataclass
from math import isfinite

from truescore.document import wording as say
from truescore.document.records import Document, MetricRecord
from truescore.document.sections import Figure, RankedValue, Ranking, Reference, Table
from truescore.document.sentences import joined
from truescore.tasks.phrases import name_of, share

NARROW, WIDE, CONSISTENT, NOT_JUDGED = "too narrow", "too wide", "consistent", "not judged"
UNCLEAR = "unclear"
# A band whose coverage is further than this from its level is not called consistent, however wide the interval is.
_NEAR_THE_LEVEL = 0.05
_MOST_DRAWN = 4
_MOST_NAMED = 3


@dataclass(frozen=True)
class Band:
    """One model's central prediction interval: its stated level, and how much of the truth it holds."""

    level: float
    coverage: MetricRecord

    @property
    def name(self) -> str:
        return f"{100 * self.level:g}%"

    @property
    def verdict(self) -> str:
        """Too narrow or too wide if the coverage's interval misses the level, and unclear if only its value does."""
        if not say.has_interval(self.coverage):
            return NOT_JUDGED
        if self.coverage.high < self.level:
            return NARROW
        if self.coverage.low > self.level:
            return WIDE
        return CONSISTENT if round(abs(self.coverage.value - self.level), 9) <= _NEAR_THE_LEVEL else UNCLEAR


def bands_of(document: Document, model: str) -> list[Band]:
    """Return those of a model's bands whose coverage the document lists, narrowest first."""
    levels = {name: entry.target for name, entry in document.glossary.items() if name.startswith("coverage_")}
    bands = [
        Band(level, estimate)
        for name, level in levels.items()
        if level is not None and (estimate := document.estimate(model, name)) and isfinite(estimate.value)
    ]
    return sorted(bands, key=lambda band: band.level)


def verdict_sentences(document: Document, model: str) -> list[str]:
    """Return a sentence for each verdict that some of a model's bands have, with the gravest first."""
    bands = bands_of(document, model)
    return [
        _verdict_sentence(name_of(document, model), verdict, alike)
        for verdict in (NARROW, WIDE, UNCLEAR, CONSISTENT, NOT_JUDGED)
        if (alike := [band for band in bands if band.verdict == verdict])
    ]


def _verdict_sentence(model: str, verdict: str, bands: list[Band]) -> str:
    """Give the verdict that these bands share, with their coverage or, of many bands, that of the furthest off."""
    noun, are, hold, level = ("band", "is", "it holds", "its level")
    if len(bands) > 1:
        noun, are, hold, level = ("bands", "are", "they hold", "their levels")
    states = {
        CONSISTENT: f"{are} consistent with {level}",
        NOT_JUDGED: f"{are} not judged, for lack of an interval",
    }
    state = states.get(verdict, f"{are} {verdict}")
    doubt = ""
    if verdict == UNCLEAR:
        sides = {NARROW if band.coverage.value < band.level else WIDE for band in bands}
        state = f"may be {' or '.join(sorted(sides))}"
        doubt = " This test is too small to be sure."
    subject = f"The {joined([band.name for band in bands])} {noun}"
    held = f"{hold} {joined(list(map(_held, bands)))}"
    if len(bands) > _MOST_NAMED:
        furthest = max(bands, key=lambda band: abs(band.coverage.value - band.level))
        subject = f"{len(bands)} bands"
        held = f"for example, the {furthest.name} band holds {_held(furthest)}"
    return f"{subject} of {model} {state}: {held} of the actual values.{doubt}"


def _held(band: Band) -> str:
    """Write a band's coverage, with a decimal where a band that is off would seem to meet its level."""
    text = share(band.coverage.value)
    return f"{band.coverage.value:.2%}" if text == band.name and band.verdict in (NARROW, WIDE) else text


def band_table(document: Document, model: str) -> Table:
    """Return the table of a model's bands, each with its coverage and verdict."""
    bands = bands_of(document, model)
    rows = [
        [
            band.name,
            say.percent(band.coverage.value),
            f"{say.percent(band.coverage.low)} to {say.percent(band.coverage.high)}"
            if say.has_interval(band.coverage)
            else "",
            band.verdict,
        ]
        for band in bands
    ]
    reasons = dict.fromkeys(band.coverage.reason for band in bands if band.verdict == NOT_JUDGED)
    notes = [f"A band is not judged because {reason}." for reason in reasons if reason]
    header = ["Stated level", "Actual values held", f"{document.level} interval", "Verdict"]
    return Table(document.titled("Bands", model), header, rows, notes=notes)


def band_figures(document: Document) -> list[Figure]:
    """Return a figure for each of the widest levels, of every model's coverage against that level."""
    by_level: dict[float, list[Band]] = {}
    for model in document.shown_models:
        for band in bands_of(document, model):
            by_level.setdefault(band.level, []).append(band)
    caption = (
        "A line shows the interval of a band's coverage. The band is too narrow if the line ends left of the stated "
        "level, and too wide if the line starts right of it."
    )
    return [
        Figure(
            f"Coverage of the {bands[0].name} band",
            caption,
            Ranking("% of actual values held", list(map(_ranked, bands)), Reference("stated level", 100 * level)),
        )
        for level, bands in sorted(by_level.items())[-_MOST_DRAWN:]
    ]


def _ranked(band: Band) -> RankedValue:
    coverage = band.coverage
    percents = 100 * coverage.value, 100 * coverage.low, 100 * coverage.high
    return RankedValue(coverage.model, *percents, band.verdict in (NARROW, WIDE))
