"""The one reader of item scores from files, which joins any number of them into one table."""

import re
from collections.abc import Collection, Sequence
from os.path import commonprefix
from pathlib import Path

import polars as pl

from truescore.errors import InputError, arg, if_flag, listing, plural, quote
from truescore.io.items.file_names import are_named_by_seed, models_of_files
from truescore.io.items.harness import harness_samples, is_harness_output, samples_files
from truescore.io.items.inspect_logs import inspect_samples, is_inspect_log
from truescore.io.items.other_columns import OTHER
from truescore.io.items.samples import (
    CONTENT,
    EACH_FILE,
    FILE,
    ITEM,
    MODEL,
    RUN,
    SCORE,
    TRAINING_RUN,
    ItemRequest,
    Samples,
)
from truescore.io.items.tables import open_item_table, table_samples
from truescore.io.run_columns import run_option

_FOLDER = "(folder)"


def read_item_files(paths: Sequence[str], request: ItemRequest) -> Samples:
    """Read tables, output of lm-evaluation-harness and Inspect logs into one table with a row for each sample."""
    harness_files: list[Path] = []
    logs: list[Path] = []
    parts: list[Samples] = []
    file_models = models_of_files(paths, request.run == EACH_FILE) if len(paths) > 1 else {}
    for given in dict.fromkeys(paths):
        path = Path(given).expanduser()
        if is_harness_output(path):
            harness_files += samples_files(path)
        elif path.is_dir() and (logs_inside := sorted(filter(is_inspect_log, path.iterdir()))):
            logs += logs_inside
        elif path.is_dir() and any(path.rglob("results_*.json")):
            raise InputError(
                f"The folder {quote(given)} holds results of lm_eval but no samples. Run lm_eval again with "
                "--log_samples."
            )
        elif is_inspect_log(path):
            logs.append(path)
        else:
            parts.append(table_samples(open_item_table(given, request), request, given, file_models.get(given)))
    if request.human is not None and (logs or harness_files):
        raise InputError(
            f"Inspect logs and output of lm_eval have no column of human labels. Give the table of labels as "
            f"{arg('human_labels')}.",
            argument="human_labels",
        )
    if logs:
        parts.append(inspect_samples(list(dict.fromkeys(logs)), request))
    if harness_files:
        parts.append(harness_samples(list(dict.fromkeys(harness_files)), request))
    if len(scores := dict.fromkeys(part.score for part in parts if part.score)) > 1:
        raise InputError(
            f"The files hold different scores: {listing(scores)}. Choose one with {arg('score')}.", argument="score"
        )
    notes = [*(f"The score is {quote(score)}." for score in scores), *(note for part in parts for note in part.notes)]
    table = pl.concat((part.table for part in parts), how="diagonal_relaxed").fill_nan(None)
    if FILE in table.columns:
        table = _name_runs_apart(table, notes, are_training_runs=request.run == EACH_FILE)
    if request.run == EACH_FILE and table.n_unique([MODEL, TRAINING_RUN]) == table[MODEL].n_unique():
        raise InputError(
            f"{arg('run')} makes each file a run, but no model has several files with the same items. Give the tables "
            "a column of models, or name the files by model and seed, as in adam_seed1.csv and adam_seed2.csv.",
            argument="run",
        )
    if request.run == EACH_FILE:
        notes += _run_notes(table, set(file_models.values()))
    elif not request.run and are_named_by_seed(paths) and not any(run_option(EACH_FILE) in note for note in notes):
        notes.append(f"The files are named by seed. If they are training runs, set {run_option(EACH_FILE)}.")
    _check_same_items(table)
    table = table if request.is_ranked else _without_failed_samples(table, request, notes)
    is_lower_better = any(part.is_lower_better for part in parts)
    has_data_sets = all(part.has_data_sets for part in parts)
    table_rows = parts[0].table_rows if len(parts) == 1 else None
    unreadable = {name: reason for part in parts for name, reason in part.unreadable.items()}
    table = table.drop([OTHER + name for name in unreadable], strict=False)
    return Samples(table, None, list(dict.fromkeys(notes)), is_lower_better, has_data_sets, table_rows, unreadable)


def _run_notes(table: pl.DataFrame, models: Collection[str]) -> list[str]:
    """Say which files are the runs of each of these models, since that was read from the paths."""
    runs = table.group_by(MODEL, maintain_order=True).agg(pl.col(TRAINING_RUN).unique(maintain_order=True))
    # A long path is cut short in a message, which would hide the part that tells the runs apart.
    start = commonprefix(table[TRAINING_RUN].unique().to_list())  # noqa: RUF071  (it is cut at a separator below)
    shared = len(re.sub(r"[^/\\]*$", "", start))
    return [
        f"The runs of {quote(model)} are {listing([file[shared:] for file in files], 3)}."
        for model, files in runs.iter_rows()
        if model in models and len(files) > 1
    ]


def _name_runs_apart(table: pl.DataFrame, notes: list[str], are_training_runs: bool) -> pl.DataFrame:
    """Rename a model that several files score on the same items, after each one's folder, or else run, or else file.

    With `are_training_runs` the model keeps its name, and that place labels its run.
    """
    folders = {file: str(Path(file).parent) for file in table[FILE].drop_nulls().unique()}
    # A run that wrote one file for the model goes by that file.
    has_several_files = pl.col(RUN).is_not_null() & (pl.col(FILE).n_unique().over(MODEL, RUN) > 1)
    run = pl.when(has_several_files).then(RUN).otherwise(FILE) if RUN in table.columns else pl.col(FILE)
    placed = table.with_columns(pl.col(FILE).replace(folders).alias(_FOLDER), run.alias(RUN))

    labelled = [TRAINING_RUN] if TRAINING_RUN in table.columns else []

    def models_repeated_within(*keys: str) -> list[str]:
        files = placed.group_by(*keys, *labelled, MODEL, ITEM).agg(pl.col(FILE).drop_nulls().n_unique())
        return files.filter(pl.col(FILE) > 1)[MODEL].unique().sort().to_list()

    if not (names := models_repeated_within()) and not are_training_runs:
        return table
    place = (
        pl.when(~pl.col(MODEL).is_in(models_repeated_within(_FOLDER)))
        .then(_FOLDER)
        .when(~pl.col(MODEL).is_in(models_repeated_within(RUN)))
        .then(RUN)
        .otherwise(FILE)
    )
    if are_training_runs:
        label = pl.when(pl.col(MODEL).is_in(names)).then(place).otherwise(pl.lit(""))
        label = pl.coalesce(TRAINING_RUN, label) if labelled else label
        return placed.with_columns(label.alias(TRAINING_RUN)).drop(_FOLDER)
    notes.append(
        f"Several files score {listing(names, 3)} on the same items, so each run counts as a separate model. If the "
        f"files are training runs of one recipe, set {run_option(EACH_FILE)}."
    )
    named = pl.when(pl.col(MODEL).is_in(names)).then(pl.format("{} ({})", MODEL, place)).otherwise(MODEL)
    return placed.with_columns(named.alias(MODEL)).drop(_FOLDER)


def _check_same_items(table: pl.DataFrame) -> None:
    """Refuse runs in which one item's id stands for different questions."""
    if CONTENT not in table.columns:
        return
    versions = table.group_by(ITEM, maintain_order=True).agg(pl.col(CONTENT).drop_nulls().n_unique())
    if len(changed := versions.filter(pl.col(CONTENT) > 1)[ITEM]):
        raise InputError(
            f"The doc_hash or input of {plural(len(changed), 'item')} differs between the runs, such as "
            f"{listing(changed, 3)}, so the models were asked different questions. Run all models on the same version "
            "of the task, with the items in the same order."
        )


def _without_failed_samples(table: pl.DataFrame, request: ItemRequest, notes: list[str]) -> pl.DataFrame:
    """Drop the samples that have no score if the user allows it, and refuse them otherwise."""
    failed = table.filter(pl.col(SCORE).is_null())
    if not len(failed):
        return table
    counted = f"{len(failed):,} of {plural(len(table), 'sample')}"
    if not request.options.drop_missing:
        remedy = if_flag("drop_missing", f", or pass {arg('drop_missing')} to leave them out")
        raise InputError(
            f"{counted} failed and have no score, such as item {quote(failed[ITEM][0])} of {quote(failed[MODEL][0])}. "
            f"Run the failed samples again{remedy}.",
            argument="drop_missing",
        )
    notes.append(
        f"Left out {counted} for lack of a score, so the results look too good if those samples were the hard cases."
    )
    return table.drop_nulls(SCORE)
