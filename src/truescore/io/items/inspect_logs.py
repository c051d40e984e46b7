"""Inspect's logs, as .json or as .eval, which is a zip of JSON files."""

import hashlib
import re
import statistics
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from math import comb, isnan
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace as with_fields

from truescore.errors import InputError, arg, if_flag, listing, quote
from truescore.io import limits
from truescore.io.formats import read_text, reading
from truescore.io.items.context import REPEAT, text_columns
from truescore.io.items.other_columns import wants
from truescore.io.items.samples import (
    CONTENT,
    FILE,
    ITEM,
    MODEL,
    REDUCED,
    RUN,
    SCORE,
    ItemRequest,
    Samples,
    choose_score,
    field_columns,
    parse_json,
)

# Inspect's own values for correct, partial, incorrect and no answer, and the words that it takes for 1 and 0.
_VALUES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# The zip format's number for Zstandard, and the place and layout of the two lengths that end a member's header.
_ZSTD, _LENGTHS_AT, _LENGTHS = 93, 26, "<HH"
# In a log, "eval" is the first object at the top level. In the manifest of `inspect eval-set` it lies a level deeper.
_LOG_START = re.compile(rb'[^{\[]*\{(\s*"\w+"\s*:\s*("[^"]*"|[\w.]+)\s*,)*\s*"eval"\s*:\s*\{')


class _Config(Struct):
    epochs_reducer: list[str] | None = None


class _Eval(Struct):
    model: str
    task: str
    # A retry keeps the task_id, and the tasks of one call share a run_id.
    task_id: str | None = None
    run_id: str | None = None
    config: _Config = field(default_factory=_Config)


class _Score(Struct):
    value: Any = None
    sample_id: str | int | None = None

    def named_values(self, scorer: str) -> dict[str, Any]:
        """Return the value under the scorer's name, or each of several values under scorer.key."""
        if isinstance(self.value, dict):
            return {f"{scorer}.{key}": value for key, value in self.value.items()}
        return {scorer: self.value}


class _Sample(Struct):
    id: str | int
    epoch: int = 1
    input: Any = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    # These are read only for people to label by.
    choices: Any = None
    target: Any = None
    output: Any = None
    attachments: Any = None

    @property
    def texts(self) -> dict[str, str | None]:
        """The question, the model's answer and the target, as a person would need them to label the sample."""
        output = self.output if isinstance(self.output, dict) else {}
        messages = [choice.get("message") for choice in output.get("choices") or []][:1]
        parts = {
            "question": _texts(self.input),
            "choices": _texts(self.choices),
            "answer": _texts(output.get("completion") or messages),
            "target": _texts(self.target),
        }
        stored = {f"attachment://{key}": text for key, text in (self.attachments or {}).items()}
        return {name: "\n".join(stored.get(text, text) for text in texts) or None for name, texts in parts.items()}

    def trimmed(self, with_texts: bool) -> "_Sample":
        """Return the sample without its answer and attachments, which are large, unless its texts are needed."""
        return self if with_texts else with_fields(self, output=None, attachments=None)

    @property
    def values(self) -> dict[str, Any]:
        """The values that all scorers gave the sample, by the score's name."""
        scores = (self.scores or {}).items()
        return {name: value for scorer, score in scores for name, value in score.named_values(scorer).items()}

    @property
    def question_hash(self) -> str | None:
        """A hash of the input where the id is a number, since that may be only the sample's position."""
        if self.input is None or isinstance(self.id, str):
            return None
        # Each message has an id of its own, which changes from run to run.
        messages = self.input if isinstance(self.input, list) else [self.input]
        texts = [text for message in messages for text in _texts(message)]
        return hashlib.sha256(ascii(texts).encode()).hexdigest()


class _Reduction(Struct):
    """The score that Inspect itself gave each item, by one scorer and one reducer of the epochs."""

    scorer: str
    samples: list[_Score]
    reducer: str | None = None


class _Log(Struct):
    eval: _Eval
    status: str = "started"
    samples: list[_Sample] | None = None
    reductions: list[_Reduction] | None = None

    @property
    def score_names(self) -> list[str]:
        return list(dict.fromkeys(name for sample in self.samples or [] for name in sample.values))

    @property
    def reducer(self) -> str | None:
        """The first reducer of the epochs, or None if the mean is among them."""
        reducers = self.eval.config.epochs_reducer
        return reducers[0] if reducers and "mean" not in reducers else None


def is_inspect_log(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return path.suffix.lower() == ".eval"
    with reading(quote(str(path))), path.open("rb") as file:
        start = file.read(1000)
    return bool(_LOG_START.match(start)) and (b'"version"' in start or b'"task"' in start)


def inspect_samples(paths: Sequence[Path], request: ItemRequest) -> Samples:
    """Read one score from all the logs, leaving out those that were retried and those that do not have it."""
    logs = {path: _read_log(path, request.needs_texts or wants(request.explore, "question")) for path in paths}
    notes = []
    if request.needs_repeats and (reduced := [log for log in logs.values() if log.reducer]):
        notes.append(
            "A human label is about one answer, so the epochs of each item are combined by their mean, and not by "
            f"{quote(reduced[0].reducer)} as in the log."
        )
        for log in reduced:
            log.eval.config.epochs_reducer = None
    if retried := _retried(logs):
        notes.append(f"Left out the unfinished logs that were retried: {listing(map(str, retried), 3)}.")
        logs = {path: log for path, log in logs.items() if path not in retried}
    names = {path: _checked_score_names(log, quote(str(path)), request) for path, log in logs.items()}
    choices = list(dict.fromkeys(name for log_names in names.values() for name in log_names))
    score = choose_score(request, choices, quote(str(next(iter(logs)))) if len(logs) == 1 else "these Inspect logs")
    if lacking := [f"{log.eval.task} of {log.eval.model}" for path, log in logs.items() if score not in names[path]]:
        notes.append(f"Left out the tasks that have no {score}: {listing(dict.fromkeys(lacking), 5)}.")
    logs = {path: log for path, log in logs.items() if score in names[path]}
    notes += [
        f"As in the log, the epochs of each item are combined by {quote(log.reducer)} for {quote(log.eval.model)}, "
        "not by their mean."
        for log in logs.values()
        if log.reducer
    ]
    tables = [_samples_table(path, log, score, request) for path, log in logs.items()]
    return Samples(pl.concat(tables, how="diagonal_relaxed"), score, notes)


def _retried(logs: dict[Path, _Log]) -> list[Path]:
    """Return the unfinished logs whose task_id has a finished log or a later one. Their names start with the time."""
    attempts = defaultdict(list)
    for path in sorted(logs, key=lambda path: (logs[path].status == "success", path.name)):
        header = logs[path].eval
        attempts[header.task_id or path, header.task, header.model].append(path)
    return [path for paths in attempts.values() for path in paths[:-1] if logs[path].status != "success"]


def _checked_score_names(log: _Log, title: str, request: ItemRequest) -> list[str]:
    """Return the names of a log's scores, refusing a log that has none or is unfinished."""
    if log.status != "success" and not request.options.drop_missing:
        remedy = if_flag("drop_missing", f", or pass {arg('drop_missing')} to score the samples in the log")
        raise InputError(
            f'{title} has the status {quote(log.status)}, so samples may be missing. Finish the run with "inspect '
            f'eval-retry"{remedy}.',
            argument="drop_missing",
        )
    if not (names := log.score_names):
        raise InputError(
            f'{title} holds no scored samples. Score the log with "inspect score", and keep the samples in the log.'
        )
    return names


def _samples_table(path: Path, log: _Log, score: str, request: ItemRequest) -> pl.DataFrame:
    """Return a log as a table with a row for each item and epoch."""
    title = quote(str(path))
    samples = log.samples or []
    columns = {
        MODEL: log.eval.model,
        FILE: str(path),
        RUN: log.eval.run_id or str(path),
        ITEM: [f"{log.eval.task}/{sample.id}" for sample in samples],
        SCORE: pl.Series([_as_number(sample.values.get(score), title) for sample in samples], dtype=pl.Float64),
        CONTENT: pl.Series([sample.question_hash for sample in samples], dtype=pl.String),
    }
    if request.needs_repeats:
        columns[f"{REPEAT}epoch"] = [str(sample.epoch) for sample in samples]
    if request.needs_texts:
        columns |= text_columns([sample.texts for sample in samples])
    if log.reducer:
        by_item = _reduced_scores(log, log.reducer, score, title)
        columns[REDUCED] = pl.Series([by_item.get(sample.id) for sample in samples], dtype=pl.Float64)
    fields = [{"task": log.eval.task, **(sample.metadata or {})} for sample in samples]
    if wants(request.explore, "question"):
        fields = [{"question": sample.texts["question"]} | known for sample, known in zip(samples, fields, strict=True)]
    table = pl.DataFrame(columns | field_columns(fields, request, title))
    # An item with too few scored epochs for its reducer counts as failed.
    return table.with_columns(pl.when(pl.col(REDUCED).is_not_null()).then(SCORE)) if log.reducer else table


def _reduced_scores(log: _Log, reducer: str, score: str, title: str) -> dict[Any, float | None]:
    """Return each item's score over its epochs: as the log records it, or else by applying the named reducer."""
    # The recorded scores also cover a reducer of the user's own, and parameters that its name leaves out.
    recorded = {
        item.sample_id: _as_number(values[score], title)
        for reduction in log.reductions or []
        if reduction.reducer == reducer
        for item in reduction.samples
        if score in (values := item.named_values(reduction.scorer))
    }
    if recorded:
        return recorded
    epochs = defaultdict(list)
    for sample in sorted(log.samples or [], key=lambda sample: sample.epoch):
        if _as_number(value := sample.values.get(score), title) is not None:
            epochs[sample.id].append(value)
    return {item: _reduce_epochs(reducer, values, title) for item, values in epochs.items()}


def _reduce_epochs(reducer: str, values: Sequence[Any], title: str) -> float | None:
    """Apply one of Inspect's built-in reducers to an item's values. Return None if it needs more of them."""
    numbers = [_as_number(value, title) or 0.0 for value in values]
    if reducer == "mode":
        return _as_number(statistics.mode(values), title)
    if reducer == "median":
        return statistics.median(numbers)
    if reducer == "max":
        return max(numbers)
    if not (match := re.fullmatch(r"(at_least|pass_at|pass_k)_(\d+)", reducer)):
        raise InputError(
            f"{title} combines its epochs by {quote(reducer)}, but does not record the combined scores. Score the log "
            'again with "inspect score".'
        )
    k = int(match[2])
    passes = sum(number >= 1 for number in numbers)
    if match[1] == "at_least":
        return float(passes >= k)
    if not (subsets := comb(len(numbers), k)):
        return None
    return comb(passes, k) / subsets if match[1] == "pass_k" else 1 - comb(len(numbers) - passes, k) / subsets


def _texts(content: Any) -> list[str]:
    """Return the texts of a chat message or of a part of one, without ids and attachments."""
    if isinstance(content, list):
        return [text for part in content for text in _texts(part)]
    if isinstance(content, dict):
        return _texts(content.get("content", content.get("text")))
    return [content] if isinstance(content, str) else []


def _as_number(value: Any, title: str) -> float | None:
    """Return a scorer's value as the number that Inspect takes it for, or None if the sample was not scored."""
    if value is None:
        return None
    try:
        number = float(_VALUES.get(value, _VALUES.get(value.lower(), value)) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(
            f"{title} has the score {quote(value)}, which is neither a number nor one of the grades C, P, I and N. "
            f"Choose another {arg('score')}.",
            argument="score",
        ) from None
    return None if isnan(number) else number


def _read_log(path: Path, with_texts: bool) -> _Log:
    title = quote(str(path))
    if path.suffix.lower() != ".eval":
        log = parse_json(read_text(path, title), _Log, title)
        log.samples = log.samples and [sample.trimmed(with_texts) for sample in log.samples]
        return log
    with reading(title), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, file, title, with_texts)
        except (zipfile.BadZipFile, KeyError, NotImplementedError, struct.error) as error:
            raise InputError(f"{title} is not a whole Inspect log ({error}). Copy the file again.") from None


def _read_archive(archive: zipfile.ZipFile, file: BinaryIO, title: str, with_texts: bool) -> _Log:
    """Assemble a log from the members of a .eval file: its header, a file for each sample, and the reductions."""
    # A sample that was run again is stored again, and the later one counts.
    members = {member.filename: member for member in archive.infolist()}

    def content(name: str) -> bytes:
        return _decompress(archive, file, members[name], title)

    log = parse_json(content("header.json" if "header.json" in members else "_journal/start.json"), _Log, title)
    sample_files = [name for name in members if name.startswith("samples/") and name.endswith(".json")]
    log.samples = [parse_json(content(name), _Sample, title).trimmed(with_texts) for name in sample_files]
    log.samples.sort(key=lambda sample: (str(sample.id), sample.epoch))
    if log.reducer and "reductions.json" in members:
        log.reductions = parse_json(content("reductions.json"), list[_Reduction], title)
    return log


def _decompress(archive: zipfile.ZipFile, file: BinaryIO, member: zipfile.ZipInfo, title: str) -> bytes:
    """Return the content of one member of a zip archive, which may be compressed with Zstandard."""
    limits.check_text_size(member.file_size, title)
    if member.compress_type != _ZSTD:
        return archive.read(member)
    # Python's zipfile learns Zstandard only in 3.14.
    import pyarrow

    file.seek(member.header_offset + _LENGTHS_AT)
    file.seek(sum(struct.unpack(_LENGTHS, file.read(struct.calcsize(_LENGTHS)))), 1)
    content: bytes = pyarrow.decompress(file.read(member.compress_size), member.file_size, "zstd", asbytes=True)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename} is damaged")
    return content
