"""What the output says of mean ranks: sentences for the answer, the tables of wins, and the page's sections."""

from collections.abc import Sequence

from truescore.document.details import required
from truescore.document.records import Document
from truescore.document.sections import CriticalDifference, Figure, Panel, RankedValue, Section, Table
from truescore.document.sentences import joined
from truescore.errors import plural
from truescore.inference.estimate import BETTER
from truescore.tasks.items.head_to_head import HeadToHead, tied_groups
from truescore.tasks.items.ranks import MEAN_RANK

_MOST_DRAWN = 20
# With more models, the tables list only the leader's pairs.
_MOST_FULLY_PAIRED = 12
_MOST_IN_A_GRID = 8
_MOST_NAMED = 10
_DEPENDS = "Mean ranks depend on the other models in the table"


def _in_order(pairs: Sequence[HeadToHead]) -> list[str]:
    """Return the models from the best mean rank to the worst."""
    return [pairs[0].model, *(pair.rival for pair in _of_leader(pairs))]


def _of_leader(pairs: Sequence[HeadToHead]) -> list[HeadToHead]:
    return [pair for pair in pairs if pair.model == pairs[0].model]


def _tally(document: Document, pair: HeadToHead) -> str:
    """Word a pair's wins, losses and any ties, as a clause."""
    if not pair.wins and not pair.losses:
        return f"{pair.model} and {pair.rival} tie on every {document.row_names[0]}"
    parts = [f"{pair.model} beats {pair.rival} on {plural(pair.wins, *document.row_names)}"]
    parts.append(f"loses on {pair.losses:,}" if pair.losses else "loses on none")
    return joined([*parts, f"ties on {pair.ties:,}"] if pair.ties else parts)


def _worst_reversal(pairs: Sequence[HeadToHead]) -> HeadToHead | None:
    """Return the pair in which the leader does worst against a rival, if its wins there contradict the ranks."""
    reversed_pairs = (pair for pair in _of_leader(pairs) if pair.is_reversed)
    return min(reversed_pairs, key=lambda pair: (pair.verdict != BETTER, pair.wins - pair.losses), default=None)


def obstacles(document: Document, pairs: Sequence[HeadToHead]) -> list[str]:
    """Return a sentence in place of the advice, if the leader does not win against a rival that it clearly outranks."""
    pair = _worst_reversal(pairs) if document.shows_ranks else None
    if pair is None or pair.verdict != BETTER:
        return []
    return [f"The mean ranks and the wins disagree, so compare {pair.model} and {pair.rival} alone before you choose."]


def highlights(document: Document, pairs: Sequence[HeadToHead]) -> list[str]:
    """Return the models that could be the best, and how the leader fares against its nearest and its hardest rival."""
    if not document.shows_ranks:
        return []
    nearest = pairs[0]
    sentences = [f"Head to head, {_tally(document, nearest)}."]
    hardest = _worst_reversal(pairs)
    if hardest and hardest != nearest:
        sentences.append(f"{_tally(document, hardest)}.")
    if hardest:
        sentences.append(f"{_DEPENDS}, and these counts do not.")
    has_tie = any(pair.verdict != BETTER for pair in _of_leader(pairs))
    is_needed = has_tie and len(document.models) > 2
    return [*([_best_sentence(document, pairs)] if is_needed else []), " ".join(sentences)]


def _upset_sentence(document: Document, pair: HeadToHead) -> str:
    """Word a pair whose wins go against its mean ranks."""
    lost = plural(pair.losses, *document.row_names)
    return f"{pair.model} is listed ahead of {pair.rival}, but loses on {lost} and wins on {pair.wins:,}."


def _best_sentence(document: Document, pairs: Sequence[HeadToHead]) -> str:
    """Name the models whose mean rank no other model is shown to beat."""
    beaten_by = {pair.rival: pair.model for pair in reversed(pairs) if pair.verdict == BETTER}
    models = _in_order(pairs)
    best = [model for model in models if model not in beaten_by]
    if len(best) == len(models):
        return "No model has a clearly better mean rank than another, so any model could be the best."
    sentence = f"Only {best[0]} could have the best mean rank."
    if len(best) == 2:
        sentence = f"Either {joined(best, 'or')} could have the best mean rank."
    elif len(best) > 2:
        sentence = f"Any of {len(best):,} models could have the best mean rank: {joined(best, 'or', _MOST_NAMED)}."
    # The leader's own verdicts leave these open, so the reader would expect them in the list.
    ruled_out = [model for model in models if beaten_by.get(model, models[0]) != models[0]]
    if len(ruled_out) == 1:
        sentence += f" {ruled_out[0]} is clearly behind {beaten_by[ruled_out[0]]}."
    elif ruled_out:
        sentence += f" {joined(ruled_out)} are each clearly behind a model other than the leader."
    return sentence


def tables(document: Document, pairs: Sequence[HeadToHead]) -> list[Table]:
    """Return the terminal's table of wins, ties and losses. A few models get a grid, which suits the short output."""
    if not pairs:
        return []
    models = _in_order(pairs)
    if not 2 < len(models) <= _MOST_IN_A_GRID:
        return [_pair_list(document, pairs, _MOST_FULLY_PAIRED)]
    cells = {(pair.model, pair.rival): f"{pair.wins:,}-{pair.ties:,}-{pair.losses:,}" for pair in pairs}
    rows = [[model, *(cells.get((model, rival), "") for rival in models[1:])] for model in models[:-1]]
    title = "Wins-ties-losses of each row's model against each column's model"
    narrow = _pair_list(document, pairs, 4)
    return [Table(title, ["Model", *models[1:]], rows, narrow=narrow, is_asked=document.shows_ranks)]


def _pair_list(document: Document, pairs: Sequence[HeadToHead], most_models: int) -> Table:
    """List the wins, ties and losses of every pair or, among more than `most_models`, of the leader's pairs."""
    listed = pairs if len(document.models) <= most_models else _of_leader(pairs)
    rows = [
        [
            pair.model,
            pair.rival,
            *(f"{count:,}" for count in (pair.wins, pair.ties, pair.losses)),
            "better" if pair.verdict == BETTER else "unclear",
        ]
        for pair in listed
    ]
    notes = [] if len(listed) == len(pairs) else ["Only the leader's pairs are listed. The JSON has every pair."]
    header = ["Model", "Against", "Wins", "Ties", "Losses", "Mean rank is"]
    title = f"Head to head on {plural(document.rows, *document.row_names)}"
    return Table(title, header, rows, labels=2, notes=notes)


def critical_difference(document: Document, pairs: Sequence[HeadToHead]) -> CriticalDifference:
    """Return the chart of the leading models' mean ranks, with bars that follow the pairs' verdicts."""
    models = _in_order(required(pairs, f"the metric {MEAN_RANK}"))
    drawn = models[:_MOST_DRAWN]
    among = f" of the best {len(drawn)} of {len(models):,} models" if len(drawn) < len(models) else ""
    rows = [RankedValue(model, document.value(model, MEAN_RANK)) for model in drawn]
    return CriticalDifference(f"Mean rank{among} (1 is best)", rows, tied_groups(drawn, pairs))


def sections(document: Document, pairs: Sequence[HeadToHead]) -> list[Section]:
    """Return the page's sections on which models could be the best, and on each pair's wins."""
    if not pairs:
        return []
    noun = document.row_names[0]
    chart = critical_difference(document, pairs)
    caption = "Every pair of these models is clearly apart, so no bar joins any."
    if chart.groups:
        caption = "Models with a dot on the same bar cannot be told apart. All other pairs are clearly apart."
    ranks = Section(
        "Which models could be the best?",
        f"The models are ranked on each {noun}, with 1 for the best, and each model's ranks are averaged. The verdicts "
        "allow for all pairs of models.",
        [Figure("Critical-difference chart", caption, chart)],
        conclusion=_best_sentence(document, pairs),
    )
    agreement = "In no pair do the wins go against the order of the mean ranks."
    if upsets := [pair for pair in pairs if pair.losses > pair.wins]:
        upset = min(upsets, key=lambda pair: pair.wins - pair.losses)
        agreement = f"In {plural(len(upsets), 'pair')}, the wins go against the order of the mean ranks."
        agreement += "" if upset == pairs[0] else f" {_upset_sentence(document, upset)}"
    wins = Section(
        "Which model wins head to head?",
        f"A model wins on each {noun} where it ranks ahead of the other model. {_DEPENDS}, and these counts do not.",
        panels=[Panel("Head to head", [_pair_list(document, pairs, _MOST_FULLY_PAIRED)])],
        conclusion=f"{_tally(document, pairs[0])}. {agreement if len(pairs) > 1 else ''}".strip(),
    )
    return [ranks, wins]
