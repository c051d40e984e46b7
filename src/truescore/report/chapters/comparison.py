"""The section that compares three or more models with the leader."""

from collections.abc import Sequence
from math import isfinite

from truescore.document import wording as say
from truescore.document.contest import Contest, contest_of
from truescore.document.records import Document
from truescore.document.sections import Reference
from truescore.document.sentences import joined
from truescore.errors import in_sentence
from truescore.inference.estimate import INCONCLUSIVE, WORSE, Difference
from truescore.report import tables
from truescore.report.blocks import Block, Chapter, Chart
from truescore.report.chapters import phrases
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow, places_of_differences

_MOST_DRAWN = 20


def gap_track(rows: Sequence[TrackRow]) -> Track:
    """Lay out differences between models against zero."""
    return Track(rows, Reference("No difference", 0), is_signed=True)


def comparison_chapter(document: Document) -> Chapter | None:
    """Return the section on each model's difference from the leader, or None for fewer than three models."""
    if len(document.models) < 3:
        return None
    contest = contest_of(document)
    leader = contest.leader.model
    gaps = {rival.standing.model: rival.gap for rival in contest.rivals if rival.gap and isfinite(rival.gap.value)}
    listed = sheets_of([tables.contest_table(document)], "All models")
    if not gaps or document.main.best == "neither":
        return _range_chapter(document, listed)
    rows = [
        TrackRow(say.printable(model, 60), gap, tag=phrases.verdict_word(gap.verdict) if document.intervals else "")
        for model, gap in list(gaps.items())[:_MOST_DRAWN]
    ]
    caption = f"These are the {len(rows)} nearest models of {len(gaps):,}." if len(rows) < len(gaps) else ""
    title = f"Each model's {in_sentence(document.main.title)} minus that of {say.printable(leader, 60)}"
    blocks: list[Block] = [Chart(title, caption, gap_track(rows)), *listed]
    note = f"The leader is the model with the best {in_sentence(document.main.title)}."
    if document.intervals:
        note += " A difference whose bar crosses zero could be chance."
    if contest.is_widened:
        note += f" {phrases.widened_key(document)}"
    return Chapter("How far ahead is the leader?", _conclusion(document, contest, gaps), note, blocks)


def _range_chapter(document: Document, listed: Sequence[Block]) -> Chapter | None:
    """Return a section that only lists the models, for results without verdicts, or None if no model has a value."""
    values = list(filter(isfinite, (standing.value for standing in document.standings)))
    if not values:
        return None
    least, most = say.told_apart(min(values), max(values), say.decimals(*document.standings))
    conclusion = f"Their {in_sentence(document.main.title)} runs from {least} to {most}."
    return Chapter("How far apart are the models?", conclusion, "", listed)


def _conclusion(document: Document, contest: Contest, gaps: dict[str, Difference]) -> str:
    """Say how many models the leader is clearly better than, and from which its difference could be chance."""
    leader = contest.leader.model
    nearest, gap = next(iter(gaps.items()))
    size = say.number(abs(gap.value), places_of_differences(list(gaps.values())))
    sentences = [
        f"The gap in {in_sentence(document.main.title)} between {leader} and the runner-up, {nearest}, is {size}."
    ]
    behind = [model for model, gap in gaps.items() if gap.verdict == WORSE]
    unclear = [model for model, gap in gaps.items() if gap.verdict == INCONCLUSIVE]
    if behind:
        count = phrases.so_many(len(behind), len(contest.rivals))
        sentences.append(f"The leader is clearly better than {count} other models.")
    if unclear and document.intervals:
        sentences.append(f"The leader's edge over {joined(unclear)} could be chance.")
    return " ".join(sentences)
