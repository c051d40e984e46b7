"""Drawing a random sample of answers for people to label."""

import numpy as np
import polars as pl

from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, arg, plural
from truescore.io.items.context import REPEAT, TEXT
from truescore.io.items.labels import HUMAN_COLUMN
from truescore.io.items.samples import HUMAN, ITEM, MODEL
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.label_join import SAMPLE, label_ids, matched_rows
from truescore.tasks.items.reading import read_sample_index

_RANK, _DRAW = "(rank)", "(draw)"


def drawn_sample(given: ItemInputs, size: int, seed: int) -> pl.DataFrame:
    """Return one answer of every model to each of `size` random items, among which are any that were drawn before.

    The items are in random order, so that someone who stops early has still labelled a random sample.
    """
    index, shared = read_sample_index(given)
    if given.labels:
        earlier = matched_rows(index, given.labels, [], keeps_empty=True)
    else:
        earlier = index.select(SAMPLE, HUMAN).drop_nulls()
    kept = (
        index.drop(HUMAN).join(earlier, on=SAMPLE, maintain_order="right").filter(pl.col(ITEM).is_in(shared.implode()))
    )
    old_items = kept[ITEM].unique(maintain_order=True)
    _check_size(size, len(old_items), len(shared))
    random = np.random.default_rng(seed)
    shuffled = shared.sort().gather(random.permutation(len(shared)))
    items = pl.concat([old_items, shuffled.filter(~shuffled.is_in(old_items.implode()))])[:size]
    ranks = items.alias(ITEM).to_frame().with_row_index(_RANK)
    candidates = index.join(ranks, on=ITEM).join(kept, on=[MODEL, ITEM], how="anti").sort(_RANK, MODEL, SAMPLE)
    added = candidates.with_columns(pl.Series(_DRAW, random.random(len(candidates)))).sort(_RANK, _DRAW)
    added = added.unique([MODEL, ITEM], keep="first", maintain_order=True)
    rows = pl.concat([kept.join(ranks, on=ITEM, maintain_order="left"), added], how="diagonal")
    return _for_people(rows.sort(_RANK, maintain_order=True))


def _check_size(size: int, earlier: int, items: int) -> None:
    if size > items:
        raise InputError(
            f"{arg('size')} is {size:,}, but the scores have only {plural(items, 'item')}. Choose a smaller size.",
            argument="size",
        )
    if size < earlier:
        raise InputError(
            f"The earlier sample already has {plural(earlier, 'item')}, and {arg('size')} counts those too. Choose a "
            f"size above {earlier:,}.",
            argument="size",
        )


def _for_people(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows' ids, texts and labels under plain names."""
    ids = {} if (rows[MODEL] == LONE_MODEL).all() else {"model": rows[MODEL]}
    shown = {
        name.removeprefix(prefix): rows[name]
        for prefix in (REPEAT, TEXT)
        for name in rows.columns
        if name.startswith(prefix) and rows[name].count() and (prefix == REPEAT or not rows[name].equals(rows[ITEM]))
    }
    return pl.DataFrame(ids | {"item": rows[ITEM]} | shown | {HUMAN_COLUMN: rows[HUMAN]}).with_columns(label_ids(rows))
