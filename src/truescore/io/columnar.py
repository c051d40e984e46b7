"""Parquet and Arrow files, a batch at a time. pyarrow knows all their types, and polars gets only plain ones."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from truescore.data import cells
from truescore.errors import InputError, quote
from truescore.io import spark
from truescore.io.limits import check_row_count, check_text_size
from truescore.io.source import Source, series_from_arrow, unread_lists, with_matrices

_BATCH_ROWS = 1 << 20
# Text stored as differences from the row before shows its size only once it is read.
_DELTA_BATCH_ROWS = 1 << 10
# A column that is read only for its nulls may hold long text.
_NULLS_BATCH_ROWS = 1 << 13
# The length of a column's lists is looked for in up to this many batches of this many rows.
_PEEK_BATCHES = _PEEK_ROWS = 32
# Writers give up on a dictionary at about this size. Until then a row takes at most this many bytes.
_DICTIONARY_BYTES = 1 << 20
_CODE_BYTES = 3
_SHORT_WORD_BYTES = 128


@dataclass(frozen=True)
class _Leaf:
    """A column that is no struct, or such a member of a struct. Its field is named by its whole path."""

    field: pa.Field
    path: tuple[str, ...]
    # The position in the file of the column that holds it.
    root: int

    @property
    def name(self) -> str:
        return str(self.field.name)

    @property
    def stored_type(self) -> pa.DataType:
        return getattr(self.field.type, "storage_type", self.field.type)

    @property
    def may_be_matrix(self) -> bool:
        """Whether each row holds a list of numbers or booleans, or a vector of Spark ML."""
        if isinstance(self.stored_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            entry = self.stored_type.value_type
            return bool(pa.types.is_floating(entry) or pa.types.is_integer(entry) or pa.types.is_boolean(entry))
        return spark.is_vector(self.stored_type)

    def array_in(self, batch: pa.RecordBatch) -> pa.Array:
        """Return this column's values from a batch of the file's top-level columns."""
        array = batch.column(batch.schema.names.index(self.path[0]))
        for key in self.path[1:]:
            array = pc.struct_field(array, [key])
        return getattr(array, "storage", array)


def _leaves(fields: Iterable[pa.Field], parent: tuple[str, ...] = (), root: int = 0) -> Iterator[_Leaf]:
    """Yield the columns of a schema, with each struct replaced by its members."""
    for position, field in enumerate(fields):
        leaf = _Leaf(
            field.with_name(".".join((*parent, field.name))), (*parent, field.name), root if parent else position
        )
        if pa.types.is_struct(field.type) and field.type.num_fields and not spark.is_vector(field.type):
            yield from _leaves(field.type, leaf.path, leaf.root)
        else:
            yield leaf


def _matrix_widths(leaves: Sequence[_Leaf], first_arrays: Callable[[_Leaf], Iterator[pa.Array]]) -> dict[int, int]:
    """Return the length of the first lists in each column that may be a matrix, by the column's position."""

    def width(leaf: _Leaf) -> int:
        if pa.types.is_fixed_size_list(leaf.stored_type):
            return int(leaf.stored_type.list_size)
        widths = (
            spark.width_of(array) if spark.is_vector(array.type) else pc.max(pc.list_value_length(array)).as_py()
            for array in islice(first_arrays(leaf), _PEEK_BATCHES)
        )
        return next(filter(None, widths), 0)

    return {column: width(leaf) for column, leaf in enumerate(leaves) if leaf.may_be_matrix}


def _parquet(content: Path | bytes, **options: object) -> pq.ParquetFile:
    """Open a Parquet file that checks its pages' checksums."""
    # In nanoseconds, Spark's INT96 times would wrap round after the year 2262.
    return pq.ParquetFile(
        _opened(content), page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options
    )


def _parquet_arrays(content: Path | bytes, metadata: pq.FileMetaData, rows: int, leaf: _Leaf) -> Iterator[pa.Array]:
    """Yield a column of lists, `rows` rows at a time, and read no further into the file than that needs."""
    reader = _parquet(content, metadata=metadata, buffer_size=1 << 16, pre_buffer=False)
    return map(leaf.array_in, reader.iter_batches(rows, columns=[leaf.name], use_threads=False))


def row_group_sizes(path: Path, title: str) -> list[int]:
    """Return the number of rows in each row group of a Parquet file."""
    with _reading(title):
        metadata = _parquet(path).metadata
    return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


def parquet_chunks(path: Path, groups: range, names: Collection[str], rows: int, title: str) -> Iterator[Source]:
    """Yield some row groups as sources of up to `rows` rows. Only the columns in `names` can be read from them."""
    with _reading(title):
        file = _parquet(path)
        every_leaf = list(_leaves(file.schema_arrow))
        matrices = {name.rpartition("_")[0] for name in names}
        leaves = [
            leaf
            for leaf in every_leaf
            if leaf.name.strip() in names or (leaf.may_be_matrix and leaf.name.lstrip() in matrices)
        ]
        widths = _matrix_widths(leaves, partial(_parquet_arrays, path, file.metadata, _PEEK_ROWS))
        first = file.metadata.row_group(groups[0])
        chunks = map(first.column, range(first.num_columns))
        words = [chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY" and _is_coded([chunk])]
        words = [name for name in words if not _is_mostly_spelled_out(path, file.metadata, groups, name, names)]
        # With no buffer, a column of a row group would be read whole, however large.
        reader = _parquet(path, metadata=file.metadata, read_dictionary=words, buffer_size=1 << 20, pre_buffer=False)
        stored = [leaf.name for leaf in leaves]
        empty_rows = cache(partial(_empty_rows, file, groups, every_leaf))
        start = 0
        for batches in _gathered(reader.iter_batches(rows, groups, stored, use_threads=False), rows):
            size = sum(map(len, batches))
            source = _Columns(leaves, widths, size, partial(_arrays_in, batches), title).source()
            # A row is empty only if the columns that were not read are empty too.
            blank = partial(lambda first, count: empty_rows().slice(first, count), start, size)
            yield source if len(leaves) == len(every_leaf) else replace(source, blank=blank)
            start += size


def _is_mostly_spelled_out(
    path: Path, metadata: pq.FileMetaData, groups: range, name: str, wanted: Collection[str]
) -> bool:
    """Say whether a column of text outgrew its dictionaries, and those hold only short words, which cannot expand far.

    Reading such a column as a dictionary would build a new one of all its words, which takes several times as long.
    """
    position = [metadata.schema.column(index).path for index in range(metadata.num_columns)].index(name)
    chunks = [metadata.row_group(group).column(position) for group in groups]
    coded_bytes = sum(_DICTIONARY_BYTES + _CODE_BYTES * chunk.num_values for chunk in chunks)
    if (
        name.strip() not in wanted
        or "." in name
        or sum(chunk.total_uncompressed_size for chunk in chunks) <= coded_bytes
    ):
        return False
    reader = _parquet(path, metadata=metadata, read_dictionary=[name], buffer_size=1 << 20, pre_buffer=False)
    for group in groups:
        for batch in islice(reader.iter_batches(1, [group], [name], use_threads=False), 1):
            words = getattr(batch.column(0), "dictionary", ())
            if not len(words) or pc.max(pc.binary_length(words)).as_py() > _SHORT_WORD_BYTES:
                return False
    return True


def _empty_rows(file: pq.ParquetFile, groups: range, leaves: Sequence[_Leaf]) -> pl.Series:
    """Return which rows of these row groups are null in every column, reading no more columns than that takes."""
    rows = sum(file.metadata.row_group(group).num_rows for group in groups)
    # As in a small file, a column of lists is not read for this, and counts as filled.
    is_empty = pl.repeat(not any(pa.types.is_nested(leaf.stored_type) for leaf in leaves), rows, eager=True)
    for leaf in leaves:
        if is_empty.any():
            batches = file.iter_batches(_NULLS_BATCH_ROWS, groups, [leaf.name], use_threads=False)
            is_empty &= pl.concat(pl.Series(leaf.array_in(batch).is_null()) for batch in batches)
    return is_empty


def _gathered(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[list[pa.RecordBatch]]:
    """Group consecutive batches into lists of up to `rows` rows, since a batch with text ends with its row group."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        if waiting and sum(map(len, waiting)) + len(batch) > rows:
            yield waiting
            waiting = []
        waiting.append(batch)
    if waiting:
        yield waiting


def _arrays_in(batches: Sequence[pa.RecordBatch], leaf: _Leaf) -> Iterator[pa.Array]:
    return map(leaf.array_in, batches)


def _has_deltas(chunks: Sequence[pq.ColumnChunkMetaData]) -> bool:
    """Say whether any of the column chunks stores text as differences from the row before."""
    return any(encoding.startswith("DELTA") and "BYTE" in encoding for chunk in chunks for encoding in chunk.encodings)


def _is_coded(chunks: Sequence[pq.ColumnChunkMetaData]) -> bool:
    """Say whether the chunks store text in a dictionary, as which it is best read until its full size is known."""
    return not _has_deltas(chunks) and any(chunk.has_dictionary_page for chunk in chunks)


def parquet_source(content: Path | bytes, title: str) -> Source:
    """Open a Parquet file, whose columns are read only when they are asked for."""
    with _reading(title):
        file = _parquet(content)
        metadata = file.metadata
        leaves = list(_leaves(file.schema_arrow))
        widths = _matrix_widths(leaves, partial(_parquet_arrays, content, metadata, _PEEK_ROWS))
    positions = {metadata.schema.column(position).path: position for position in range(metadata.num_columns)}

    def arrays(leaf: _Leaf) -> Iterator[pa.Array]:
        if pa.types.is_nested(leaf.stored_type):
            width = max(widths.get(leaves.index(leaf), 0), 16)
            return _parquet_arrays(content, metadata, max(_BATCH_ROWS // width, 1), leaf)
        chunks = [metadata.row_group(group).column(positions[leaf.name]) for group in range(metadata.num_row_groups)]
        check_text_size(sum(chunk.total_uncompressed_size for chunk in chunks), title)
        reader = _parquet(content, metadata=metadata, read_dictionary=[leaf.name] if _is_coded(chunks) else None)
        rows = _DELTA_BATCH_ROWS if _has_deltas(chunks) else _BATCH_ROWS
        return map(leaf.array_in, reader.iter_batches(rows, columns=[leaf.name]))

    return _Columns(leaves, widths, metadata.num_rows, arrays, title).source()


def arrow_source(content: Path | bytes, is_stream: bool, title: str) -> Source:
    """Open an Arrow file or stream, whose columns are read only when they are asked for."""
    open_reader = pa.ipc.open_stream if is_stream else pa.ipc.open_file

    def arrays(leaf: _Leaf, is_mapped: bool = False) -> Iterator[pa.Array]:
        file = pa.memory_map(str(content)) if is_mapped else _opened(content)
        reader = open_reader(file, options=pa.ipc.IpcReadOptions(included_fields=[leaf.root]))
        for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            yield leaf.array_in(batch)

    rows = 0
    with _reading(title):
        leaves = list(_leaves(open_reader(_opened(content)).schema))
        # Rows are counted in a column of fixed width, if there is one, since text may be of any size.
        counted = [leaf for leaf in leaves if len(leaf.path) == 1 and pa.types.is_primitive(leaf.field.type)] or leaves
        for array in arrays(counted[0]) if counted else ():
            rows += len(array)
            check_row_count(rows, title)
        # One batch may hold the whole file, so it is mapped, and only the lists' lengths are touched.
        widths = _matrix_widths(leaves, partial(arrays, is_mapped=isinstance(content, Path)))
    return _Columns(leaves, widths, rows, arrays, title).source()


def _opened(content: Path | bytes) -> pa.NativeFile:
    return pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))


@contextmanager
def _reading(title: str) -> Iterator[None]:
    """Turn pyarrow's errors into a refusal, or into the OSError that stands for a damaged file."""
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"{title} uses a feature that is not supported: {error}. Save the table as CSV.") from None
    except pa.ArrowInvalid as error:
        raise OSError(str(error)) from None


@dataclass
class _Columns:
    """Reads columns from their Arrow arrays, as the plain types of polars."""

    leaves: list[_Leaf]
    # The length of the lists in each column that may be a matrix, by its position.
    widths: Mapping[int, int]
    rows: int
    arrays: Callable[[_Leaf], Iterator[pa.Array]]
    title: str

    def source(self) -> Source:
        source = Source(
            [leaf.name for leaf in self.leaves],
            self.rows,
            self._read,
            self._blank,
            categories=frozenset(leaf.name for leaf in self.leaves if pa.types.is_dictionary(leaf.field.type)),
            float32=frozenset(leaf.name for leaf in self.leaves if pa.types.is_float32(leaf.field.type)),
            paths={leaf.name: leaf.path for leaf in self.leaves if len(leaf.path) > 1},
        )
        return with_matrices(source, self.widths, self._read_entries)

    def _read(self, columns: Sequence[int], as_stored: Sequence[int]) -> list[pl.Series]:
        """Read columns by position. Those of lists get a stand-in, unless they are wanted `as_stored`."""
        series = []
        text_size = 0
        for column in columns:
            leaf = self.leaves[column]
            if pa.types.is_nested(leaf.stored_type) and column not in as_stored:
                series.append(unread_lists(self.rows))
                continue
            parts = []
            with _reading(self.title):
                for array in self.arrays(leaf):
                    parts.append(self._plain(array, leaf.name))
                    if parts[-1].dtype == pl.String:
                        text_size += int(parts[-1].str.len_bytes().cast(pl.Int64).sum())
                    elif parts[-1].dtype.is_nested():
                        text_size += array.nbytes
                    check_text_size(text_size, self.title)
            series.append(_typed(pl.concat(parts) if parts else pl.Series([]), leaf.field))
        return series

    def _read_entries(self, column: int, entries: Sequence[int]) -> list[pl.Series]:
        """Read some entries of a column's lists, each as a column. A missing list has missing entries."""
        leaf = self.leaves[column]
        batches = []
        with _reading(self.title):
            for lists in self.arrays(leaf):
                arrays = self._entry_arrays(lists, leaf.name, self.widths[column], entries)
                batches.append([self._plain(array, leaf.name) for array in arrays])
        return [pl.concat(parts) for parts in zip(*batches, strict=True)] or [pl.Series([])] * len(entries)

    def _entry_arrays(self, lists: pa.Array, name: str, width: int, entries: Sequence[int]) -> list[pa.Array]:
        """Return some entries of one batch of lists, and refuse lists that do not have `width` entries."""
        if spark.is_vector(lists.type):
            matrix = spark.spread(lists, width)
            return [pa.array(matrix[:, entry]) for entry in entries]
        if other_lengths := set(pc.unique(pc.list_value_length(lists)).to_pylist()) - {width, None}:
            raise InputError(
                f"Column {quote(name)} of {self.title} has lists of {width} and of {min(other_lengths)} values. "
                "Give every row the same number of values.",
                column=name,
            )
        return [pc.list_element(lists, entry) for entry in entries]

    def _blank(self) -> pl.Series:
        """Return whether each row is null in every column."""
        blank = pl.repeat(True, self.rows, eager=True)
        for column in range(len(self.leaves)):
            if blank.any():
                blank &= self._read([column], [])[0].is_null()
        return blank

    def _plain(self, array: pa.Array, name: str) -> pl.Series:
        """Convert an Arrow array to a series of a plain type. Decimals become text, which keeps all their digits."""
        dtype = array.type
        if isinstance(dtype, pa.BaseExtensionType):
            return self._plain(array.storage, name)
        if pa.types.is_dictionary(dtype):
            return self._plain(array.dictionary, name).gather(pl.Series(array.indices))
        if pa.types.is_interval(dtype):
            raise InputError(
                f"Column {quote(name)} has the type {dtype}, which is not supported. Save the column as numbers.",
                column=name,
            )
        if pa.types.is_timestamp(dtype):
            array = array.view(pa.timestamp(dtype.unit))
        if pa.types.is_decimal(dtype):
            return pl.Series(array.cast(pa.large_string())).str.replace(r"^0E.*", "0")
        column = series_from_arrow("", array)
        if column.dtype == pl.Binary:
            return _binary_as_text(column)
        return column.cast(pl.Float32) if pa.types.is_float16(dtype) else column


def _binary_as_text(column: pl.Series) -> pl.Series:
    """Decode bytes, as which older writers store text. Other bytes, such as ids, are spelled in hexadecimal."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:
        pass
    # Value by value, so that one id has one spelling in every batch.
    distinct = column.drop_nulls().unique()
    return column.replace_strict(distinct, list(map(_bytes_as_text, distinct)), return_dtype=pl.String)


def _bytes_as_text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"0x{value.hex()}"


def _typed(column: pl.Series, field: pa.Field) -> pl.Series:
    """Turn a column that was read as text back into the decimals or categories that its field declares.

    Whole decimals stay text if they are too long for an integer.
    """
    if column.dtype != pl.String:
        return column
    if pa.types.is_decimal(field.type):
        digits = cells.without_zero_decimals(column)
        return cells.whole_if_exact(digits) if digits.str.contains(r"^-?\d+$").all() else column.cast(pl.Float64)
    if pa.types.is_dictionary(field.type):
        # polars keeps an Enum's categories in the field's metadata.
        declared = pl.DataFrame(pa.schema([field]).empty_table()).dtypes[0]
        return column.cast(declared if declared == pl.Enum else pl.Categorical)
    return column
