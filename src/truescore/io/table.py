"""A file's columns, read on demand and for a purpose: as numbers, labels, ids, times or features."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, pairwise, takewhile
from typing import Any

import numpy as np
import polars as pl

from truescore.data import cells
from truescore.data.arrays import Rows
from truescore.data.dates import are_months, parse_times
from truescore.data.labels import MAX_CLASSES
from truescore.data.parsing import ColumnFormat, TextColumn, learn_format, text_format
from truescore.data.slicing import MAX_SLICES, MAX_UNBINNED
from truescore.errors import Input, InputError, arg, if_flag, listing, no_such, plural, quote
from truescore.io import remedies, spellings, totals
from truescore.io.formats import reading
from truescore.io.limits import check_cell_count
from truescore.io.parts import open_table
from truescore.io.source import NoRows, ReadOptions, Source
from truescore.io.spellings import folded
from truescore.io.writing import FORMULA_START

_INDEX_NAMES = ("", "unnamed: 0", "__index_level_0__", "__null_dask_index__")
# A matrix with such a name is listed entry by entry from the start, so that its class columns are found unasked.
_SCORE_MATRIX = r"(y_)?(prob(s|a|ability|abilities)?|score|rawprediction)(_.+)?"
DOUBTFUL_LABELS = ["na", "n/a", "nan", "null", "#n/a", "<na>"]
# A spreadsheet keeps 15 digits of a number, and a float little more.
_LONGEST_FLOAT_ID = 10**15
# Classes such as 3.10 and 1E5, but not 1.000e+00, which is how NumPy writes 1.
_PADDED_CODE = r"^\d+(\.\d+0|[eE]\d+)$"


class FileTable:
    """A file or folder whose columns are read on demand, without its empty rows and rows of totals."""

    def __init__(self, path: str, options: ReadOptions, source: Source | None = None) -> None:
        self.title = "standard input" if path == "-" else quote(path)
        self.options = options
        self._source = source or open_table(path, options, self.title)
        self.is_schema_sample = self._source.is_schema_sample
        self._headers = [name.strip() for name in self._source.names]
        self._paths = {name.strip(): path for name, path in self._source.paths.items()}
        # The entries of a matrix are listed only once it is in use, since an embedding has hundreds.
        self._entries = {name for name, path in self._paths.items() if isinstance(path[-1], int)}
        self.names = [name for name in self._headers if folded(name) not in _INDEX_NAMES and name not in self._entries]
        self.notes = self._source.notes
        self.place = self._source.place
        self._read: dict[str, pl.Series] = {}
        # How each feature that was read is written, and which of them the file itself declares as categories.
        self.formats: dict[str, ColumnFormat] = {}
        self.categorical: dict[str, pl.DataType] = {}
        # The positions in the file of the rows in use, where that is not all of them in order.
        self._kept: Rows | None = None
        # Whether truescore wrote the file, so that every label is spelled as it is meant.
        self._is_verbatim = False
        prefixes = set(map(folded, options.expected))
        for matrix in sorted(self._source.vectors):
            if re.fullmatch(_SCORE_MATRIX, folded(matrix)) or f"{folded(matrix)}_" in prefixes:
                self._list_entries(matrix.strip())

    def get_exact(self, name: str) -> str | None:
        """Return the column with this whole name, whatever its case and spaces, or None."""
        if name.strip() in self._entries:
            return name.strip()
        matches = [column for column in self.names if column == name.strip()] or [
            column for column in self.names if folded(column) == folded(name)
        ]
        if len(matches) > 1:
            raise InputError(f"{self.title} has {len(matches)} columns named {quote(name)}. Rename all but one.")
        return matches[0] if matches else None

    def get(self, name: str) -> str | None:
        """Return the column with this name, or else the only nested one with it in its path, or None."""
        if (column := self.get_exact(name)) is not None:
            return column
        matches = self._nested_matches(name, self.names)
        return matches[0] if len(matches) == 1 else None

    def _nested_matches(self, name: str, columns: Iterable[str]) -> list[str]:
        """Return the nested columns whose path starts with the name, or else ends with it, or else holds it."""
        nested = (column for column in columns if column in self._paths and column not in self._entries)
        paths = {column: f".{folded(column)}." for column in nested}
        part = f".{folded(name)}."
        for fits in (str.startswith, str.endswith, str.__contains__):
            if matches := [column for column, path in paths.items() if fits(path, part)]:
                return matches
        return []

    def find_all(self, name: str) -> list[str]:
        """Return the column with this name, or all those that a struct or matrix with this name holds."""
        members = [
            column for column in self.names if column in self._paths and folded(column).startswith(f"{folded(name)}.")
        ]
        return self.vector_columns(name) or (members if self.get_exact(name) is None else []) or [self.find(name)]

    def vector_columns(self, name: str) -> list[str]:
        """Return the columns NAME_0, NAME_1 and so on of the matrix with this name, or none if it names no matrix.

        From then on, `names` lists those columns in the matrix's place.
        """
        matrices = [matrix.strip() for matrix in self._source.vectors]
        if not matrices:
            return []
        if name.strip() in matrices:
            matches = [name.strip()]
        elif (column := self.get(name)) is not None:
            matches = [column] if column in matrices else []
        else:
            matches = [matrix for matrix in matrices if folded(matrix) == folded(name)]
            matches = matches or self._nested_matches(name, dict.fromkeys([*self.names, *matrices]))
        return self._list_entries(matches[0]) if len(matches) == 1 and matches[0] in matrices else []

    def _list_entries(self, matrix: str) -> list[str]:
        """Put the columns of a matrix's entries in its place in `names`, and return them."""
        entries = list(takewhile(set(self._headers).__contains__, (f"{matrix}_{entry}" for entry in count())))
        if matrix in self.names:
            position = self.names.index(matrix)
            self.names[position : position + 1] = entries
        return entries

    @contextmanager
    def hiding_nested_columns(self) -> Iterator[None]:
        """Leave the members of structs out of `names` within this block, so that none gets a role by its name alone."""
        names = self.names
        self.names = [name for name in names if sum(isinstance(key, str) for key in self._paths.get(name, ())) < 2]
        try:
            yield
        finally:
            self.names = names

    def find(self, name: str) -> str:
        """Return the column that `get` gives, and refuse a name that fits none or several."""
        if (column := self.get(name)) is not None:
            return column
        if matches := self.vector_columns(name) or self._nested_matches(name, self.names):
            raise InputError(
                f"{quote(name)} stands for several columns of {self.title}: {listing(matches, 12)}. Name one of these "
                "columns."
            )
        raise InputError(f"{no_such('column', name, self.names, most=40)}{self.header_doubts()}")

    def header_doubts(self) -> str:
        """Return sentences to end a message with, on why the names may not be those that the user expects."""
        doubts = ""
        names = pl.Series(self.names, dtype=pl.String)
        if len(names) == 1 and self._source.is_text:
            doubts += " Columns must be separated by commas, semicolons, tabs or pipes."
        if names.str.contains(r"^-?\d*[.,]\d+([eE][+-]?\d+)?$").any() or names.str.contains(r"^-?\d+$").all():
            doubts += " The first row looks like data. If so, add a header row that names the columns."
        if names.str.starts_with('{"').any():
            doubts += " The rows look like JSON. If so, remove the lines above the first object."
        if self._source.doubtful_encoding and not "".join(self.names).isascii():
            doubts += f" If the names look wrong, {remedies.set_encoding()}."
        return doubts

    def load(self, columns: Iterable[str], ids: Iterable[str] = ()) -> None:
        """Read several columns in one pass over the file. `ids` keep their spelling."""
        ids = list(ids)
        wanted = [name for name in dict.fromkeys([*columns, *ids]) if name not in self._read]
        if self._source.is_text:
            wanted += [name for name in dict.fromkeys(ids) if name in self._read and self._read[name].dtype.is_float()]
        if not wanted:
            return
        check_cell_count(self._source.rows * len({*self._read, *wanted}), self.title)
        with reading(self.title):
            series = self._source.read(list(map(self._headers.index, wanted)), list(map(self._headers.index, ids)))
            types = {name: column.dtype for name, column in zip(wanted, series, strict=True)}
            self.categorical |= {name: dtype for name, dtype in types.items() if dtype in (pl.Categorical, pl.Enum)}
            series = [_tidy(column.alias(name)) for name, column in zip(wanted, series, strict=True)]
            if not self._read:
                self._skip_empty_rows(series)
                self._skip_totals(series)
                self._check_parts(series)
        self._read |= {column.name: self._in_use(column) for column in series}
        self.notes += filter(None, map(self._source.column_notes.get, wanted))

    def _in_use(self, column: pl.Series) -> pl.Series:
        """Return the rows in use of a column that has all the file's rows."""
        return column if self._kept is None else column.gather(self._kept)

    def _skip_empty_rows(self, columns: Sequence[pl.Series]) -> None:
        """Stop using the rows that are empty or repeat the header, and refuse a table with no others."""
        skipped = np.zeros(len(columns[0]), bool)
        if all(column.has_nulls() for column in columns):
            skipped |= self._source.blank().to_numpy()
        if len(columns) > 1 and all(column.dtype == pl.String for column in columns):
            # Files joined end to end repeat their header.
            skipped |= np.all([(column == column.name).fill_null(False).to_numpy() for column in columns], axis=0)
        if skipped.all():
            raise NoRows(f"{self.title} has no rows. Check the step that wrote the table.")
        self._kept = np.flatnonzero(~skipped) if skipped.any() else None

    def _skip_totals(self, columns: Sequence[pl.Series]) -> None:
        """Stop using the last rows, or the first, if they sum up the others, and note that."""
        if not self._source.last_row or self._is_verbatim:
            return
        used = list(map(self._in_use, columns))
        position = totals.label_column(self._source.last_row[: len(self._headers)])
        labels = None if position is None else self._in_use(self._source.read([position], [position])[0])
        decimal = self.options.decimal or self._source.decimal or "."
        if rows := totals.summary_rows(labels, used, decimal):
            self.keep(np.arange(len(used[0]) - rows))
            subject = (
                "row is a total or average, and is" if rows == 1 else f"{rows} rows are totals or averages, and are"
            )
            self.notes.append(f"The last {subject} left out.")
        elif labels is not None and (labels == labels[-1]).sum() == 1:
            self.notes.append(
                f"The last row starts with {quote(labels[-1])} but is not a total of the other rows, so it is scored "
                "as data."
            )
        elif totals.starts_with_totals(used, decimal):
            self.keep(np.arange(1, len(used[0])))
            self.notes.append("The first row is a total or average, and is left out.")

    def _check_parts(self, columns: Sequence[pl.Series]) -> None:
        """Refuse a folder in which some part starts or ends with a row of totals."""
        if not (parts := self._source.text_parts):
            return
        used = list(map(self._in_use, columns))
        decimal = self.options.decimal or self._source.decimal or "."
        edges = np.searchsorted(self.positions, [*(start for _, start in parts), self._source.rows]).tolist()
        for (title, _), (start, stop) in zip(parts, pairwise(edges), strict=True):
            in_part = [column[start:stop] for column in used]
            if totals.summary_rows(None, in_part, decimal) or totals.starts_with_totals(in_part, decimal):
                raise InputError(
                    f"{title} seems to start or end with a row of totals. Remove the row of totals from each file."
                )

    def take_verbatim(self) -> None:
        """Read every label exactly as it is spelled from now on, as suits a table that `write_table` wrote."""
        self._is_verbatim = True
        self.options = replace(self.options, exact_labels=True, keep_na=True)
        if self._source.is_text:
            self._undo_formula_guards()

    def _undo_formula_guards(self) -> None:
        """Make later reads remove the apostrophe that `write_table` puts before text that looks like a formula."""
        read = self._source.read
        self._source.read = lambda columns, as_text: [
            column.str.replace(f"^'{FORMULA_START}", "${1}") if column.dtype == pl.String else column
            for column in read(columns, as_text)
        ]

    def keep(self, rows: Rows) -> None:
        """Go on with these rows only, in this order."""
        self._kept = rows if self._kept is None else self._kept[rows]
        self._read = {name: column.gather(rows) for name, column in self._read.items()}

    @property
    def positions(self) -> Rows:
        """The positions in the file of the rows in use."""
        return np.arange(self._source.rows) if self._kept is None else self._kept

    def line(self, row: int) -> int:
        """Return the line or row number in the file of a row in use."""
        return self._source.line(int(row if self._kept is None else self._kept[row]))

    def where(self, bad: pl.Series) -> str:
        """Say where the first marked row is in the file, as in "on line 7"."""
        row = bad.arg_true()[0]
        in_its_part = self._source.within_part(int(row if self._kept is None else self._kept[row]))
        return f"on {self.place} {self.line(row)}{in_its_part}"

    def raw(self, name: str) -> pl.Series:
        """Return a column's rows in use as the file types them, with null for what is empty."""
        self.load([name])
        return self._read[name]

    def _words(self, name: str) -> pl.Series:
        """Return a raw column, and refuse it if its spelling depends on a doubtful encoding."""
        self._check_letters(name, column := self.raw(name))
        return column

    def _check_letters(self, name: str, column: pl.Series) -> None:
        """Refuse a column with letters outside ASCII if the file's encoding is a doubtful guess."""
        guess = self._source.doubtful_encoding
        if guess and column.dtype == pl.String and (foreign := column.str.contains(r"[^\x00-\x7f]")).any():
            example = if_flag("encoding", " Western European files often use cp1252.")
            raise InputError(
                f"The encoding of {self.title} is not evident. Read as {guess}, column {quote(name)} has "
                f"{quote(column.filter(foreign)[0])} {self.where(foreign)}. {remedies.for_encoding()}{example}",
                argument="encoding",
                column=name,
                row=foreign.arg_true()[0],
            )

    def _as_written(self, name: str) -> pl.Series:
        """Return a column with its numbers spelled as in the file, so that 3.10 stays apart from 3.1."""
        self.load([], [name])
        return self._words(name)

    def _text(self, name: str) -> TextColumn:
        """Return the parser for a column of text, set up with this file's decimal mark."""
        source = self._source
        return TextColumn(name, self.raw(name), self.options.decimal, source.decimal, self.where, source.point_in_doubt)

    def numbers(self, name: str, stray_remedy: str = "", allows_infinite: bool = False) -> pl.Series:
        """Parse a column of text as numbers, and refuse stray words and infinities. Other types stay as they are."""
        column = self._words(name)
        if column.dtype == pl.String:
            column = self._text(name).numbers(stray_remedy)
        if column.dtype.is_float() and not allows_infinite and (infinite := column.is_infinite()).any():
            raise InputError(
                f"Column {quote(name)} has an infinite value {self.where(infinite)}. Replace the value with a finite "
                "number, or empty the cell.",
                column=name,
                row=infinite.arg_true()[0],
            )
        return column

    def numbers_or_truth_values(self, name: str, allows_infinite: bool = False) -> pl.Series:
        """Read a column as booleans if it holds only true and false, and otherwise as numbers."""
        if self.raw(name).dtype == pl.String:
            words = cells.without_missing_words(self.raw(name)).str.to_lowercase()
            if words.count() and words.is_in(["true", "false"]).all():
                return words == "true"
        return self.numbers(name, allows_infinite=allows_infinite)

    def amounts(self, name: str) -> pl.Series:
        """Read a column of weights or counts, and refuse negative ones."""
        column = self.numbers(name)
        if column.dtype.is_numeric() and (negative := column < 0).any():
            raise InputError(
                f"Column {quote(name)} has a negative value {self.where(negative)}. Every weight or count must be "
                "zero or more.",
                column=name,
                row=negative.arg_true()[0],
            )
        return column

    def holds_numbers(self, name: str) -> bool:
        """Say whether a column holds numbers, perhaps with a stray word, rather than text."""
        column = self.raw(name)
        return self._text(name).holds_numbers if column.dtype == pl.String else column.dtype.is_numeric()

    def labels(self, name: str, words_allowed: bool = False) -> pl.Series:
        """Read a column of classes or quantities. With `words_allowed` they are classes, as is a word among numbers."""
        are_classes = words_allowed or self.options.exact_labels
        column = self._words(name)
        if are_classes and column.dtype.is_float() and column.n_unique() <= MAX_CLASSES:
            column = self._as_written(name)
        if column.dtype != pl.String:
            return self.numbers(name)
        if self._is_verbatim and words_allowed:
            return cells.whole_if_exact(column) if self._source.is_text else column
        if not self.holds_numbers(name):
            return self._without_doubtful(name, column)
        if self.options.keep_na and column.eq("NA").any():
            return column
        if words_allowed and self._text(name).stray.any():
            return cells.without_zero_decimals(column)
        numbers = self.numbers(name, f". If the value is a class, set {arg('task')} to multiclass")
        if not words_allowed and (numbers != numbers.round()).any():
            has_codes = self.options.exact_labels and cells.share_a_number(column)
            return cells.without_missing_words(column) if has_codes else numbers
        codes = cells.without_zero_decimals(cells.without_missing_words(column))
        if (
            cells.has_codes(codes)
            or cells.share_a_number(codes)
            or (are_classes and codes.str.contains(_PADDED_CODE).any())
        ):
            return cells.whole_if_exact(codes)
        return numbers

    def _without_doubtful(self, name: str, column: pl.Series) -> pl.Series:
        """Keep, blank or refuse labels such as NA, which may be a class or a gap, as the options say."""
        words = column.drop_nulls().unique()
        doubtful = column.is_in(
            words.filter(words.str.to_lowercase().str.strip_chars().is_in(DOUBTFUL_LABELS)).implode()
        )
        if doubtful.any() and not self.options.keep_na:
            if not self.options.drop_missing:
                as_class = if_flag("keep_na", f"pass {arg('keep_na')}", "rename the class")
                raise InputError(
                    f"Column {quote(name)} has {quote(column.filter(doubtful)[0])} in "
                    f"{plural(len(column.filter(doubtful)), 'row')}, the first {self.where(doubtful)}. If the word "
                    f"means missing, {remedies.leave_rows_out()}. If the word is a class, {as_class}.",
                    argument="drop_missing",
                    column=name,
                    row=doubtful.arg_true()[0],
                )
            column = column.set(doubtful.fill_null(False), None)
        return column

    def ids(self, name: str) -> pl.Series:
        """Read a column of ids as whole numbers where that loses nothing, else as written. Refuse rounded ones."""
        column = self._as_written(name)
        if column.dtype.is_float():
            self._refuse_rounded_ids(column, column.abs() >= _LONGEST_FLOAT_ID)
            return column.cast(pl.Int64) if (column == column.round()).all() else column
        if column.dtype != pl.String:
            return column
        ids = cells.whole_if_exact(column)
        if ids.dtype != pl.String or self._is_verbatim:
            return ids
        ids = cells.without_missing_words(ids, [] if self.options.keep_na else DOUBTFUL_LABELS)
        self._refuse_rounded_ids(ids, ids.str.contains(r"^\d\.\d+[eE]\+\d\d$"))
        if ids.str.contains(r"^-?\d+(\.0)?$").all():
            ids = cells.whole_if_exact(cells.without_zero_decimals(ids))
        if ids.dtype == pl.String:
            self.notes += [note for note in spellings.similar_ids(ids) if note not in self.notes]
        return ids

    def _refuse_rounded_ids(self, ids: pl.Series, rounded: pl.Series) -> None:
        if rounded.any():
            raise InputError(
                f"Column {quote(ids.name)} has the id {quote(ids.filter(rounded)[0])} {self.where(rounded)}, which "
                "was saved as a rounded number, so different ids may have become equal. Export the ids again as text.",
                column=ids.name,
                row=rounded.arg_true()[0],
            )

    def slices(self, name: str) -> pl.Series:
        """Read a column to slice by like a feature, but keep months and numbers such as version 3.10 as written."""
        if self.raw(name).dtype.is_float() and self.raw(name).n_unique() <= MAX_SLICES:
            self.load([], [name])
        column = self._words(name)
        if column.dtype != pl.String or column.n_unique() > MAX_SLICES:
            return self.feature(name)
        codes = cells.without_missing_words(column)
        if not self.holds_numbers(name):
            return codes if are_months(codes) else self.feature(name)
        are_whole = codes.str.contains(r"^-?\d+(\.0)?$").all()
        are_named = not are_whole and codes.n_unique() <= MAX_UNBINNED and spellings.lose_spelling(codes)
        return codes if are_named or cells.share_a_number(codes) else self.feature(name)

    def times(self, name: str) -> pl.Series:
        """Read a column as numbers or datetimes, which sort in time order."""
        if self.raw(name).dtype != pl.String or self.holds_numbers(name):
            return self.numbers(name)
        return _tidy(pl.Series(name, parse_times(cells.without_missing_words(self.raw(name)), Input(column=name))))

    def feature(self, name: str, stray_remedy: str = "", as_text: bool = False) -> pl.Series:
        """Read a column as numbers, dates or text, whichever it holds, and record its format. Missing values stay."""
        column = self._as_written(name) if as_text else self._words(name)
        if as_text:
            self.formats[name] = text_format(column.cast(pl.String))
            return column.cast(pl.String)
        if column.dtype != pl.String:
            return self.numbers(name)
        written = text_format(column) if name in self.categorical else learn_format(self._text(name), stray_remedy)
        if written.kind == "numbers":
            self.formats[name] = written
            if stray_remedy and written.decimal != "," and cells.share_a_number(column):
                self.notes.append(
                    f"In column {quote(name)}, spellings such as 3.1 and 3.10 are read as the same "
                    f"number{stray_remedy}."
                )
            return self.numbers(name)
        if written.kind == "dates":
            self.formats[name] = written
            return pl.Series(name, written.read(column, name))
        words = column if name in self.categorical else self._one_way_to_write(column)
        if words.dtype == pl.Boolean:
            self.formats[name] = ColumnFormat("numbers")
        else:
            changed = pl.DataFrame({"given": column, "usual": words}).filter(column.ne_missing(words)).unique()
            none_share = float((column == "None").sum()) / len(column)
            self.formats[name] = replace(written, spellings=dict(changed.sort("given").rows()), none_share=none_share)
        return words

    def categories(self, name: str, known: Collection[str]) -> pl.Series:
        """Read a column of categories as written. A word that means missing is null, unless it is a `known` level."""
        column = self._as_written(name)
        if column.dtype != pl.String:
            return column
        words = cells.without_missing_words(column, [] if self.options.keep_na else DOUBTFUL_LABELS)
        return column.zip_with(column.is_in(list(known)).fill_null(False), words)

    @property
    def skipped_rows(self) -> int:
        """The number of the file's rows that are not in use, such as empty ones, repeated headers and totals."""
        return 0 if self._kept is None else self._source.rows - len(self._kept)

    def unchanged(self, as_text: bool) -> pl.DataFrame:
        """Return the rows in use, with every column as the file holds it. A repeated name gets a number."""
        positions = [position for position, name in enumerate(self._headers) if name not in self._entries]
        with reading(self.title):
            stored = self._source.read(positions, positions if as_text or not self._source.is_text else [])
        columns: dict[str, pl.Series] = {}
        for position, column in zip(positions, stored, strict=True):
            name = self._headers[position]
            self._check_letters(name, column := self._in_use(column))
            if self._source.has_only_floats and column.dtype.is_float():
                whole = column.cast(pl.Int64, strict=False)
                column = whole if whole.eq_missing(column).all() else column
            columns[name if name not in columns else f"{name}_{position + 1}"] = column
        return pl.DataFrame([column.alias(name) for name, column in columns.items()])

    def _one_way_to_write(self, text: pl.Series) -> pl.Series:
        """Blank the words that mean missing, and merge variants of a spelling unless labels are exact."""
        words = cells.without_missing_words(text, [] if self.options.keep_na else DOUBTFUL_LABELS)
        return words if self.options.exact_labels else self._merged([words])[0]

    def one_spelling(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        """Return the columns of labels with each class spelled the same way in all."""
        columns = spellings.same_codes(columns, self.options.exact_labels)
        return spellings.as_booleans(columns) if self.options.exact_labels else self._merged(columns)

    def _merged(self, columns: Sequence[pl.Series]) -> list[pl.Series]:
        """Merge labels that differ only in case or spaces, note that, and turn true and false into booleans."""
        merged, notes = spellings.merge_variants(columns)
        self.notes += notes
        return spellings.as_booleans(merged)

    def complete_rows(self, columns: Iterable[pl.Series]) -> Rows | None:
        """Return the rows with a value in every column, or None if all have. Refuse gaps unless they may be dropped."""
        lacking = [column for column in columns if column.has_nulls()]
        if lacking and not self.options.drop_missing:
            column = lacking[0]
            raise InputError(
                f"Column {quote(column.name)} has {plural(column.null_count(), 'missing value')}, the first "
                f"{self.where(column.is_null())}. Fill in the missing values, or {remedies.leave_rows_out()}.",
                argument="drop_missing",
                column=column.name,
                row=column.is_null().arg_true()[0],
            )
        if not lacking:
            return None
        rows = np.flatnonzero(np.all([column.is_not_null().to_numpy() for column in lacking], axis=0))
        names = listing(dict.fromkeys(column.name for column in lacking))
        if not len(rows):
            raise InputError(
                f"Every row has a missing value in {names}, so no rows are left. Fill in the missing values, or use "
                "other columns."
            )
        if not self.is_schema_sample:
            self.notes.append(left_out(len(lacking[0]) - len(rows), names))
        return rows


def left_out(rows: int, names: str) -> str:
    """Word the note on rows that were left out for a missing value."""
    return f"Left out {plural(rows, 'row')} with a missing value in {names}."


def _tidy(column: pl.Series) -> pl.Series:
    """Turn NaN and blank text into null, and categories into plain text."""
    if column.dtype.is_float():
        # Any NaN shows in the sum, which is far quicker to find.
        return column.fill_nan(None) if np.isnan(float(column.sum())) else column
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        column = column.cast(pl.String)
    # The least and the greatest text are quickly found, and most often show that none starts with a space of any kind.
    if column.dtype != pl.String or "!" <= str(column.min()) <= str(column.max()) < "\x80":
        return column
    if (blank := column.str.contains(r"^\s*$")).any():
        return column.set(blank.fill_null(False), None)
    return column


def gather(value: Any, rows: Rows) -> Any:
    """Take the same rows of every series or frame in nested mappings."""
    if isinstance(value, Mapping):
        return {key: gather(item, rows) for key, item in value.items()}
    return value[rows] if isinstance(value, pl.Series | pl.DataFrame) else value
