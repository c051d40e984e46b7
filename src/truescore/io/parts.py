"""A folder or a glob of files as one table, with the columns that Spark and Hive keep in folders' names."""

import glob
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np
import polars as pl

from truescore.errors import InputError, listing, plural, quote
from truescore.io import limits, totals
from truescore.io.formats import open_source, reading
from truescore.io.source import NoRows, ReadOptions, Source, no_blanks

# A column's name, and how many before it have the same.
Key: TypeAlias = tuple[str, int]
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_BACKUP_ENDING = r"(?i)(~|\.(bak|backup|orig|old))$"
_SINK_LOG = "_spark_metadata"
# Beside these, the files are not the table.
_NOT_PLAIN = {
    "_temporary": "is still being written, or the job that wrote it failed. Wait for the job, or run the job again",
    "_delta_log": "is a Delta table, whose files include deleted rows. Export the table as plain Parquet",
    ".hoodie": "is a Hudi table, whose files include deleted rows. Export the table as plain Parquet",
}


def open_table(path: str, options: ReadOptions, title: str) -> Source:
    """Open a file, or all the parts in a folder or glob as one table."""
    if (files := part_files(path)) is None:
        return open_source(path, options, title)
    parts = []
    text_size = 0
    rows = 0
    for file in files:
        # Spark writes a part for each task, also where that has no rows.
        with suppress(NoRows):
            part = Part(title_of(file), open_source(str(file), options, title_of(file)), partition_of(file, path))
            text_size = text_size + file.stat().st_size * part.source.is_text
            rows = rows + part.source.rows
            limits.check_text_size(text_size, title)
            limits.check_row_count(rows, title)
            parts += [part] if part.source.rows else []
    if not parts:
        raise InputError(f"{title} holds no file with rows. Check the path, and the step that wrote the files.")
    return joined_source(parts)


def title_of(file: Path) -> str:
    """Quote a path in full for messages, since it is the end of a long path that tells a part from the others."""
    return f'"{file}"'


def part_files(path: str) -> list[Path] | None:
    """List the parts of a folder or glob by name, with part-2 before part-10. Return None for one file's path."""
    full = os.path.expanduser(path)
    if os.path.isdir(full) and path != "-":
        files = _files_within(Path(full))
    elif glob.has_magic(full) and not os.path.exists(full):
        files = [
            file
            for match in glob.glob(full, recursive=True)
            if _is_part(Path(match), full)
            for file in _files_within(Path(match))
        ]
    else:
        return None
    # One partition is no more a plain table than all of them.
    named = Path(*Path(full).parts[: _fixed_depth(full)]).absolute()
    while "=" in named.name:
        _check_plain(named := named.parent)
    # A link may lead to a part again.
    files = list({file.resolve(): file for file in sorted(files, reverse=True)}.values())
    present = set(map(str, files))
    originals = [file for file in files if not _is_backup(str(file), present)]
    return sorted(
        _committed(originals),
        key=lambda file: [
            int(word) if index % 2 else word for index, word in enumerate(re.split(r"([0-9]+)", str(file)))
        ],
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_backup(path: str, present: Collection[str]) -> bool:
    """Say whether the path is that of an editor's copy of one of the `present` files."""
    original = re.sub(_BACKUP_ENDING, "", path)
    return original != path and original in present


def _committed(files: Sequence[Path]) -> list[Path]:
    """Leave out the files that lie in a streaming sink of Spark's, and that its log does not list."""
    logs: dict[Path, set[tuple[str, ...]] | None] = {}
    committed = []
    for file in files:
        full = file.absolute()
        sink = next(folder for folder in full.parents if "=" not in folder.name)
        below = full.relative_to(sink).parts
        if sink not in logs:
            logs[sink] = _logged_files(sink / _SINK_LOG, len(below)) if (sink / _SINK_LOG).is_dir() else None
        if (logged := logs[sink]) is None or below in logged:
            committed.append(file)
    return committed


def _logged_files(log: Path, depth: int) -> set[tuple[str, ...]]:
    """Return the last `depth` names of each path in a sink's log. The rest changes when the folder is moved."""
    actions: dict[str, set[tuple[str, ...]]] = {"add": set(), "delete": set()}
    with reading(title_of(log)):
        for batch in log.glob("[0-9]*"):
            try:
                # The first line is the log's version.
                for entry in map(json.loads, batch.read_bytes().splitlines()[1:]):
                    actions[entry["action"]].add(tuple(unquote(entry["path"]).split("/")[-depth:]))
            except (ValueError, KeyError, TypeError):
                raise OSError(f"{batch.name} is not a list of files") from None
    return actions["add"] - actions["delete"]


def _fixed_depth(path: str) -> int:
    """Count the leading components of a path that hold no glob pattern."""
    return next(
        index for index, name in enumerate([*Path(os.path.expanduser(path)).parts, "*"]) if glob.has_magic(name)
    )


def _is_part(match: Path, pattern: str) -> bool:
    """Say whether a glob's match has no hidden name below the fixed start, and refuse one in a Delta or like table."""
    below = match.parts[_fixed_depth(pattern) :]
    for folder in match.parents[: len(below)]:
        _check_plain(folder)
    return not any(map(_is_hidden, below))


def _check_plain(folder: Path) -> None:
    """Refuse a folder whose files are not the table: an unfinished job's, or a Delta or Hudi table's."""
    for name, cause in _NOT_PLAIN.items():
        if (folder / name).exists():
            raise InputError(f"{quote(str(folder))} {cause}.")


def _files_within(path: Path) -> list[Path]:
    """List the files below a folder that are not hidden, or else the file itself."""
    if not path.is_dir():
        return [path]
    _check_plain(path)
    with reading(quote(str(path))):
        entries = list(path.iterdir())
    return [file for entry in entries if not _is_hidden(entry.name) for file in _files_within(entry)]


def partition_of(file: Path, path: str) -> dict[str, str | None]:
    """Return the values that a file's folders, such as country=DE, give it below the fixed start of `path`."""
    below = file.parts[_fixed_depth(path) : -1]
    pairs = (name.partition("=") for name in below if "=" in name)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, _, value in pairs}


@dataclass(frozen=True)
class Part:
    """One file of a table, with the column values that its folders' names give."""

    title: str
    source: Source
    partition: dict[str, str | None]

    @property
    def names(self) -> list[str]:
        # pandas and Dask store their index only with some tables.
        stored = (name for name in self.source.names if not name.startswith(("__index_level_", "__null_dask_index__")))
        return [*stored, *(name for name in self.partition if name not in self.source.names)]

    @property
    def outer_keys(self) -> set[Key]:
        """The columns at the top level. What those hold within may differ from part to part."""
        paths = self.source.paths
        plain = _keys([name for name in self.names if name not in paths])
        return {*plain, *((str(path[0]), 0) for path in paths.values())}

    def read(self, keys: Sequence[Key], as_text: Sequence[Key]) -> list[pl.Series]:
        """Read columns from the file, or else from the names of its folders."""
        positions = {key: position for position, key in enumerate(_keys(self.source.names))}
        stored = [key for key in keys if key in positions]
        with reading(self.title):
            columns = self.source.read(
                [positions[key] for key in stored], [positions[key] for key in as_text if key in positions]
            )
        series = dict(zip(stored, columns, strict=True))
        for key in (key for key in keys if key not in positions):
            series[key] = pl.repeat(self.partition[key[0]], self.source.rows, dtype=pl.String, eager=True)
            if self.source.is_text and all(column.has_nulls() for column in columns):
                # An empty row stays empty, so that it is skipped.
                series[key] = series[key].set(self.source.blank(), None)
        return [series[key] for key in keys]

    def blank(self) -> pl.Series:
        """Return whether each row is empty. A stored row of nulls is not, if it has a partition's values."""
        if self.partition and not self.source.is_text:
            return no_blanks(self.source.rows)
        return self.source.blank()

    def check_beside(self, first: "Part") -> None:
        """Refuse this part if its format or its columns differ from the first part's."""
        if self.source.is_text != first.source.is_text:
            raise InputError(
                f"{first.title} and {self.title} have different formats, and may be copies of the same rows. Choose "
                "the files to read with a glob such as folder/*.parquet."
            )
        if odd := [name for name, _ in sorted(self.outer_keys ^ first.outer_keys)]:
            raise InputError(
                f"{self.title} has other columns than {first.title}: only one of the two files has {listing(odd, 5)}. "
                "Write all files with the same columns, or choose the files to read with a glob such as "
                "folder/*.parquet."
            )

    def check_end(self) -> None:
        """Refuse this part if it ends in a row of totals, or in the middle of a row."""
        if (label_column := totals.label_column(self.source.last_row[: len(self.source.names)])) is not None:
            columns = self.source.read(range(len(self.source.names)), [label_column])
            if totals.summary_rows(columns[label_column], columns, self.source.decimal or "."):
                raise InputError(
                    f"{self.title} seems to end in a row of totals. Remove the row of totals from each file."
                )
        if self.source.is_cut_short:
            raise InputError(
                f"{self.title} stops in the middle of a row, so the file seems cut short. Write or copy the file again."
            )


def _keys(names: Sequence[str]) -> list[Key]:
    """Pair each name with the number of times that it came before, which tells repeated names apart."""
    keys = []
    seen = Counter[str]()
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def joined_source(parts: Sequence[Part]) -> Source:
    """Check that the parts are alike, and return them end to end as one source."""
    names = _shared_names(parts)
    starts = np.cumsum([0, *(part.source.rows for part in parts)])
    for part in parts:
        part.check_beside(parts[0])
        part.check_end()
    marks = {part.source.decimal: part.title for part in parts if part.source.decimal}
    if len(marks) > 1:
        raise InputError(
            f"{' and '.join(marks.values())} have different decimal marks. Write all files with the same decimal mark."
        )

    def read(columns: Sequence[int], as_text: Sequence[int]) -> list[pl.Series]:
        keys = _keys(names)
        wanted = [keys[index] for index in columns]
        by_part = [part.read(wanted, [keys[index] for index in as_text]) for part in parts]
        return [
            _joined_column(key, parts, pieces) for key, pieces in zip(wanted, zip(*by_part, strict=True), strict=True)
        ]

    def within_part(row: int) -> str:
        index = int(np.searchsorted(starts, row, "right")) - 1
        source = parts[index].source
        return f" ({source.place} {source.line(row - int(starts[index]))} of {parts[index].title})"

    read_as = f"Read {plural(len(parts), 'file')} as one table, with the rows numbered consecutively."
    notes = [read_as if len(parts) > 1 else "Read 1 part.", *(note for part in parts for note in part.source.notes)]
    return Source(
        names,
        int(starts[-1]),
        read,
        lambda: pl.concat(part.blank() for part in parts),
        within_part=within_part,
        is_text=parts[0].source.is_text,
        decimal=next(iter(marks), None),
        point_in_doubt=any(part.source.point_in_doubt for part in parts),
        text_parts=[(part.title, int(starts[index])) for index, part in enumerate(parts) if part.source.last_row],
        categories=frozenset.intersection(*(part.source.categories for part in parts)),
        vectors=frozenset(name for name in parts[0].source.vectors if f"{name}_0" in names),
        paths={name: parts[0].source.paths[name] for name in names if name in parts[0].source.paths},
        doubtful_encoding=next(filter(None, (part.source.doubtful_encoding for part in parts)), None),
        notes=list(dict.fromkeys(notes)),
        column_notes=_precision_notes(parts),
    )


def _shared_names(parts: Sequence[Part]) -> list[str]:
    """Return the columns that all parts have, without the entries of a matrix whose width differs among them."""
    name_sets = [set(part.names) for part in parts]
    shared = set.intersection(*name_sets)
    paths = {name: path for part in parts for name, path in part.source.paths.items() if isinstance(path[-1], int)}
    uneven = {path[:-1] for name, path in paths.items() if name not in shared}
    return [name for name in parts[0].names if name in shared and (name not in paths or paths[name][:-1] not in uneven)]


def _precision_notes(parts: Sequence[Part]) -> dict[str, str]:
    """Return a note for each column that only some parts store as float32."""
    narrow = [part.source.float32 for part in parts]
    return {
        name.strip(): (
            f"Column {quote(name)} is float32 in only some files, so equal values such as 0.7 differ slightly and do "
            "not count as ties. Write all files with the same type."
        )
        for name in frozenset.union(*narrow) - frozenset.intersection(*narrow)
    }


def _joined_column(key: Key, parts: Sequence[Part], pieces: Sequence[pl.Series]) -> pl.Series:
    """Join the parts' pieces of a column under one type, and refuse types that do not go together."""
    name = key[0]
    if len(pieces) == 1:
        return pieces[0].alias(name)
    if len({piece.dtype for piece in pieces}) > 1 and parts[0].source.is_text:
        # Each part of text was typed by its own cells, and only all of them together settle that.
        pieces = [part.read([key], [key])[0].cast(pl.String) for part in parts]
    if len({piece.dtype for piece in pieces}) > 1:
        text = pl.Categorical if all(name in part.source.categories for part in parts) else pl.String
        pieces = [piece.cast(text) if piece.dtype in (pl.Categorical, pl.Enum) else piece for piece in pieces]
    typed = {piece.dtype: part for part, piece in zip(parts, pieces, strict=True) if piece.count()}
    check_types(name, {dtype: part.title for dtype, part in typed.items()})
    usual = next(iter(typed), pieces[0].dtype)
    frames = ((piece if piece.count() else piece.cast(usual, strict=False)).to_frame(name) for piece in pieces)
    return pl.concat(frames, how="vertical_relaxed").to_series()


def check_types(name: str, titles: Mapping[pl.DataType, str]) -> None:
    """Refuse a column with several types, unless all are numbers. `titles` names a part that has each type."""
    if len(titles) > 1 and not all(dtype.is_numeric() for dtype in titles):
        each = " and ".join(f"{dtype} in {title}" for dtype, title in titles.items())
        raise InputError(
            f"Column {quote(name)} is {each}. Write the column with the same type in all files.", column=name
        )
