"""Reading item scores, long or wide: from samples to a row for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import (
    Categorical,
    Codes,
    Floats,
    Rows,
    check_distinct,
    check_indexes,
    check_rows,
    factorize,
    frame_columns,
    identifiers,
    missing,
    numbers,
    take,
    vector,
)
from truescore.data.labels import Label, plain
from truescore.data.output import BASELINE, LONE_MODEL, Output
from truescore.data.predictions import Predictions
from truescore.data.row_order import row_codes
from truescore.data.rows import RowFacts, with_rows
from truescore.data.runs import Recipes
from truescore.data.slicing import named_columns, slice_columns, slice_inputs
from truescore.document.serial import json_value
from truescore.errors import Input, InputError, arg, at_row, check_choice, listing, quote
from truescore.formulas.metric import HIGHER, LOWER
from truescore.io.items.labels import id_text
from truescore.io.items.samples import HUMAN
from truescore.io.items.tables import names_items, passes_from_words
from truescore.tasks.inputs import input_of
from truescore.tasks.items.failures import failures_of, items_with_a_score
from truescore.tasks.items.humans import human_inputs, human_scores, labelled_means, optional_scores
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.label_checks import check_label_counts, check_label_scale
from truescore.tasks.items.label_join import joined_labels, sample_index
from truescore.tasks.items.label_randomness import ItemLayout, nonrandom_labels, uneven_sample_notes
from truescore.tasks.items.rank_reading import (
    DATA_SETS,
    HIDES_FAILURES,
    UNCHECKED_RUNS,
    RankFacts,
    rank_note,
    ranks_option,
    why_no_ranks,
)
from truescore.tasks.items.ranks import MEAN_RANK, with_ranks
from truescore.tasks.items.runs import (
    check_no_humans,
    check_not_sliced_by_run,
    has_lucky_runs,
    merged_into_recipes,
    pooled_seed_notes,
    split_into_runs,
    with_runs,
)
from truescore.tasks.items.task import Items
from truescore.tasks.items.traits import ItemRows

_MOST_MODELS_NAMED = 6

# Stored results are told apart by these very words.
UNBOUNDED = "The scores are taken as unbounded."


@dataclass(frozen=True)
class _Samples:
    """Every score of every model, in long form."""

    scores: Floats
    # Each score's model, as a position in `names`.
    models: Codes
    names: list[str]
    # Each score's row in the input, which has `input_rows` in all.
    rows: Rows
    input_rows: int
    # The human score of each, or NaN, where human labels are given.
    human: Floats | None = None


def read_items(given: ItemInputs) -> tuple[Predictions, dict[str, Categorical], ItemRows]:
    """Validate the columns, and return predictions with a row for each item, the items' slices, and their rows."""
    best = "higher" if given.best is None else given.best
    check_choice("best", best, ("higher", "lower"))
    item_columns = list(named_columns(given.item).values())
    check_indexes(
        {Input("score"): given.score, Input("model"): given.model, Input("groups"): given.groups}
        | {Input("run"): given.run}
        | slice_inputs(given.by)
        | human_inputs(given.human)
        | {Input("item", str(position)): column for position, column in enumerate(item_columns)}
    )
    samples = _read_samples(given, has_items=bool(item_columns))
    items = _item_ids(item_columns, samples.input_rows)
    notes = list(given.notes)
    names = DATA_SETS if given.has_data_sets else Items.row_names
    direction = HIGHER if best == "higher" else LOWER
    samples, runs, recipes = _models_and_runs(given, _with_humans(given, samples, items, notes))
    bounds = _score_bounds(given.bounds, samples)
    sliced = slice_columns(given.by, Input("score"), samples.input_rows)
    parts = _split_by_slices(items, sliced, notes)
    # A cell is one model on one item, or on an item's part in one slice.
    cells = parts.codes[samples.rows].astype(np.int64) * len(samples.names) + samples.models
    refusal = why_no_ranks(len(samples.names), given.has_humans, parts is not items)
    if refusal and given.is_ranked:
        raise InputError(refusal, argument="metrics")
    notes += pooled_seed_notes(given, items.codes[samples.rows], samples.models, samples.rows)
    if parts is not items and not _are_parts_even(cells, len(parts.values) * len(samples.names), parts, items):
        raise InputError(
            f"A column of {arg('by')} differs between the samples or models of some items, so those items belong to "
            f"no single slice. If they are different items, add that column to {arg('item')}.",
            argument="by",
        )
    if recipes:
        check_not_sliced_by_run(runs.models, samples.models, parts.codes[runs.rows], parts is not items)
        run_cells = parts.codes[runs.rows].astype(np.int64) * len(runs.names) + runs.models
        # Even where ranks would keep an item that a model lacks, every run needs a score of it.
        scored = run_cells[~np.isnan(runs.scores)]
        kept = _kept_items(replace(given, is_ranked=False), runs, scored, len(parts.values), notes)
    else:
        kept = _kept_items(given, samples, cells, len(parts.values), notes)
    outputs = _outputs_by_model(samples, given.reduced, cells, kept)
    of_runs = _outputs_by_model(runs, given.reduced, run_cells, kept) if recipes else outputs
    first_rows = np.unique(parts.codes, return_index=True)[1][kept]
    ids = items.take(first_rows)
    task = Items(direction, bounds, _fewest_samples(of_runs, ids), row_names=names)
    ranks = RankFacts(len(outputs), refusal=refusal or (HIDES_FAILURES if len(kept) < len(parts.values) else ""))
    if recipes and not ranks.refusal:
        ranks = replace(ranks, refusal=UNCHECKED_RUNS)
    if given.is_ranked:
        scores = samples.scores if given.reduced is None else given.reduced.to_numpy()
        ranks = RankFacts(len(outputs), failures_of(samples.names, cells, scores, direction, given.shared_items))
        seeds = (row_codes(column, Input(column=name))[samples.rows] for name, column in given.seeds.items())
        labels = seeds if runs is samples else [runs.models]
        if any(has_lucky_runs(scores, cells, samples.models, codes) for codes in labels):
            ranks = replace(ranks, has_lucky_runs=True, hides_lucky_runs=not recipes)
    has_no_mean = ranks.failures.are_kept or ranks.hides_lucky_runs
    task = replace(task, ranks=ranks, default_metrics=(MEAN_RANK if has_no_mean else "mean",))
    if not ranks.refusal:
        outputs = with_ranks(outputs, direction)
        notes += rank_note(given.is_ranked, direction, names)
    if (most := max(int(output["samples"].max()) for output in of_runs.values())) > 1:
        counted = f"{most:,}" if task.fewest[2] == most else f"up to {most:,}"
        where = " in each run" if recipes else ""
        notes.append(f"Each {names[0]} has {counted} samples{where}. The intervals count {names[1]}, not samples.")
    if bounds is None and not given.is_only_ranked:
        notes.append(f"{UNBOUNDED} If the scale has limits, give them as {arg('bounds')}.")
    facts = RowFacts(groups=_groups_of_items(given.groups, items, first_rows), row_ids=ids)
    slices = {name: Categorical(column.codes[first_rows], column.values) for name, column in sliced.items()}
    if samples.human is not None:
        check_label_counts(outputs)
        notes += check_label_scale(samples.scores, samples.human, samples.models, bounds, given.bounds is not None)
        notes += uneven_sample_notes(outputs)
        findings = nonrandom_labels(outputs, ItemLayout(first_rows, ids, facts.groups, slices))
        task = replace(task, has_humans=True, label_findings=findings)
    data = Predictions(task, np.arange(len(first_rows)), outputs, notes=tuple(notes))
    places = np.full(len(parts.values), -1)
    places[kept] = np.arange(len(kept))
    layout = ItemRows(places[parts.codes], samples.scores, samples.rows)
    return with_rows(with_runs(data, of_runs, recipes) if recipes else data, facts), slices, layout


def read_sample_index(given: ItemInputs) -> tuple[pl.DataFrame, pl.Series]:
    """Return a row for each sample, with any label from the column `human`, and the items that all models have."""
    item_columns = list(named_columns(given.item).values())
    samples = _read_samples(given, has_items=bool(item_columns))
    items = _item_ids(item_columns, samples.input_rows)
    human = _with_humans(replace(given, labels=None), samples, items, []).human
    cells = items.codes[samples.rows].astype(np.int64) * len(samples.names) + samples.models
    shared = _kept_items(given, samples, cells, len(items.values), [])
    labels = pl.lit(None, pl.Float64) if human is None else pl.Series(human, nan_to_null=True)
    return _index(given, samples, items).with_columns(labels.alias(HUMAN)), _item_texts(items).gather(shared)


def _with_humans(given: ItemInputs, samples: _Samples, items: Categorical, notes: list[str]) -> _Samples:
    """Return the samples with their human labels, from a separate table or from a column beside the scores."""
    if given.labels is not None:
        return replace(samples, human=joined_labels(_index(given, samples, items), given.labels, notes))
    if given.human is None:
        return samples
    is_long = given.model is not None
    human = human_scores(given.human, samples.names, is_long, samples.models, samples.rows, samples.input_rows)
    return replace(samples, human=human)


def _index(given: ItemInputs, samples: _Samples, items: Categorical) -> pl.DataFrame:
    """Return the ids by which a table of labels names each sample."""
    context = {name: column.gather(samples.rows) for name, column in given.context.items()}
    models = pl.Series(samples.names).gather(samples.models)
    return sample_index(models, _item_texts(items).gather(items.codes[samples.rows]), context)


def _item_texts(items: Categorical) -> pl.Series:
    return id_text(pl.Series(items.values.tolist()))


def _models_and_runs(given: ItemInputs, samples: _Samples) -> tuple[_Samples, _Samples, Recipes]:
    """Return the samples by model, the same samples by training run, and the recipes of those runs."""
    runs = samples
    recipes = given.recipes
    if given.run is not None:
        codes, names, recipes = split_into_runs(given, samples.models, samples.names, samples.rows, samples.input_rows)
        runs = replace(samples, models=codes, names=names)
    elif recipes:
        codes, names = merged_into_recipes(samples.models, samples.names, recipes)
        samples = replace(samples, models=codes, names=names)
    check_no_humans(given.has_humans, recipes)
    # Each data set has trainings of its own, so a run means nothing across the data sets that are ranked.
    return samples, runs, Recipes() if given.is_only_ranked else recipes


def _read_samples(given: ItemInputs, has_items: bool) -> _Samples:
    """Return the scores in long form, whether a column names their models or each model has a column."""
    wide = given.score if isinstance(given.score, Mapping) else frame_columns(given.score)
    if given.model is None:
        if not isinstance(given.score, Mapping) and (ids := [name for name in wide or () if names_items(str(name))]):
            raise InputError(
                f"Column {listing(ids)} would be taken for a model. Give it as {arg('item')}, or leave it out.",
                argument="score",
            )
        return _wide_samples({LONE_MODEL: given.score} if wide is None else wide, given.shared_items, given.is_ranked)
    if wide is not None and len(wide) > 1:
        raise InputError(f"With {arg('model')}, give one column as {arg('score')}.", argument="score")
    if not has_items:
        raise InputError(
            f"With {arg('model')}, set {arg('item')} too, so that the models' scores can be paired.", argument="item"
        )
    column = next(iter(wide.values())) if wide else given.score
    scores = _as_scores(column, Input("score"), given.is_ranked)
    models = identifiers(given.model, Input("model"))
    check_rows({Input("score"): len(scores), Input("model"): len(models.codes)})
    # Models are put in the order of their first rows, so that the first is the reference.
    order = np.argsort(np.unique(models.codes, return_index=True)[1])
    names = [str(plain(name)) for name in models.values[order]]
    return _Samples(
        scores,
        np.argsort(order).astype(np.int32)[models.codes],
        _checked_model_names(names),
        np.arange(len(scores)),
        len(scores),
    )


def _wide_samples(columns: Mapping[Any, Any], may_have_gaps: bool, keeps_gaps: bool) -> _Samples:
    """Stack a column for each model into long form. With `may_have_gaps`, missing scores are skipped.

    With `keeps_gaps` they are kept instead, as NaN.
    """
    check_distinct(columns, "models")
    names = _checked_model_names(list(map(str, columns)))
    given = {input_of("score", name): column for name, column in zip(names, columns.values(), strict=True)}
    check_indexes(given)
    vectors = {name: vector(column, name) for name, column in given.items()}
    check_rows({name: len(column) for name, column in vectors.items()})
    rows = {
        name: np.flatnonzero(~missing(column)) if may_have_gaps and not keeps_gaps else np.arange(len(column))
        for name, column in vectors.items()
    }
    scores = [_as_scores(take(column, rows[name]), name, keeps_gaps) for name, column in vectors.items()]
    models = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, scores)))
    return _Samples(
        np.concatenate(scores), models, names, np.concatenate(list(rows.values())), len(next(iter(vectors.values())))
    )


def _as_scores(column: Any, name: Input, keeps_gaps: bool) -> Floats:
    """Return a column as finite floats, where words such as PASS and FAIL are 1 and 0. Kept gaps are NaN."""
    values = vector(column, name)
    if keeps_gaps:
        return optional_scores(values, name, len(values))
    passes = passes_from_words(values) if isinstance(values, pl.Series) else None
    return numbers(values if passes is None else passes, name)


def _checked_model_names(names: list[str]) -> list[str]:
    if not names or BASELINE in names:
        raise InputError(
            f'Give at least one model, and none named "{BASELINE}", which is a reserved name.', argument="score"
        )
    return names


def _item_ids(item_columns: Sequence[Any], rows: int) -> Categorical:
    """Return each row's item, which the columns name together. Without any, each row is an item."""
    columns = [identifiers(column, Input("item")) for column in item_columns]
    for column in columns:
        check_rows({Input("score"): rows, Input("item"): len(column.codes)})
    if len(columns) < 2:
        return columns[0] if columns else Categorical(np.arange(rows, dtype=np.int32), np.arange(rows))
    joint = _combinations([column.codes for column in columns])
    first = np.unique(joint.codes, return_index=True)[1]
    words = (pl.Series(column.values.tolist()).cast(pl.String).gather(column.codes[first]) for column in columns)
    return Categorical(joint.codes, pl.select(pl.concat_str(list(words), separator="/")).to_series().to_numpy())


def _combinations(columns: Sequence[Codes]) -> Categorical:
    """Return a code for each row's combination of the columns' codes."""
    joint = factorize(columns[0])
    for codes in columns[1:]:
        joint = factorize(joint.codes.astype(np.int64) * (int(codes.max()) + 1) + codes)
    return joint


def _varies_within_items(codes: Codes, items: Categorical) -> bool:
    return len(_combinations([items.codes, codes]).values) > len(items.values)


def _split_by_slices(items: Categorical, sliced: Mapping[str, Categorical], notes: list[str]) -> Categorical:
    """Return each row's item, or where items lie in several slices, the part of its item in its slice."""
    varying = {name: column.codes for name, column in sliced.items() if _varies_within_items(column.codes, items)}
    if not varying:
        return items
    notes.append(
        f"Some items occur under several values of {listing(varying)}. Such an item is scored in each of its slices, "
        f"and counts once overall. If they are different items, add that column to {arg('item')}."
    )
    return _combinations([items.codes, *varying.values()])


def _are_parts_even(cells: Rows, size: int, parts: Categorical, items: Categorical) -> bool:
    """Return whether all items have equally many parts, and those equally many samples, so that no mean shifts."""
    parts_of_items = np.bincount(items.codes[np.unique(parts.codes, return_index=True)[1]])
    return not np.ptp(parts_of_items) and not np.ptp(np.bincount(cells, minlength=size))


def _groups_of_items(groups: Any, items: Categorical, first_rows: Rows) -> Categorical | None:
    """Return each item's group, taken from its first row, and refuse an item that is in several."""
    if groups is None:
        return None
    coded = identifiers(groups, Input("groups"))
    check_rows({Input("score"): len(items.codes), Input("groups"): len(coded.codes)})
    if _varies_within_items(coded.codes, items):
        raise InputError(
            f"Some items are in several {arg('groups')}. If those are different items, add that column to "
            f"{arg('item')}.",
            argument="groups",
        )
    return coded.take(first_rows)


def _score_bounds(bounds: Any, samples: _Samples) -> tuple[float, float] | None:
    """Return the given bounds once they are checked, or else 0 and 1 if all scores lie there, or else None."""
    scores = samples.scores
    if bounds is None:
        return (0.0, 1.0) if np.nanmin(scores, initial=0) >= 0 and np.nanmax(scores, initial=0) <= 1 else None
    ends = list(bounds) if isinstance(bounds, Sequence | np.ndarray) else []
    if len(ends) != 2 or not all(isinstance(end, Real) and isfinite(end) for end in ends) or ends[0] >= ends[1]:
        raise InputError(
            f"{arg('bounds')} must be the least and the greatest score, such as 1 and 10.", argument="bounds"
        )
    if len(outside := np.flatnonzero((scores < ends[0]) | (scores > ends[1]))):
        row = int(samples.rows[outside[0]])
        raise Input("score").error(
            f"The score {scores[outside[0]]:g} {at_row(row)} is outside the {arg('bounds')}. Widen the bounds, or fix "
            "the score.",
            row,
        )
    return float(ends[0]), float(ends[1])


def _kept_items(given: ItemInputs, samples: _Samples, cells: Rows, items: int, notes: list[str]) -> Rows:
    """Return the items that every model has, and refuse to leave out any other unless the user allows that.

    Ranks keep an item that only some models have.
    """
    names = samples.names
    nouns = DATA_SETS[1] if given.has_data_sets else "items"
    is_allowed = given.shared_items
    if given.is_ranked:
        cells = cells[~np.isnan(samples.scores)]
        if not len(cells):
            raise InputError("No model has any score. Check the column of scores.", argument="score")
        if not is_allowed:
            return items_with_a_score(cells, len(names), items, nouns, notes)
    item, model = np.divmod(factorize(cells).values, len(names))
    kept = np.flatnonzero(np.bincount(item, minlength=items) == len(names))
    if len(kept) == items:
        return kept
    counts = np.bincount(model, minlength=len(names))
    fewest_first = np.argsort(counts, kind="stable")[:_MOST_MODELS_NAMED]
    each = ", ".join(f"{quote(names[index])} has {counts[index]:,}" for index in fewest_first)
    if not is_allowed or not len(kept):
        remedy = (
            f"Set {arg('shared_items')} to compare the models on the shared {nouns}."
            if len(kept)
            else f"Check the {nouns}' ids."
        )
        if given.has_data_sets and not given.is_ranked:
            remedy += f" Or use {ranks_option()}, which ranks a model last where it has no score."
        raise InputError(
            f"The models were scored on different {nouns}: of {items:,}, {each}, and all share {len(kept):,}. {remedy}",
            argument="shared_items",
        )
    notes.append(f"Only the {len(kept):,} of {items:,} {nouns} that all models share are scored: {each}.")
    return kept


def _outputs_by_model(samples: _Samples, reduced: pl.Series | None, cells: Rows, kept: Rows) -> dict[str, Output]:
    """Return each model's mean score, number of samples and number of passes on each item that is kept."""
    models = len(samples.names)
    scores = samples.scores if reduced is None else reduced.to_numpy()
    passed = samples.scores == 1
    item, model = np.divmod(cells, models)
    place = np.full(item.max() + 1, -1)
    place[kept] = np.arange(len(kept))
    if (is_left_out := (place[item] < 0) | np.isnan(samples.scores)).any():
        item, model, scores, passed = (column[~is_left_out] for column in (item, model, scores, passed))
    cells = model * len(kept) + place[item]
    counts, sums, passes = (
        np.bincount(cells, values, models * len(kept)).reshape(models, -1) for values in (None, scores, passed)
    )
    columns = {"scores": sums / np.where(counts, counts, np.nan), "samples": counts, "passes": passes}
    if samples.human is not None:
        human = samples.human[~is_left_out]
        # "labelled_scores" is the judge's mean on the very samples that have a human label.
        for name, values in (("human", human), ("labelled_scores", scores)):
            columns[name] = labelled_means(values, ~np.isnan(human), cells, counts.size).reshape(models, -1)
    return {
        name: Output({key: column[index] for key, column in columns.items()})
        for index, name in enumerate(samples.names)
    }


def _fewest_samples(outputs: Mapping[str, Output], ids: Categorical) -> tuple[str, Label, int]:
    """Return the model and the item that have the fewest samples, and how many they have."""
    model = min(outputs, key=lambda name: outputs[name]["samples"].min())
    row = int(outputs[model]["samples"].argmin())
    return model, json_value(ids.values[ids.codes[row]]), int(outputs[model]["samples"][row])
