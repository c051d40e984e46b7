"""Item scores in a table: long, with a row for each model and item, or wide, with a column for each model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from truescore.data import cells
from truescore.data.output import LONE_MODEL
from truescore.data.runs import names_runs
from truescore.errors import InputError, arg, listing, plural, quote
from truescore.io import remedies
from truescore.io.items.context import table_context
from truescore.io.items.other_columns import POSITION, QUESTIONS, other_names, sample_columns
from truescore.io.items.samples import (
    EACH_FILE,
    FILE,
    GROUP,
    HUMAN,
    ITEM,
    MODEL,
    SCORE,
    SEED,
    TRAINING_RUN,
    TYPED_ID,
    ItemRequest,
    Samples,
    humans_of_models,
)
from truescore.io.searchable import file_features
from truescore.io.table import DOUBTFUL_LABELS, FileTable

SCORE_NAMES = ("score", "correct", "is_correct", "passed", "pass", "reward", "acc", "accuracy", "success", "grade")
_ITEM_NAMES = r"(item|question|task|problem|example|doc|instance|prompt)[ _]?id|item|id|testidx"
_DATA_SET_NAMES = r"data[ _.-]?sets?([ _.-]?(name|id))?"
_SETS_OF_ITEMS = r"(sub)?(task|set|ject)|dataset|benchmark|category|split|domain|lang(uage)?|method|system|metric|judge"
_SETS_OF_ITEMS += r"|model|llm|agent|checkpoint|variant|version|config|(model|run|system)[ _]?(name|id)|filter|doc_hash"
_SETS_OF_ITEMS += r"|(task|dataset)[ _]?name|template|prompt[ _]?(idx|name|template|version)"
# These are promptfoo's columns, and its failureReason for a call that gave no answer to grade.
_PROVIDER, _PROVIDER_LABEL, _PROMPT, _TEST = "provider.id", "provider.label", "promptIdx", "testIdx"
_FAILURE_REASON, _ERROR = "failureReason", 2
# lighteval numbers each task's items from 0.
_LIGHTEVAL_ITEM = ("doc.task_name", "doc.id")
# A frame's nested fields are columns only on request, and these are the ones that tell models and items apart.
NESTED_NAMES = (_PROVIDER, _PROVIDER_LABEL, *_LIGHTEVAL_ITEM, "model", "task", "dataset", "subset", "split")
_PASS_WORDS = ["pass", "passed", "correct", "success"]
_FAIL_WORDS = ["fail", "failed", "incorrect", "wrong", "failure"]
# C and I are Inspect's grades. Its P, for partly correct, is left out, since people also write P for pass.
_LABEL_WORDS = dict.fromkeys([*_PASS_WORDS, "true", "yes", "y", "c"], "1")
_LABEL_WORDS |= dict.fromkeys([*_FAIL_WORDS, "false", "no", "n", "i"], "0")
_HUMAN_NAMES = r"human([ _]?(label|score|grade|rating))?"
# Beside the models' columns, these would be taken for one more model.
_NO_MODELS = r"(.*[ _])?(id|idx|index|no|number|trial|epoch|sample|seed|run|attempt|repeat|n|tokens|time|year)"


@dataclass(frozen=True)
class ItemColumns:
    """The columns that a table has for each role, and what the user should know about them."""

    # Each model's column of scores, as in `ItemRequest`.
    scores: dict[str, str]
    # Each row's model, which may be made of several columns.
    models: pl.Series | None
    items: list[str]
    group: list[str]
    # The columns to slice by, under the names that were asked for.
    slices: dict[str, str]
    # The note that says which column has which role.
    summary: str
    notes: list[str]


def open_item_table(path: str, request: ItemRequest) -> FileTable:
    """Open a file of item scores, whose header is the row that holds the requested columns."""
    named = (*request.scores.values(), *request.items, *filter(None, [request.model]), *request.human_columns)
    return FileTable(path, replace(request.options, expected=(*named, *SCORE_NAMES), named=named))


def item_columns(table: FileTable, request: ItemRequest, is_among_several: bool = False) -> ItemColumns:
    """Find and load the columns of a file or frame, and refuse rows that would be pooled though they differ in kind."""
    slices = {name: table.find(name) for name in request.by}
    group = [table.find(request.group)] if request.group else []
    humans = list(map(table.find, request.human_columns))
    run = _run_column(table, request)
    model, items, scores = _find_columns(table, request, {*slices.values(), *group, *humans, *run})
    if both := [name for name in humans if name in scores.values()]:
        raise InputError(
            f"Column {quote(both[0])} is given as both {arg('score')} and {arg('human')}. Give the judge's scores as "
            f"{arg('score')}, and the human labels as {arg('human')}.",
            argument="human",
        )
    if not items and (model or is_among_several):
        has_runs = run or any(map(names_runs, table.names))
        overall = " One overall score for each run is not enough, since it hides the luck of the test items."
        raise InputError(
            f"It is not evident which column of {table.title} names the item. That column is needed to pair the "
            f"models' scores, so name it with {arg('item')}. The columns are {listing(table.names, 40)}."
            f"{overall if has_runs else ''}",
            argument="item",
        )
    table.load([*scores.values(), *slices.values(), *humans], [*items, *model, *group])
    taken = {*model, *items, *scores.values(), *slices.values(), *group, *humans, *run}
    models = _model_names(table, model[0], taken) if model else None
    if (errors := _error_rows(table)) is not None and not request.options.drop_missing:
        raise InputError(
            f"{errors.sum():,} of {plural(len(errors), 'row')} of {table.title} are errors with no answer to score, "
            f"the first {table.where(errors)}. Run the failed items again, or {remedies.leave_rows_out()}.",
            argument="drop_missing",
        )
    keys = [*map(table.ids, items), *([] if models is None else [models])]
    notes = _check_items_apart(table, keys, taken, bool(request.items)) if items else []
    roles = {"scores": list(scores.values()), "model": model, "item": items, "run": run}
    summary = "Columns: " + "; ".join(f"{role} {listing(names, 8)}" for role, names in roles.items() if names) + "."
    notes += _pooled_splits(table, taken) + ([] if request.needs_repeats else _unused_labels(table, taken))
    return ItemColumns(scores, models, items, group, slices, summary, notes)


def table_samples(table: FileTable, request: ItemRequest, path: str, file_model: str | None) -> Samples:
    """Read a table as a row for each sample. Among several files, `file_model` names the model if no column does."""
    columns = item_columns(table, request, file_model is not None)
    values = {name: read_scores(table, column) for name, column in columns.scores.items()}
    if (errors := _error_rows(table)) is not None:
        values = {name: column.set(errors, None) for name, column in values.items()}
    ids = [table.ids(name) for name in columns.items]
    models = [] if columns.models is None else [columns.models]
    groups = [table.ids(name) for name in columns.group]
    has_gaps = request.is_ranked or (request.may_have_gaps and len(values) > 1)
    runs = [table.ids(name) for name in _run_column(table, request)]
    rows = table.complete_rows([*ids, *models, *groups, *([] if has_gaps else values.values())])
    shared = {ITEM: _item_names(table, ids)} | {name: table.slices(column) for name, column in columns.slices.items()}
    typed_ids = ids or [pl.int_range(len(table.positions), eager=True)]
    shared |= {f"{TYPED_ID} {position}": column for position, column in enumerate(typed_ids)}
    shared |= {GROUP: groups[0]} if groups else {}
    shared |= table_context(table, columns.scores.values(), request.needs_texts) if request.needs_repeats else {}
    shared |= {TRAINING_RUN: runs[0]} if runs else {}
    taken = {*columns.scores.values(), *columns.items, *columns.group}
    taken |= {column.name for column in (*models, *runs)}
    shared |= {SEED + name: column for name, column in seed_columns(table, taken).items()}
    to_search = other_names(table, request.explore, not_searched(taken, columns.items))
    others = file_features(table, to_search, are_named=request.explore is not True)
    shared |= sample_columns(others.columns, file_model is not None) | {POSITION: pl.Series(table.positions)}
    if file_model and LONE_MODEL in values:
        values = {file_model: values[LONE_MODEL]}
    frames = [
        pl.DataFrame(shared | {SCORE: column, MODEL: models[0].cast(pl.String) if models else name})
        for name, column in values.items()
    ]
    if request.human is not None:
        frames = _with_humans(frames, table, request.human, list(values))
    joined = pl.concat(frame if rows is None else frame[rows] for frame in frames)
    if has_gaps and not request.is_ranked:
        joined = joined.drop_nulls(SCORE)
    if request.run and not runs:
        joined = joined.with_columns(pl.lit(path).alias(TRAINING_RUN))
    elif file_model and not models and not runs:
        joined = joined.with_columns(pl.lit(path).alias(FILE))
    return Samples(
        joined,
        notes=[columns.summary, *columns.notes, *table.notes],
        has_data_sets=names_data_sets(columns.items),
        table_rows=len(table.positions) + table.skipped_rows,
        unreadable=others.unreadable,
    )


def not_searched(taken: set[str], items: Sequence[str]) -> set[str]:
    """Return the columns with a role that hold no weak spots. An item's question or task may, though it is an id."""
    telling = (
        name
        for name in items
        if _last_key(name) in QUESTIONS or (len(items) > 1 and re.fullmatch(_SETS_OF_ITEMS, _last_key(name)))
    )
    return taken.difference(telling)


def _with_humans(
    frames: list[pl.DataFrame], table: FileTable, human: str | Mapping[str, str], names: list[str]
) -> list[pl.DataFrame]:
    """Add the human labels to the frames, which hold all the table's rows for each column of scores."""
    if isinstance(human, Mapping):
        names = [name for frame in frames for name in frame[MODEL].drop_nulls().unique(maintain_order=True)]
    columns = {name: read_labels(table, table.find(column)) for name, column in humans_of_models(human, names).items()}
    if not isinstance(human, Mapping):
        return [frames[0].with_columns(columns[names[0]].alias(HUMAN))]
    labels = pl.coalesce(pl.when(pl.col(MODEL) == name).then(column) for name, column in columns.items())
    return [frame.with_columns(labels.alias(HUMAN)) for frame in frames]


def _run_column(table: FileTable, request: ItemRequest) -> list[str]:
    """Return the column of training runs, or none if there are no runs or each file is a run."""
    is_each_file = request.run == EACH_FILE and table.get(EACH_FILE) is None
    return [table.find(request.run)] if request.run and not is_each_file else []


def seed_columns(table: FileTable, taken: set[str]) -> dict[str, pl.Series]:
    """Return as text the columns outside `taken` that are named like seeds or runs."""
    columns = {name: table.raw(name) for name in table.names if names_runs(name) and name not in taken}
    return {name: column.cast(pl.String) for name, column in columns.items() if not column.dtype.is_nested()}


def _find_columns(
    table: FileTable, request: ItemRequest, taken: set[str]
) -> tuple[list[str], list[str], dict[str, str]]:
    """Return the column of models if any, the columns of the item, and each model's column of scores."""
    model = table.find(request.model) if request.model else _evident_model(table)
    items = [table.find(name) for name in request.items]
    if set(_LIGHTEVAL_ITEM) <= set(table.names) and items in ([], [_LIGHTEVAL_ITEM[1]]):
        items = list(_LIGHTEVAL_ITEM)
    items = items or _evident_item(table, taken)
    if request.is_ranked and not items:
        candidates = [name for name in table.names if names_data_sets([name]) and name not in {model, *taken}]
        items = candidates if len(candidates) == 1 else []
    scores = {name: table.find(column) for name, column in request.scores.items()}
    are_models_named = bool(scores) and LONE_MODEL not in scores
    if model and not request.model and (are_models_named or not items) and table.raw(model).n_unique() == 1:
        # A column with one model neither overrides the user's names nor needs items to be paired by.
        taken = taken | {model}
        model = None
    if not scores:
        columns = _evident_scores(table, {model, *items, *taken}, model)
        scores = {column if len(columns) > 1 else LONE_MODEL: column for column in columns}
    if model and len(scores) > 1:
        raise InputError(
            f"The table has a column of models, so only one column can hold the scores. Give one {arg('score')}.",
            argument="score",
        )
    return [model] if model else [], items, scores


def _evident_model(table: FileTable) -> str | None:
    """Return the column that is called model, or else promptfoo's provider, or else a nested model, or None."""
    return table.get_exact("model") or table.get(_PROVIDER) or table.get("model")


def _model_names(table: FileTable, column: str, taken: set[str]) -> pl.Series:
    """Return each row's model. A provider of promptfoo's that has several labels or prompts is a model for each."""
    names = table.ids(column)
    if names.dtype == pl.String:
        (names,) = table.one_spelling([names])
    if column not in (_PROVIDER, _PROVIDER_LABEL):
        return names
    for part, form in ((_PROVIDER_LABEL, "{} ({})"), (_PROMPT, "{} (prompt {})")):
        if part in table.names and part not in taken:
            rows = pl.DataFrame({MODEL: names.cast(pl.String), part: table.raw(part).cast(pl.String).replace("", None)})
            is_needed = pl.col(part).is_not_null() & (pl.col(part).n_unique().over(MODEL) > 1)
            names = rows.select(pl.when(is_needed).then(pl.format(form, MODEL, part)).otherwise(MODEL)).to_series()
    return names.alias(column)


def _error_rows(table: FileTable) -> pl.Series | None:
    """Return whether each row is a call that promptfoo marks as an error, or None if no row is."""
    if not {_FAILURE_REASON, _TEST} <= set(table.names):
        return None
    errors = table.raw(_FAILURE_REASON).cast(pl.Int64, strict=False).eq_missing(_ERROR)
    return errors if errors.any() else None


def _item_names(table: FileTable, ids: list[pl.Series]) -> pl.Series:
    """Return each row's item as text: its ids joined by slashes, or its place in the file if it has none."""
    if not ids:
        lines = range(table.line(0), table.line(len(table.positions) - 1) + 1)
        # Asking for each row's line is slow, and is needed only where some lines hold no row.
        if len(lines) == len(table.positions):
            return f"{table.place} " + pl.int_range(lines.start, lines.stop, eager=True).cast(pl.String)
        return pl.Series([f"{table.place} {table.line(row)}" for row in range(len(table.positions))])
    return pl.select(pl.concat_str([column.cast(pl.String) for column in ids], separator="/")).to_series()


def _check_items_apart(table: FileTable, keys: list[pl.Series], taken: set[str], is_stated: bool) -> list[str]:
    """Refuse ids that start again under a column such as the task, or return a note if the user named the item.

    One task's items would otherwise be taken for samples of another's.
    """
    rows = pl.DataFrame({str(position): key for position, key in enumerate(keys)})
    candidates = [name for name in table.names if re.fullmatch(_SETS_OF_ITEMS, _last_key(name))]
    distinct = rows.n_unique() if candidates else len(rows)
    notes: list[str] = []
    for name in candidates if distinct < len(rows) else ():
        is_lm_eval_filter = name == "filter" and "doc_id" in table.names
        if (name in taken and not is_lm_eval_filter) or rows.with_columns(part=table.raw(name)).n_unique() == distinct:
            continue
        seen = f"The same item id occurs under several values of column {quote(name)}"
        if is_lm_eval_filter:
            raise InputError(
                f"{seen}, but scores from different filters are never mixed. Keep the rows of one filter, or give "
                f"{quote(name)} as {arg('model')}.",
                argument="model",
                column=name,
            )
        if not is_stated:
            raise InputError(
                f"{seen}. If the rows are different items, give both the id column and {quote(name)} as "
                f"{arg('item')}. If the rows are samples of one item, give only the id column as {arg('item')}. To "
                f"compare or slice by {quote(name)}, give that column as {arg('model')} or {arg('by')}.",
                argument="item",
                column=name,
            )
        notes.append(f"{seen}, and those rows count as samples of one item.")
    return notes[:1]


def _pooled_splits(table: FileTable, taken: set[str]) -> list[str]:
    """Return a note for each column of splits that has several values and no role."""
    splits = {name: table.raw(name) for name in table.names if _last_key(name) == "split" and name not in taken}
    return [
        f"The splits {listing(column.drop_nulls().unique(maintain_order=True), 5)} are scored together. To see each "
        f"split, give {quote(name)} as {arg('by')}."
        for name, column in splits.items()
        if column.drop_nulls().n_unique() > 1
    ]


def _unused_labels(table: FileTable, taken: set[str]) -> list[str]:
    """Return a note on the first column that is named like human labels and has no role."""
    return [
        f"Column {quote(name)} was not used. If it holds human labels, give it as {arg('human')} to correct the scores."
        for name in table.names
        if re.fullmatch(_HUMAN_NAMES, name.lower()) and name not in taken
    ][:1]


def _last_key(name: str) -> str:
    """Return a column's name in lower case, without the path that leads to a nested one."""
    return name.rpartition(".")[2].lower()


def read_scores(table: FileTable, name: str) -> pl.Series:
    """Return a column of numbers, truth values or words such as PASS and FAIL as floats."""
    if (passed := passes_from_words(table.raw(name))) is not None:
        table.notes.append(f"In column {quote(name)}, words that mean pass score 1, and words that mean fail score 0.")
        return passed
    return table.numbers_or_truth_values(name).cast(pl.Float64)


def passes_from_words(column: pl.Series) -> pl.Series | None:
    """Return 1 for a word such as PASS and 0 for one such as FAIL, or None if the column holds anything else."""
    if column.dtype != pl.String:
        return None
    words = cells.without_missing_words(column).str.strip_chars().str.to_lowercase()
    if not words.count() or not words.is_in([*_PASS_WORDS, *_FAIL_WORDS]).all():
        return None
    return words.is_in(_PASS_WORDS).cast(pl.Float64)


def read_labels(table: FileTable, name: str) -> pl.Series:
    """Return a column of human labels as floats, with null where nobody labelled."""
    column = table.raw(name)
    if column.dtype != pl.String:
        return table.numbers(name).cast(pl.Float64)
    words = labels_in_digits(column)
    labels = words.cast(pl.Float64, strict=False)
    is_unread = words.is_not_null() & ~labels.is_finite().fill_null(False)
    if not is_unread.any():
        return labels
    # The table's own parser knows decimal commas and the like.
    if table.holds_numbers(name) and (labels := table.numbers(name)).dtype.is_numeric():
        return labels.cast(pl.Float64)
    raise InputError(
        f"Column {quote(name)} of {table.title} has {quote(column.filter(is_unread)[0])} {table.where(is_unread)}. "
        "Write each human label as a number, or as PASS or FAIL. Leave the cell empty if nobody labelled the answer.",
        column=name,
    )


def labels_in_digits(column: pl.Series) -> pl.Series:
    """Return human labels with 1 and 0 for words such as PASS and FAIL, and with null for what is empty."""
    words = cells.without_missing_words(cells.without_missing_words(column), ["", *DOUBTFUL_LABELS])
    return words.str.to_lowercase().replace_strict(_LABEL_WORDS, default=words)


def names_items(name: str) -> bool:
    """Return whether a column of this name usually holds the ids of items."""
    return bool(re.fullmatch(_ITEM_NAMES, name.lower()))


def names_data_sets(columns: Sequence[object]) -> bool:
    """Return whether items that the columns of these names identify are evidently data sets."""
    return len(columns) == 1 and bool(re.fullmatch(_DATA_SET_NAMES, str(columns[0]).lower()))


def _evident_item(table: FileTable, taken: set[str]) -> list[str]:
    """Return the one column, outside `taken`, that evidently names the item, or none. Several are refused."""
    if {_TEST, _PROMPT} <= set(table.names):
        return [_TEST]
    candidates = [name for name in table.names if names_items(name) and name not in taken]
    if not candidates or candidates[0].lower() == "id":
        # A bare id may number the samples of each question.
        asked = (name for name in table.names if name.lower() in QUESTIONS and name not in taken)
        candidates += [
            name
            for name in asked
            if table.raw(name).is_duplicated().any()
            and not any(table.raw(column).is_duplicated().any() for column in candidates)
        ]
    if len(candidates) > 1:
        raise InputError(
            f"Any of the columns {listing(candidates)} could name the item. Choose with {arg('item')}.", argument="item"
        )
    return candidates


def _evident_scores(table: FileTable, taken: set[str | None], model: str | None) -> list[str]:
    """Return the one column that is named like a score, or else all outside `taken` if each could be a model's."""
    rest = [name for name in table.names if name not in taken]
    named = [name for name in rest if name.lower() in SCORE_NAMES]
    if len(named) == 1:
        return named
    table.load(rest)
    are_scores = all(table.holds_numbers(name) or table.feature(name).dtype == pl.Boolean for name in rest)
    is_wide = rest and not named and are_scores and not any(re.fullmatch(_NO_MODELS, name.lower()) for name in rest)
    if not is_wide or (model and len(rest) > 1):
        raise InputError(
            f"It is not evident which column of {table.title} holds the scores. Name the column with {arg('score')}, "
            f"or name one column for each model. The columns are {listing(table.names, 40)}.{table.header_doubts()}",
            argument="score",
        )
    return rest
