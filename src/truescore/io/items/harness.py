"""The output of lm-evaluation-harness: a samples file for each task, beside a results file that names the model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from glob import escape
from math import isclose
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from msgspec import Struct

from truescore.errors import InputError, arg, listing, quote
from truescore.io.formats import read_text
from truescore.io.items.context import text_columns
from truescore.io.items.other_columns import QUESTIONS, wants
from truescore.io.items.samples import (
    CONTENT,
    FILE,
    ITEM,
    MODEL,
    RUN,
    SCORE,
    ItemRequest,
    Samples,
    choose_score,
    field_columns,
    parse_json,
)

_SAMPLES_NAME = r"samples_(?P<task>.+?)(?:_(?P<time>\d{4}-\d\d-\d\dT[\d.:-]+))?\.jsonl(?:\.gz)?"
# RULER's metrics are named after context lengths, and an item of another length gets this score.
_DOES_NOT_APPLY = -1


class _TaskConfig(Struct):
    metric_list: list[dict[str, Any]] | None = None


class _Results(Struct):
    """The parts of a results file that are used. Its mappings are by task."""

    model_name: str | None = None
    higher_is_better: dict[str, dict[str, bool | None] | None] = {}
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, _TaskConfig] = {}


@dataclass(frozen=True)
class _Row:
    """One line of a samples file."""

    doc_id: object
    doc_hash: str | None
    # The keys are "metric,filter".
    scores: dict[str, Any]
    fields: dict[str, Any]
    # The question, the answer and the target, where they are needed.
    texts: dict[str, str | None]


@dataclass(frozen=True)
class _TaskFile:
    """One samples file, with the results file that the same run wrote."""

    path: Path
    task: str
    time: str | None
    rows: list[_Row]
    results: _Results

    @property
    def model(self) -> str:
        return self.results.model_name or self.path.resolve().parent.name

    @property
    def score_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.scores))

    def is_perplexity(self, metric: str) -> bool:
        """Return whether the metric is called perplexity, or the task aggregates it as one."""
        entries = self.results.configs.get(self.task, _TaskConfig()).metric_list or []
        return metric == "perplexity" or any(
            entry.get("metric") == metric and entry.get("aggregation") == "perplexity" for entry in entries
        )


def is_harness_output(path: Path) -> bool:
    """Return whether the path is a samples file of lm-evaluation-harness, or a folder that holds some."""
    if path.is_dir():
        return bool(samples_files(path))
    if not re.fullmatch(_SAMPLES_NAME, path.name) or not path.is_file():
        return False
    # A table of the user's may have such a name too.
    return b'"doc_id"' in read_text(path, quote(str(path))).partition(b"\n")[0]


def samples_files(path: Path) -> list[Path]:
    """Return the samples files at any depth of a folder, or the path itself if it is a file."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("samples_*") if re.fullmatch(_SAMPLES_NAME, file.name))


def harness_samples(paths: Sequence[Path], request: ItemRequest) -> Samples:
    """Read one score from all the samples files, leaving out the tasks that do not have it."""
    files = [_read_task_file(path, request) for path in paths]
    score = _choose_common_score(files, request)
    metric = _metric_of(score)
    tables = []
    lacking = []
    notes = []
    mismatches = []
    is_lower_better = False
    for file in files:
        name = next((name for name in file.score_names if score in (name, _metric_of(name))), "")
        rows = [row for row in file.rows if name in row.scores]
        if metric.isdecimal() and any(row.scores[name] == _DOES_NOT_APPLY for row in rows):
            rows = [row for row in rows if row.scores[name] != _DOES_NOT_APPLY]
            notes.append(
                f"Left out the items that score {_DOES_NOT_APPLY} for {metric}, which marks a different context length."
            )
        if not rows:
            lacking.append(file.task)
            continue
        table = _samples_table(file, rows, name, request)
        is_lower_better |= (file.results.higher_is_better.get(file.task) or {}).get(metric) is False
        figure = cast(float, table[SCORE].fill_nan(None).mean() or 0.0)
        if file.is_perplexity(metric) and (table[SCORE] <= 0).all():
            table = table.with_columns(pl.col(SCORE).abs())
            is_lower_better = True
            with np.errstate(over="ignore"):
                figure = float(np.exp(-figure))
            notes.append(
                f"The score is the negative log-likelihood of each item, so lower is better, and {metric} is exp(mean "
                "score)."
            )
        reported = file.results.results.get(file.task, {}).get(name)
        if isinstance(reported, int | float) and not isclose(reported, figure, rel_tol=1e-4, abs_tol=1e-6):
            mismatches.append(
                f"lm_eval reports {reported:.4g} for {quote(file.model)} on {quote(file.task)}, but the samples give "
                f"{figure:.4g}. Either samples are missing from the file, or lm_eval's figure is not a mean over "
                "items."
            )
        tables.append(table)
    if not tables:
        raise InputError(f"No item has a score for {score}. Choose another {arg('score')}.", argument="score")
    if lacking:
        notes.append(f"Left out the tasks that have no {score}: {listing(dict.fromkeys(lacking), 5)}.")
    return Samples(pl.concat(tables, how="diagonal_relaxed"), score, [*notes, *mismatches[:1]], is_lower_better)


def _metric_of(score: str) -> str:
    """Return the metric of a score that is named "metric,filter"."""
    return score.partition(",")[0]


def _choose_common_score(files: Sequence[_TaskFile], request: ItemRequest) -> str:
    """Return the score to read from every task: a metric, with its filter if one was named or is needed."""
    names_by_file = [file.score_names for file in files]
    names = list(dict.fromkeys(name for file_names in names_by_file for name in file_names))
    if not names:
        raise InputError(
            f"{quote(str(files[0].path))} holds no scores. Run lm_eval with --log_samples, and without --predict_only."
        )
    wanted = list(request.scores.values())
    if len(wanted) == 1 and wanted[0] in names:
        return wanted[0]
    # Each task has its own filters, and a metric's name will do where no task has two.
    with_several_filters = {
        metric
        for file_names in names_by_file
        for metric, filters in Counter(map(_metric_of, file_names)).items()
        if filters > 1
    }
    choices = dict.fromkeys(name if _metric_of(name) in with_several_filters else _metric_of(name) for name in names)
    return choose_score(request, list(choices), "this output of lm_eval")


def _read_task_file(path: Path, request: ItemRequest) -> _TaskFile:
    """Read a samples file, and the results file beside it that has the same time in its name."""
    match = re.fullmatch(_SAMPLES_NAME, path.name)
    assert match is not None
    results = _Results()
    if match["time"] and (beside := sorted(path.parent.glob(f"*{escape(match['time'])}.json"))):
        title = quote(str(beside[0]))
        results = parse_json(read_text(beside[0], title), _Results, title)
    return _TaskFile(path, match["task"], match["time"], list(_read_rows(path, request)), results)


def _read_rows(path: Path, request: ItemRequest) -> Iterator[_Row]:
    """Yield the lines of a samples file. Of the document's fields, only the wanted ones keep their values."""
    title = quote(str(path))
    named = {*request.by, request.group}
    for number, line in enumerate(read_text(path, title).splitlines(), 1):
        if not line.strip():
            continue
        row = parse_json(line, dict[str, Any], f"Line {number} of {title}")
        if "doc_id" not in row:
            raise InputError(f"Line {number} of {title} has no doc_id. Write the samples again.")
        # Older versions do not list a row's metrics.
        metrics = row.get("metrics") or [
            name for name, value in row.items() if isinstance(value, int | float) and name != "doc_id"
        ]
        scores = {f"{metric},{row.get('filter', 'none')}": row.get(metric) for metric in metrics}
        doc = row["doc"] if isinstance(row.get("doc"), dict) else {}
        fields = {name: doc[name] if name in named or wants(request.explore, name) else None for name in doc}
        if wants(request.explore, "question") and doc.keys().isdisjoint(QUESTIONS):
            fields["question"] = _texts(row)["question"]
        yield _Row(row["doc_id"], row.get("doc_hash"), scores, fields, _texts(row) if request.needs_texts else {})


def _texts(row: dict[str, Any]) -> dict[str, str | None]:
    """Return a row's prompt, its generated answer if it has one, and its target."""
    # A request for a likelihood is answered by a pair of values, which is no answer to read.
    answers = [response for responses in row.get("resps") or [] for response in responses][:1]
    texts = {"question": _first_text(row.get("arguments")), "answer": next(iter(answers), None)}
    shown = {name: text if isinstance(text, str) else None for name, text in texts.items()}
    return shown | {"target": None if row.get("target") is None else str(row["target"])}


def _first_text(nested: Any) -> Any:
    """Return the first value in nested lists and mappings."""
    if isinstance(nested, list | dict):
        return _first_text(next(iter(nested.values() if isinstance(nested, dict) else nested), None))
    return nested


def _samples_table(file: _TaskFile, rows: Sequence[_Row], score: str, request: ItemRequest) -> pl.DataFrame:
    """Return these rows of a file as a table of samples, refusing a score that is not one number for each item."""
    title = quote(str(file.path))
    ids = [f"{file.task}/{row.doc_id}" for row in rows]
    values = [row.scores[score] for row in rows]
    if not all(isinstance(value, int | float | None) for value in values):
        raise InputError(
            f"In {title}, {_metric_of(score)} holds lists, because lm_eval computes this metric over all items at "
            f"once. Set {arg('score')} to a metric that has one number for each item.",
            argument="score",
        )
    if len(set(ids)) < len(ids):
        raise InputError(
            f"{title} has several rows for one item, and does not say which filter each row is from. Write the "
            "samples again with a newer lm_eval."
        )
    columns = {
        MODEL: file.model,
        FILE: str(file.path),
        RUN: str(file.path.with_name(file.time or file.path.name)),
        ITEM: ids,
        SCORE: pl.Series(values, dtype=pl.Float64, strict=False),
        CONTENT: pl.Series([row.doc_hash for row in rows], dtype=pl.String),
    }
    columns |= text_columns([row.texts for row in rows])
    return pl.DataFrame(columns | field_columns([{**row.fields, "task": file.task} for row in rows], request, title))
