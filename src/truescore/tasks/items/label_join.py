"""Finding the sample that each row of a separate table of human labels is about."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import Floats
from truescore.data.output import LONE_MODEL
from truescore.errors import InputError, listing, plural, quote
from truescore.io.items.context import REPEAT
from truescore.io.items.labels import LABEL_ID, ROW, TASK, Labels, LabelSource, id_text, read_label_table
from truescore.io.items.samples import HUMAN, ITEM, MODEL
from truescore.io.spellings import folded

# A sample's position among all samples.
SAMPLE = "(sample)"
_NUMBER = f"{REPEAT}sample_number"


def sample_index(models: pl.Series, items: pl.Series, context: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Return a row for each sample, with ids that tell it from every other sample, and with any texts."""
    columns = {name: id_text(column) if name.startswith(REPEAT) else column for name, column in context.items()}
    index = pl.DataFrame({MODEL: models, ITEM: items} | columns).with_row_index(SAMPLE)
    keys = [MODEL, ITEM, *_repeats(index)]
    if index.select(keys).is_duplicated().any():
        index = index.with_columns(pl.col(SAMPLE).cum_count().over(keys).cast(pl.String).alias(_NUMBER))
    return index


def label_ids(index: pl.DataFrame) -> pl.Series:
    """Return an id for each sample that depends only on its model, item and repeat, and that no spreadsheet alters."""
    whose = index.select(pl.concat_str(MODEL, *_repeats(index), separator="/", ignore_nulls=True)).to_series()
    return ("L" + _digests(index[ITEM], 5) + _digests(whose, 3)).alias(LABEL_ID)


def _digests(texts: pl.Series, size: int) -> pl.Series:
    return texts.replace_strict({text: blake2b(text.encode(), digest_size=size).hexdigest() for text in texts.unique()})


def _repeats(table: pl.DataFrame) -> list[str]:
    return sorted(name for name in table.columns if name.startswith(REPEAT))


def joined_labels(index: pl.DataFrame, source: LabelSource, notes: list[str]) -> Floats:
    """Return each sample's human label from a separate table, or NaN."""
    matched = matched_rows(index, source, notes, keeps_empty=False)
    human = np.full(len(index), np.nan)
    human[matched[SAMPLE].to_numpy()] = matched[HUMAN].to_numpy()
    return human


def matched_rows(index: pl.DataFrame, source: LabelSource, notes: list[str], keeps_empty: bool) -> pl.DataFrame:
    """Return the samples that a table of labels lists, each once, with its label. Rows that fit none are refused."""
    labels = read_label_table(source, _repeats(index))
    rows = labels.rows if keeps_empty else labels.rows.drop_nulls(HUMAN)
    if rows.is_empty():
        raise InputError(
            f"{labels.table.title} holds no human labels yet. Fill in the labels, and save the table.",
            argument="human_labels",
        )
    parts = []
    if LABEL_ID in rows.columns:
        _check_label_ids(labels, rows)
        ids = index.select(SAMPLE, label_ids(index))
        parts.append(rows.join(ids, on=LABEL_ID))
        rows = rows.join(ids, on=LABEL_ID, how="anti", maintain_order="left")
    if len(rows):
        parts.append(_matched_by_name(index, labels, rows, bool(parts and len(parts[0])), notes))
    matched = pl.concat(part.select(ROW, SAMPLE, HUMAN) for part in parts).sort(ROW, SAMPLE)
    _check_agreement(index, labels, matched.drop_nulls(HUMAN))
    if not keeps_empty and LABEL_ID in rows.columns and (empty := labels.rows[HUMAN].null_count()):
        notes.append(
            f"There is no label in {empty:,} of the {len(labels.rows):,} rows of {labels.table.title}. If the hard "
            "cases were skipped, the results are biased."
        )
    return matched.group_by(SAMPLE, maintain_order=True).agg(pl.col(HUMAN).max())


def _check_label_ids(labels: Labels, rows: pl.DataFrame) -> None:
    """Refuse a label's id that stands beside different ids, as it does in a row that was copied and then changed."""
    others = [name for name in (MODEL, ITEM, *_repeats(rows)) if name in rows.columns]
    versions = rows.drop_nulls(LABEL_ID).unique([LABEL_ID, *others], keep="first", maintain_order=True)
    if len(copied := versions.filter(~pl.col(LABEL_ID).is_first_distinct())):
        raise InputError(
            f"In {labels.table.title}, the {LABEL_ID} {labels.where(copied[ROW][0])} is also that of another answer. "
            f"Empty the {LABEL_ID} of the rows that you added.",
            argument="human_labels",
        )


def _matched_by_name(
    index: pl.DataFrame, labels: Labels, rows: pl.DataFrame, has_matches: bool, notes: list[str]
) -> pl.DataFrame:
    """Return the rows with the sample that their model, item and repeat name."""
    title = labels.table.title
    rows = _with_known_models(rows, index[MODEL].unique(maintain_order=True).to_list(), labels, has_matches, notes)
    rows = rows.with_columns(_full_items(rows, index[ITEM].unique().to_list(), labels))
    keys = [MODEL, ITEM, *_repeats(rows)]
    candidates = index.select(SAMPLE, *keys)
    if len(strays := rows.join(candidates, on=keys, how="anti", nulls_equal=True, maintain_order="left")):
        stray = strays.row(0, named=True)
        is_item_known = stray[ITEM] in index[ITEM]
        hint = (
            ""
            if is_item_known
            else f" The scores have items such as {listing(index[ITEM].unique(maintain_order=True)[:3])}."
        )
        raise InputError(
            f"There is no judge's score for {plural(len(strays), 'row')} of {title}. The first is "
            f"{_described(stray)}, {labels.where(stray[ROW])}.{hint} Correct the ids, or remove those rows.",
            argument="human_labels",
        )
    matched = rows.join(candidates, on=keys, nulls_equal=True, maintain_order="left")
    if len(vague := matched.filter(pl.struct(ROW, MODEL).is_duplicated())):
        lacking = [name.removeprefix(REPEAT) for name in _repeats(index) if name not in keys]
        counting = " The sample_number counts an item's rows from 1." if _NUMBER in index.columns else ""
        raise InputError(
            f"There are several samples of {_described(vague.row(0, named=True))}, and {title} does not say which "
            f"sample was labelled. Add the column {listing(lacking)} to the labels.{counting}",
            argument="human_labels",
        )
    return matched


def _with_known_models(
    rows: pl.DataFrame, models: Sequence[str], labels: Labels, has_matches: bool, notes: list[str]
) -> pl.DataFrame:
    """Return the rows with their models spelled as among the scores, without the rows of other models."""
    title = labels.table.title
    if MODEL not in rows.columns:
        rows = rows.with_columns(pl.lit(None, pl.String).alias(MODEL))
    named = rows[MODEL].drop_nulls().unique(maintain_order=True).to_list()
    if len(models) == 1 and (not named or (len(named) == 1 and models[0] == LONE_MODEL)):
        return rows.with_columns(pl.lit(models[0]).alias(MODEL))
    if rows[MODEL].has_nulls():
        place = f" {labels.where(rows.filter(pl.col(MODEL).is_null())[ROW][0])}" if named else ""
        raise InputError(
            f"{title} names no model{place}, but a human label is about one model's answer. Give each label's model "
            f'in a column "model". The models are {listing(models, 6)}.',
            argument="human_labels",
        )
    spellings = {folded(model): model for model in models}
    known = {name: name if name in models else spellings.get(folded(name)) for name in named}
    if others := [name for name, model in known.items() if model is None]:
        if not has_matches and (unlabelled := [model for model in models if model not in known.values()]):
            raise InputError(
                f"{title} has labels for {listing(others, 6)}, but none for {listing(unlabelled, 6)}. Name the models "
                "as the judge's scores do.",
                argument="human_labels",
            )
        notes.append(f"Left out the human labels of {listing(others, 6)}, because no scores have that model.")
    return rows.with_columns(pl.col(MODEL).replace_strict(known, return_dtype=pl.String)).drop_nulls(MODEL)


def _full_items(rows: pl.DataFrame, items: Sequence[str], labels: Labels) -> pl.Series:
    """Return the rows' items with the task in front where the scores have that, as Inspect's and lm_eval's do."""
    known = set(items)
    by_ending = defaultdict(list)
    for item in items:
        parts = item.split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(item)
    full = []
    for row in rows.iter_rows(named=True):
        item = row[ITEM]
        fits = [item] if item in known else by_ending.get(f"{row[TASK]}/{item}" if row.get(TASK) else item, [item])
        if len(fits) > 1:
            raise InputError(
                f"In {labels.table.title}, item {quote(item)} {labels.where(row[ROW])} could be any of "
                f'{listing(sorted(fits), 3)}. Write the ids in that form, or add a column "task".',
                argument="human_labels",
            )
        full.append(fits[0])
    return pl.Series(ITEM, full, pl.String)


def _check_agreement(index: pl.DataFrame, labels: Labels, matched: pl.DataFrame) -> None:
    """Refuse different labels of one sample."""
    distinct = matched.unique([SAMPLE, HUMAN], keep="first", maintain_order=True)
    if len(disputed := distinct.filter(pl.col(SAMPLE).is_duplicated())):
        first, second, *_ = disputed.filter(pl.col(SAMPLE) == disputed[SAMPLE][0]).iter_rows(named=True)
        raise InputError(
            f"{labels.table.title} has different labels for {_described(index.row(first[SAMPLE], named=True))}: "
            f"{first[HUMAN]:g} {labels.where(first[ROW])} and {second[HUMAN]:g} {labels.where(second[ROW])}. Keep one "
            "label for each answer, such as the annotators' mean or their agreed label.",
            argument="human_labels",
        )


def _described(sample: Mapping[str, Any]) -> str:
    """Name a sample for a message, as in: item "q1" of "gpt4" (epoch 2)."""
    words = "an empty item id" if sample[ITEM] is None else f"item {quote(sample[ITEM])}"
    words += "" if sample[MODEL] == LONE_MODEL else f" of {quote(sample[MODEL])}"
    repeats = [
        f"{name.removeprefix(REPEAT)} {value or 'empty'}" for name, value in sample.items() if name.startswith(REPEAT)
    ]
    return f"{words} ({', '.join(repeats)})" if repeats else words
