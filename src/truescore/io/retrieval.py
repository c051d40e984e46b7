"""The one reader of judgments and runs: from files of any format, frames and mappings."""

import gzip
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from truescore.data.arrays import check_rows, complete, frame_columns, identifiers, numbers
from truescore.data.labels import plain
from truescore.errors import Input, InputError, at_row, listing, quote
from truescore.io.formats import read_text, reading
from truescore.io.source import ReadOptions
from truescore.io.table import FileTable
from truescore.io.trec import (
    DOCUMENT,
    KEY,
    QUERY,
    VALUE,
    WRITTEN,
    first_line,
    is_number,
    read_trec_judgments,
    read_trec_run,
    scores_from_ranks,
)

# These are the names in ir_measures, ir_datasets, PyTerrier, ranx and BEIR. The first that a table has is used.
_QUERY_NAMES = ("query_id", "qid", "q_id", "query-id", "query", "topic")
_DOCUMENT_NAMES = ("doc_id", "docno", "docid", "corpus-id", "document_id", "document", "doc")
_GRADE_NAMES = ("relevance", "rel", "grade", "label")
_SCORE, _RANK = "score", "rank"
# This many documents with values that are all different, or all the same as another table's, are no coincidence.
_MANY_DOCUMENTS = 10
_LARGEST_EXACT_FLOAT = 2**53
_HEAD_BYTES = 1 << 16


@dataclass
class _Reader:
    """Reads judgments or one run into a table of queries, documents and values."""

    are_judgments: bool
    argument: Input
    # What messages call the input, and the places of its rows.
    title: str
    place: str = "line"
    notes: list[str] = field(default_factory=list)

    def read(self, given: Any) -> pl.DataFrame:
        """Read a path, a mapping or a frame, add each row's key, and refuse a document that is listed twice."""
        if isinstance(given, str | os.PathLike):
            self.title = quote(str(given))
            table = self._from_file(os.fspath(given))
        else:
            table = self._from_mapping(given) if isinstance(given, Mapping) else self._from_frame(given)
        if not self.are_judgments:
            table = _with_exact_order(table)
        table = table.select(pl.exclude(WRITTEN), pl.col(QUERY).hash(1).xor(pl.col(DOCUMENT).hash(2)).alias(KEY))
        self._check_no_repeats(table)
        return table

    def _from_file(self, path: str) -> pl.DataFrame:
        start = _first_line_of_file(path, self.title)
        if start is not None and start.startswith("{") and (mapping := _json_by_query(path, self.title)):
            return self._from_mapping(mapping)
        if start is None or _starts_a_table(start):
            return self._from_file_table(path)
        read_lines = read_trec_judgments if self.are_judgments else read_trec_run
        return read_lines(read_text(path, self.title), self.title)

    def _from_file_table(self, path: str) -> pl.DataFrame:
        file = FileTable(path, ReadOptions(expected=(*_QUERY_NAMES, *_DOCUMENT_NAMES)))
        # Ids are text as they are written, and no row is a total.
        file.take_verbatim()
        if file.vector_columns(_SCORE):
            raise self._lists_error()
        query, document, value = names = self._find_columns(file.names)
        file.load([], names)
        self._check_no_lists(file.raw(value))
        columns = file.ids(query), file.ids(document), file.numbers_or_truth_values(value)
        file.complete_rows(columns)
        self.notes += file.notes
        table = self._as_table(*columns, file.raw(value))
        if table.select(pl.struct(QUERY, DOCUMENT).is_duplicated().any()).item():
            self.place = file.place
            table = table.with_columns(line=pl.Series(map(file.line, range(len(table)))))
        return self._checked_by_names(table, file.names)

    def _from_frame(self, frame: Any) -> pl.DataFrame:
        if not (columns := {str(name): column for name, column in (frame_columns(frame) or {}).items()}):
            raise self.argument.error(f"{self.title} must be a path, a frame or {{query: {{document: number}}}}.")
        queries, documents, values = (columns[name] for name in self._find_columns(columns))
        self._check_no_lists(values)
        table = self._as_table(queries, documents, values)
        return self._checked_by_names(table, columns)

    def _from_mapping(self, mapping: Mapping[Any, Any]) -> pl.DataFrame:
        """Read {query: {document: number}}, or for a run also {query: documents from the best down}."""
        queries: list[Any] = []
        documents: list[Any] = []
        values: list[Any] = []
        for query, listed in mapping.items():
            if isinstance(listed, Mapping):
                values += listed.values()
            elif is_ranked_list(listed) and not self.are_judgments:
                values += range(len(listed), 0, -1)
            else:
                lists = "" if self.are_judgments else ", or to a list of documents from the best down"
                raise self.argument.error(f"{self.title} must map each query to {{document: number}}{lists}.")
            queries += [query] * len(listed)
            documents.extend(listed)
        table = self._as_table(queries, documents, values)
        if self.are_judgments:
            self._check_are_grades(table, has_ranks=False)
        return table

    def _find_columns(self, names: Iterable[str]) -> list[str]:
        """Return the names of a table's columns of queries, documents and values, whatever their case."""
        spellings = {name.lower(): name for name in names}
        value_names = (*_GRADE_NAMES, _SCORE) if self.are_judgments else (_SCORE, _RANK)
        columns = []
        for usual in (_QUERY_NAMES, _DOCUMENT_NAMES, value_names):
            if not (present := [spellings[name] for name in usual if name in spellings]):
                raise self.argument.error(
                    f"{self.title} has no column named any of {listing(usual)}. Its columns are "
                    f"{listing(spellings.values())}. Rename the matching column to {quote(usual[0])}."
                )
            columns.append(present[0])
        return columns

    def _check_no_lists(self, values: Iterable[Any]) -> None:
        """Refuse a column of scores or grades that starts with a list, which JSON and CSV files give as text."""
        first = next(iter(values), None)
        if isinstance(first, list | np.ndarray | pl.Series) or (isinstance(first, str) and first.startswith("[")):
            raise self._lists_error()

    def _lists_error(self) -> InputError:
        return self.argument.error(
            f"{self.title} has a list of numbers in each row. Give one row for each query and document, for example "
            "by calling explode() in pandas or polars."
        )

    def _as_table(self, queries: Any, documents: Any, values: Any, written: Any = None) -> pl.DataFrame:
        """Return three columns as a table, with the ids as text. `written` holds the values as a file spells them."""
        check_rows({self.argument: len(queries)})
        ids = {QUERY: self._as_text(queries), DOCUMENT: self._as_text(documents)}
        table = pl.DataFrame(ids | {VALUE: numbers(values, self.argument)})
        if not _may_be_rounded(table):
            return table
        return table.with_columns(pl.Series(WRITTEN, list(map(str, values if written is None else written))))

    def _as_text(self, ids: Any) -> pl.Series:
        column = complete(ids, self.argument)
        if isinstance(column, pl.Series):
            return column
        if column.dtype.kind in "iu":
            return pl.Series(column).cast(pl.String)
        coded = identifiers(column, self.argument)
        return pl.Series([str(plain(value)) for value in coded.values]).gather(coded.codes)

    def _checked_by_names(self, table: pl.DataFrame, column_names: Iterable[str]) -> pl.DataFrame:
        """Refuse a table whose columns show it to be of the other kind, and give a run of ranks its scores."""
        names = {name.lower() for name in column_names}
        if self.are_judgments:
            if names.isdisjoint(_GRADE_NAMES):
                self._check_are_grades(table, has_ranks=_RANK in names)
            return table
        if _SCORE not in names:
            return scores_from_ranks(table, self.title)
        if names == {"query-id", "corpus-id", _SCORE} and not _sign_of_a_run(table):
            raise self.argument.error(
                f"{self.title} was given as a run, but has the columns of BEIR's judgments, and its scores look like "
                'grades. Give the judgments first, then the runs. If the table really is a run, rename "corpus-id" to '
                '"doc_id".'
            )
        return table

    def _check_are_grades(self, table: pl.DataFrame, has_ranks: bool) -> None:
        """Refuse judgments whose values, which no column's name declares to be grades, look like a run's scores."""
        if sign := 'it has a column "rank"' if has_ranks else _sign_of_a_run(table):
            raise self.argument.error(
                f"{self.title} looks like a run, since {sign}. Give the judgments first, then the runs. If these "
                'really are the judgments, give them as a table whose column of grades is named "relevance".'
            )

    def _check_no_repeats(self, table: pl.DataFrame) -> None:
        # Sorting hashes is several times faster than comparing texts, which only equal hashes then need.
        hashes = np.sort(table[KEY].to_numpy())
        if not (hashes[1:] == hashes[:-1]).any():
            return
        repeats = table.with_row_index("row").filter(~pl.struct(QUERY, DOCUMENT).is_first_distinct())
        for repeat in repeats.head(1).iter_rows(named=True):
            place = f"on {self.place} {repeat['line']}" if "line" in repeat else at_row(repeat["row"])
            raise InputError(
                f"In {self.title}, document {quote(repeat[DOCUMENT])} is listed again for query "
                f"{quote(repeat[QUERY])} {place}. List each document once for each query."
            )


def read_judgments(given: Any, notes: list[str]) -> pl.DataFrame:
    """Return the query, document, grade and key of each judgment, and add any notes on reading them to `notes`."""
    argument = Input("qrels")
    return _Reader(True, argument, str(argument), notes=notes).read(given)


def read_run(given: Any, argument: Input, judgments: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Return the query, document, score and key of each result. A run that is the judgments again is refused."""
    reader = _Reader(False, argument, str(argument), notes=notes)
    run = reader.read(given)
    # A mapping has no columns to mix up, so one that equals the judgments is meant as the ideal run.
    if not isinstance(given, Mapping) and len(run) == len(judgments) >= _MANY_DOCUMENTS:
        results, judged = (table.select(KEY, VALUE).sort(KEY) for table in (run, judgments))
        if results.equals(judged):
            raise argument.error(
                f"{reader.title} holds the same numbers as the judgments, so the same table would be scored against "
                'itself. Give the grades as a column "relevance", and the run\'s scores as a column "score".'
            )
    return run


def is_ranked_list(value: object) -> bool:
    """Return whether a value is an ordered list of single ids, as opposed to a set, a frame or a list of pairs."""
    if not isinstance(value, list | tuple | np.ndarray | pl.Series):
        return False
    return not len(value) or not isinstance(value[0], list | tuple | np.ndarray | Mapping)


def _sign_of_a_run(table: pl.DataFrame) -> str | None:
    """Return what shows a table's values to be scores and not grades, as a clause, or None if nothing does."""
    if len(fractions := table[VALUE].filter(table[VALUE] != table[VALUE].round())):
        return f"it has values such as {fractions[0]:g}, and grades are whole numbers"
    is_deep = table.group_by(QUERY).len().select(pl.max("len")).item() >= _MANY_DOCUMENTS
    if is_deep and table.n_unique([QUERY, VALUE]) == len(table):
        return "no two documents of a query have the same value"
    return None


def _may_be_rounded(table: pl.DataFrame) -> bool:
    """Return whether any value is so large that a float cannot keep it apart from the next whole number."""
    return bool((table[VALUE].abs() >= _LARGEST_EXACT_FLOAT).any())


def _with_exact_order(run: pl.DataFrame) -> pl.DataFrame:
    """Replace scores that floats would round into ties, such as nanosecond times, by their ranks."""
    if WRITTEN not in run.columns or not _may_be_rounded(run):
        return run
    whole = pl.coalesce(pl.col(name).cast(pl.Int128, strict=False) for name in (WRITTEN, VALUE))
    return run.with_columns(pl.struct(VALUE, whole).rank("dense").cast(pl.Float64).alias(VALUE))


def _first_line_of_file(path: str, title: str) -> str | None:
    """Return a text file's first line of content, or None for a binary file, a folder or a glob.

    A pipe gives "", since it can be read only once.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        return "" if file.exists() and not file.is_dir() else None
    with reading(title), file.open("rb") as stream:
        is_gzipped = stream.peek().startswith(b"\x1f\x8b")
        head = (gzip.GzipFile(fileobj=stream) if is_gzipped else stream).read(_HEAD_BYTES)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "ignore").encode()
    return None if b"\0" in head else first_line(head.removeprefix(b"\xef\xbb\xbf"))


def _starts_a_table(line: str) -> bool:
    """Return whether a file's first line is JSON or a header. A header, unlike a line of TREC's, has no number."""
    return line.startswith(("{", "[")) or (bool(line) and not any(map(is_number, re.split(r"[\s,;|]", line))))


def _json_by_query(path: str, title: str) -> dict[str, Any] | None:
    """Return a JSON file's {query: {document: number}} or {query: [document]}, or None if it holds anything else."""

    def holds_documents(listed: object) -> bool:
        if isinstance(listed, dict):
            return all(isinstance(value, int | float) for value in listed.values())
        return is_ranked_list(listed)

    text = read_text(path, title)
    with suppress(ValueError, RecursionError):
        content: dict[str, Any] = json.loads(text)
        holds_columns = not {name.lower() for name in content}.isdisjoint(_DOCUMENT_NAMES)
        if not holds_columns and all(map(holds_documents, content.values())):
            return content
    return None
