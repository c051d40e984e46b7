"""Judgments and runs as lines without a header: the formats of trec_eval, and MS MARCO's runs."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.errors import InputError, quote
from truescore.io import limits
from truescore.io.formats import reading

# The columns of a table of judgments or of a run. The value is a grade or a score, and the key is a hash of the ids.
QUERY, DOCUMENT, VALUE, KEY = "query", "document", "value", "key"
# The value as the file spells it, which may have more digits than a float keeps.
WRITTEN = "written"
_EXTRA = "extra"
# Pieces of this size stay in the processor's cache.
_PIECE_BYTES = 1 << 17
_SPACE, _NEWLINE = b" \n"


@dataclass(frozen=True)
class _Layout:
    """The fields of a line, and which of them holds the value."""

    fields: tuple[str, ...]
    value: str
    is_whole: bool


_QRELS = _Layout((QUERY, "iteration", DOCUMENT, "grade"), "grade", is_whole=True)
_RUN = _Layout((QUERY, "Q0", DOCUMENT, "rank", "score", "tag"), "score", is_whole=False)
_MS_MARCO_RUN = _Layout((QUERY, DOCUMENT, "rank"), "rank", is_whole=True)


def first_line(text: bytes) -> str:
    """Return the first line that is neither empty nor a comment, or "" if there is none."""
    match = re.search(rb"^[ \t]*([^#\s].*)", text, re.MULTILINE)
    return match[1].decode(errors="replace").strip() if match else ""


def is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", field))


def read_trec_judgments(text: bytes, title: str) -> pl.DataFrame:
    """Return the line, query, document and grade of each judgment. A file that is laid out as a run is refused."""
    fields = first_line(text).split()
    if len(fields) > len(_QRELS.fields) and is_number(fields[4]) and (len(fields) > 5 or fields[1] == "Q0"):
        raise InputError(
            f"{title} is a run: its lines hold a rank and a score, as in {quote(first_line(text))}. Give the "
            "judgments first, then the runs. A line of judgments has four fields and ends with the grade.",
            argument="qrels",
        )
    return _read_lines(text, _QRELS, title)


def read_trec_run(text: bytes, title: str) -> pl.DataFrame:
    """Return the line, query, document and score of each result. In MS MARCO's layout the score is minus the rank."""
    if len(first_line(text).split()) != len(_MS_MARCO_RUN.fields):
        return _read_lines(text, _RUN, title)
    return scores_from_ranks(_read_lines(text, _MS_MARCO_RUN, title), title)


def scores_from_ranks(run: pl.DataFrame, title: str) -> pl.DataFrame:
    """Return a run whose values are ranks with minus each rank as its score. Values that may be grades are refused."""
    ranks = pl.col(VALUE)
    are_ranks = (ranks.n_unique() == pl.len()) & ranks.min().is_in([0.0, 1.0])
    by_query = run.group_by(QUERY).agg(are_ranks.alias("are_ranks"), pl.len())
    # With one document for each query, a column of ones is as likely to hold grades.
    if not by_query["are_ranks"].all() or len(by_query) == len(run):
        raise InputError(
            f"{title} has no scores, and its numbers are not evidently ranks, which count up from 0 or 1 in each "
            'query. If the file is a run, add a header with the columns "query", "document" and "score".',
            argument="runs",
        )
    return run.select(pl.exclude(VALUE, WRITTEN), -ranks)


def _read_lines(text: bytes, layout: _Layout, title: str) -> pl.DataFrame:
    """Parse the lines in a layout, skipping comments and later fields, or refuse the first malformed one."""
    text = _singly_spaced(text)
    limits.count_line_ends(text, title)
    last = layout.fields[-1]
    rows = _read_fields(text, layout, [QUERY, DOCUMENT, layout.value, last, _EXTRA], title)
    if not len(rows):
        raise InputError(f"{title} has no lines. Check the step that wrote the file.")
    values = rows[layout.value].cast(pl.Float64, strict=False).fill_nan(None)
    is_malformed = values.is_null() | rows[last].is_null()
    if layout.is_whole:
        is_malformed |= ~values.is_finite() | (values != values.round())
    if rows[_EXTRA].count():
        is_malformed |= _is_shifted(_read_fields(text, layout, [*layout.fields, _EXTRA], title), layout)
    if is_malformed.any():
        line = rows["line"].filter(is_malformed)[0]
        content = text.split(b"\n", line)[line - 1].decode()
        raise InputError(
            f"Line {line} of {title} is malformed: {quote(content)}. Each line must hold {', '.join(layout.fields)}, "
            f"separated by spaces or tabs, with a {'whole ' if layout.is_whole else ''}number as the {layout.value}."
        )
    return rows.select("line", QUERY, DOCUMENT, values.alias(VALUE), pl.col(layout.value).alias(WRITTEN))


def _read_fields(text: bytes, layout: _Layout, wanted: list[str], title: str) -> pl.DataFrame:
    """Return the number and the wanted fields of each line that is neither empty nor a comment, as text."""
    with reading(title):
        # With a header of our own, a first line that is short or a comment does not set the number of columns.
        rows = pl.read_csv(
            b"".join([" ".join([*layout.fields, _EXTRA]).encode(), b"\n", text]),
            separator=" ",
            quote_char=None,
            columns=list(dict.fromkeys(wanted)),
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    return rows.with_row_index("line", 1).filter(~pl.col(QUERY).str.starts_with("#"))


def _is_shifted(rows: pl.DataFrame, layout: _Layout) -> pl.Series:
    """Return whether each line is too long because a space in an id has pushed its numbers into later fields."""

    def holds_number(field: str) -> pl.Series:
        return rows[field].cast(pl.Float64, strict=False).is_not_null()

    if layout is _RUN:
        return rows[_EXTRA].is_not_null() & (~holds_number("rank") | holds_number("tag"))
    # A further number on every line is a column of its own.
    return holds_number(_EXTRA) & rows[_EXTRA].has_nulls()


def _singly_spaced(text: bytes) -> bytes:
    """Return the text with one space between fields and none before the first, since polars takes no other."""
    if b"\t" in text or b"\r" in text:
        text = text.replace(b"\t", b" ").replace(b"\r", b"")
    characters = np.frombuffer(text, np.uint8)
    extra = [np.arange(int(text.startswith(b" ")))]
    for start in range(1, len(text), _PIECE_BYTES):
        piece = characters[start : start + _PIECE_BYTES]
        before = characters[start - 1 : start - 1 + len(piece)]
        extra.append(start + np.flatnonzero((piece == _SPACE) & ((before == _SPACE) | (before == _NEWLINE))))
    return np.delete(characters, np.concatenate(extra)).tobytes() if any(map(len, extra)) else text
