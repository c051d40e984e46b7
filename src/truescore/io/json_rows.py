"""JSON Lines, a JSON list of rows, or a document that holds rows.

Python's parser takes whatever Python writes, NaN and long numbers included.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain
from typing import Any, TypeAlias

import polars as pl

from truescore.data import cells
from truescore.errors import InputError, listing, quote
from truescore.io import limits
from truescore.io.json_document import MAX_DEPTH, Row, find_table
from truescore.io.source import ReadOptions, Source, frame_source, with_matrices

KeyPath: TypeAlias = tuple[str, ...]
_START = re.compile(rb'(?P<comments>(?:[ \t\r]*+(?:(?:#|//).*+)?\n)*+)\s*+(?=[\[{])(?P<list>\[\s*+)?(?P<row>\{\s*+")?')
# Numbers stay as they are written, and are then read like those of a CSV file.
_parse = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant={"Infinity": "inf", "-Infinity": "-inf"}.get
).decode
_REMEDY = 'Write one JSON object per line, such as {"y_true": 1, "y_score": 0.9}.'
_ENTRY = r"(?:-?(?:\d[\d.eE+-]*|inf)|true|false|null)"
# Objects with more keys than this, of which each has under a tenth, are keyed by data such as words.
_MOST_SPARSE_KEYS = 100
_STATISTIC_KEYS = ("mean", "value", "score")


def json_source(text: bytes, options: ReadOptions, title: str) -> Source | None:
    """Open the rows that JSON text holds. Return None if the text is not JSON."""
    start = _START.match(text)
    if start is None:
        return None
    limits.count_line_ends(text, title)
    first_line = start["comments"].count(b"\n") + 1
    body = text[start.end("comments") :]
    if not start["row"]:
        if len(body) <= limits.MAX_LINE_BYTES and _is_json(body):
            raise InputError(f"{title} holds JSON values that are not rows. {_REMEDY}")
        return None
    if start["list"]:
        return _rows_source([_whole_text(body, first_line, title)], title)
    line = BytesIO(body).readline()
    is_one_line = not re.compile(rb"\S").search(body, len(line))
    if is_one_line or not _is_json(line):
        document = _whole_text(body, first_line, title)
        may_be_a_row = is_one_line and not all(isinstance(value, list) for value in document.values())
        if table := find_table(document, options, may_be_a_row, title):
            notes = [f"Read the rows under {quote('.'.join(table.path))}."] if table.path else []
            return replace(_rows_source([table.rows], title), notes=notes)
        if not may_be_a_row:
            raise InputError(
                f"{title} is one JSON object, with the keys {listing(document, 8)}. It holds no list of rows, no rows "
                f"keyed by id, and no equally long columns. {_REMEDY}"
            )
    source = _rows_source(_by_line(body, first_line, title), title)
    return replace(source, line=lambda row: row + first_line, place="line")


def _is_json(text: bytes) -> bool:
    with suppress(json.JSONDecodeError, RecursionError):
        _parse(text.decode())
        return True
    return False


def _rows_source(batches: Iterable[list[Any]], title: str) -> Source:
    """Make a table of batches of parsed rows, with a column for each path to a value."""
    frames: list[pl.DataFrame] = []
    # Each column goes by a number in the frames, since two paths may spell one name.
    numbers: dict[KeyPath, str] = {}
    sparse: set[KeyPath] = set()
    rows = 0
    for batch in batches:
        if set(map(type, batch)) != {dict}:
            raise InputError(f"{title} holds JSON values that are not rows. {_REMEDY}")
        rows += len(batch)
        columns = {}
        for path, values in _leaves(batch, (), sparse):
            number = numbers.setdefault(path, str(len(numbers)))
            limits.check_column_count(len(numbers), title)
            limits.check_cell_count(rows * len(numbers), title)
            columns[number] = _column(values)
        frames.append(pl.DataFrame(columns or {"0": [None] * len(batch)}))
    frame = pl.concat(frames, how="diagonal_relaxed")
    parents = {path[:depth] for path in numbers for depth in range(1, len(path))}
    paths = [
        path
        for path, number in numbers.items()
        if sparse.isdisjoint(path[:depth] for depth in range(1, len(path)))
        and (path not in parents or path in sparse or frame[number].count())
    ]
    frame = pl.DataFrame([_typed(frame[numbers[path]]) for path in paths])
    source = frame_source(frame, [".".join(path) for path in paths])
    nested = {".".join(path): path for path in paths if len(path) > 1}

    def read_entries(column: int, entries: Sequence[int]) -> list[pl.Series]:
        lists = frame.to_series(column).str.strip_chars("[]").str.split(", ")
        return [_typed(lists.list.get(entry).replace("null", None)) for entry in entries]

    widths = dict(enumerate(map(_list_width, frame)))
    return with_matrices(replace(source, is_text=True, decimal=".", paths=nested), widths, read_entries)


def _leaves(objects: list[Row], parent: KeyPath, sparse: set[KeyPath]) -> Iterator[tuple[KeyPath, list[Any]]]:
    """Yield the path and the values of each column in these objects.

    The paths of objects that are keyed by data are added to `sparse`, and their values stay whole.
    """
    for key in dict.fromkeys(chain.from_iterable(objects)):
        path = (*parent, key)
        values: list[Any] = [row.get(key) for row in objects]
        types = set(map(type, values)) - {type(None)}
        if types == {list} and (statistics := _named_statistics(values)):
            values = statistics
            types = {dict}
        children = [value if isinstance(value, dict) else {} for value in values] if dict in types else []
        key_count = len(set(chain.from_iterable(children)))
        if key_count > _MOST_SPARSE_KEYS and key_count > 10 * max(map(len, children)):
            sparse.add(path)
        is_split = key_count and len(path) < MAX_DEPTH and path not in sparse
        if not is_split or types != {dict}:
            yield path, values
        if is_split:
            yield from _leaves(children, path, sparse)


def _named_statistics(lists: list[Any]) -> list[Row] | None:
    """Turn each list such as [{"name": "f1", "mean": 0.5}] into {"f1": 0.5}. Return None for other lists.

    HELM gives an item's split within the names of its statistics, and that becomes the key "split".
    """
    objects = []
    for statistics in lists:
        by_name = {}
        for statistic in statistics or ():
            name = _statistic_name(statistic.get("name")) if isinstance(statistic, dict) else None
            if name is None or name in by_name:
                return None
            by_name[name] = next((statistic[key] for key in _STATISTIC_KEYS if key in statistic), None)
            if isinstance(statistic["name"], dict) and "split" in statistic["name"]:
                by_name["split"] = statistic["name"]["split"]
        objects.append(by_name)
    return objects if any(value is not None for by_name in objects for value in by_name.values()) else None


def _statistic_name(name: Any) -> str | None:
    """Spell a statistic's name. HELM's is an object, and one for perturbed input becomes exact_match@typos."""
    if isinstance(name, dict) and isinstance(name.get("name"), str):
        perturbation = name.get("perturbation")
        return f"{name['name']}@{perturbation.get('name')}" if isinstance(perturbation, dict) else str(name["name"])
    return name if isinstance(name, str) else None


def _typed(column: pl.Series) -> pl.Series:
    """Turn a column of text into whole numbers where that loses nothing."""
    return cells.whole_if_exact(column) if column.dtype == pl.String else column


def _list_width(column: pl.Series) -> int:
    """Return the length of the lists of numbers that a column spells, or 0 unless all are such lists of one length."""
    lists = column.drop_nulls()
    if column.dtype != pl.String or not lists.head(1).str.contains(rf"^\[{_ENTRY}(?:, {_ENTRY})+\]$").any():
        return 0
    commas = lists.str.count_matches(", ", literal=True)
    return int(commas[0]) + 1 if commas.n_unique() == 1 else 0


def _whole_text(text: bytes, first_line: int, title: str) -> Any:
    """Parse the text as one JSON value, unless it is too large for that."""
    if len(text) > limits.MAX_LINE_BYTES:
        raise InputError(
            f"{title} is a JSON list or document of over {limits.MAX_LINE_BYTES / 1e6:g} MB, which is the limit. "
            f"{_REMEDY}"
        )
    return _parse_value(text, first_line, title)


def _by_line(text: bytes, first_line: int, title: str) -> Iterator[list[Any]]:
    """Yield the parsed lines in batches. An empty line is an empty row."""
    file = BytesIO(text)
    while lines := file.readlines(16 * limits.PIECE_BYTES):
        yield _parse_lines([line.strip() or b"{}" for line in lines], first_line, title)
        first_line += len(lines)


def _parse_lines(lines: list[bytes], first_line: int, title: str) -> list[Any]:
    """Parse each line as a JSON value, and refuse the first that is none."""
    # One call for all lines is several times faster, but only a call for each finds the line at fault.
    with suppress(json.JSONDecodeError, RecursionError):
        values: list[Any] = _parse((b"[" + b",".join(lines) + b"]").decode())
        if len(values) == len(lines):
            return values
    return [_parse_value(line, number, title) for number, line in enumerate(lines, first_line)]


def _parse_value(text: bytes, first_line: int, title: str) -> Any:
    """Parse one JSON value that starts on `first_line` of the file, or refuse it with the line at fault."""
    try:
        return _parse(text.decode().rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"Line {line} of {title} is not valid JSON: {error.msg}. {_REMEDY}") from None
    except RecursionError:
        raise InputError(f"Line {first_line} of {title} is JSON nested too deeply. {_REMEDY}") from None


def _column(values: list[Any]) -> pl.Series:
    """Make a column of booleans if all the parsed values are that, and otherwise of text."""
    types = set(map(type, values)) - {type(None)}
    if types in (set(), {bool}, {str}):
        with suppress(UnicodeEncodeError):
            return pl.Series(values)
    return pl.Series([None if value is None else _as_text(value) for value in values])


def _as_text(value: Any) -> str:
    """Spell a parsed value as text, with no quotes inside a list or object."""
    if isinstance(value, str):
        # Text that was cut short may end in half an emoji, which UTF-8 cannot spell.
        return value.encode(errors="backslashreplace").decode()
    return json.dumps(value).replace('"', "")
