"""Finding the rows inside one JSON object, such as the report of an evaluation tool."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from truescore.errors import InputError, listing
from truescore.io.source import ReadOptions
from truescore.io.spellings import folded

Row: TypeAlias = dict[str, Any]
# Objects that lie deeper than this are neither searched for rows nor split into columns.
MAX_DEPTH = 8
_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}


@dataclass(frozen=True)
class InnerTable:
    """Rows, and the keys that lead to them from the top of the document."""

    path: tuple[str, ...]
    rows: list[Row]


def find_table(document: Row, options: ReadOptions, may_be_a_row: bool, title: str) -> InnerTable | None:
    """Return the table that a column's path leads to, or else the only one that could be meant. None if there is none.

    With `may_be_a_row`, a document whose own values fit the expected names better than any table's holds none.
    """
    tables = list(_tables_in(document, ()))
    fitting = [chosen for table in tables if (chosen := _chosen_by_path(table, options.expected))]
    if not fitting:
        plain_keys = [key for key, value in document.items() if not isinstance(value, list | dict)]
        most = max((_count_names(table.rows[0], options.expected) for table in tables), default=0)
        if not tables or (may_be_a_row and _count_names(plain_keys, options.expected) > most):
            return None
        # The columns that the user named decide. Without those, a truth and a prediction are enough to be scored.
        most_named = max(_count_names(table.rows[0], options.named) for table in tables)
        names, needed = (options.named, most_named) if most_named else (options.expected, min(most, 2))
        fitting = [table for table in tables if _count_names(table.rows[0], names) >= needed]
    if len(fitting) > 1:
        places = listing([".".join(table.path) or "the top level" for table in fitting], 5)
        example = ".".join([*fitting[-1].path, "NAME"])
        raise InputError(
            f"{title} holds several tables: {places}. Choose a table by naming a column with its path, as in "
            f"{example}, or save that table as a separate file."
        )
    return fitting[0]


def _count_names(keys: Iterable[str], names: Collection[str]) -> int:
    """Count the keys that are among the names of columns, or that start the path of one."""
    return len({folded(key) for name in names for key in (name, name.partition(".")[0])} & set(map(folded, keys)))


def _chosen_by_path(table: InnerTable, names: Collection[str]) -> InnerTable | None:
    """Return the table if a name such as test.y_true leads to one of its columns, which then goes by that name."""
    paths = {key: ".".join([*table.path, key]) for key in table.rows[0]} if table.path else {}
    dotted = [f"{folded(name)}." for name in names if "." in name]
    renamed = {key: path for key, path in paths.items() if any(name.startswith(f"{folded(path)}.") for name in dotted)}
    if not renamed:
        return None
    return InnerTable(table.path, [{renamed.get(key, key): value for key, value in row.items()} for row in table.rows])


def _tables_in(node: Any, path: tuple[str, ...]) -> Iterator[InnerTable]:
    """Yield every table at or below a node of the document."""
    if _is_list_of_rows(node):
        yield InnerTable(path, node)
    elif isinstance(node, dict) and len(path) < MAX_DEPTH:
        if rows := _rows_under_header(node) or _keyed_rows(node):
            yield InnerTable(path, rows)
            return
        if rows := _rows_of_columns(node):
            yield InnerTable(path, rows)
        for key, child in node.items():
            yield from _tables_in(child, (*path, key))


def _is_list_of_rows(node: Any) -> bool:
    return isinstance(node, list) and set(map(type, node)) == {dict}


def _rows_under_header(node: Row) -> list[Row]:
    """Return the rows of an object with "columns" and "data", as pandas' orient="split" has, and otherwise no rows."""
    names, rows = node.get("columns"), node.get("data")
    if not isinstance(names, list) or not isinstance(rows, list) or len(set(map(str, names))) < len(names):
        return []
    are_rows = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    return [dict(zip(map(str, names), row, strict=True)) for row in rows] if are_rows else []


def _rows_of_columns(node: Row) -> list[Row]:
    """Return the rows of an object whose lists of values are equally long, and otherwise no rows."""
    columns = {key: cells for key, cells in node.items() if isinstance(cells, list) and not _is_list_of_rows(cells)}
    if len(columns) < 2 or len(set(map(len, columns.values()))) > 1:
        return []
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _keyed_rows(node: Row) -> list[Row]:
    """Return the rows of an object that has a row, or a list of rows, under each id, and otherwise no rows."""
    if len(node) < 2:
        return []
    if all(map(_is_list_of_rows, node.values())):
        # Lists such as "train" and "test" are different tables. Those of one table repeat their key in each row.
        repeat_keys = all(key in row.values() for key, rows in node.items() for row in rows)
        return [row for rows in node.values() for row in rows] if repeat_keys else []
    if not all(isinstance(row, dict) for row in node.values()):
        return []
    if not _SPLITS.isdisjoint(map(folded, node)) and all(map(_rows_of_columns, node.values())):
        # Each split is a table of columns, and not one row of lists.
        return []
    shared = set.intersection(*map(set, node.values()))
    if not shared or 2 * len(shared) * len(node) < sum(map(len, node.values())):
        return []
    if all(map(str.isdecimal, shared)) and not any(map(str.isdecimal, node)):
        # pandas writes each column as an object that is keyed by row number.
        numbers = dict.fromkeys(number for column in node.values() for number in column)
        return [{name: column.get(number) for name, column in node.items()} for number in numbers]
    id_name = "key" if any("id" in row for row in node.values()) else "id"
    return [{id_name: key} | sample for key, row in node.items() for sample in _evalplus_samples(row) or [row]]


def _evalplus_samples(task: Row) -> list[Row]:
    """Return whether each sample passed, for a task in which EvalPlus lists a status and details per sample."""
    suites = {name: task[name] for name in ("base", "plus") if task.get(name)}
    if "nfiles" not in task or "base" not in suites:
        return []
    for results in suites.values():
        are_pairs = isinstance(results, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in results)
        if not are_pairs or len(results) != len(suites["base"]):
            return []
    # A sample passes the extended tests only if it passes the base tests too.
    return [
        {name: results[index][0] == base_status == "success" for name, results in suites.items()}
        for index, (base_status, _) in enumerate(suites["base"])
    ]
