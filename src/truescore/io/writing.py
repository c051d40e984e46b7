"""Writing a table so that a spreadsheet shows its text as text."""

import os
import re

import polars as pl

from truescore.data.atomic import saving
from truescore.errors import InputError, listing

# Text that a spreadsheet would run as a formula, also where apostrophes already precede it.
FORMULA_START = r"('*[=+@\t\r-])"
# Neither a number nor a lone sign is a formula.
_NUMBER = r"^[+-](\d*[.,]?\d[\d.,]*([eE][+-]?\d+)?%?)?$"


def is_parquet(path: str | os.PathLike[str]) -> bool:
    return str(path).lower().endswith(".parquet")


def write_table(table: pl.DataFrame, path: str | os.PathLike[str], marks_encoding: bool = False) -> None:
    """Write Parquet, TSV or CSV, as the path's ending says. In text, cells that look like formulas are escaped.

    With `marks_encoding`, text starts with the byte order mark that Excel needs in order to read UTF-8.
    """
    unwritable = [
        name for name, dtype in table.schema.items() if dtype.is_nested() or dtype in (pl.Duration, pl.Binary)
    ]
    if unwritable and not is_parquet(path):
        raise InputError(
            f"A CSV file cannot hold column {listing(unwritable)}. Choose a file name that ends in .parquet.",
            column=unwritable[0],
        )
    with saving(path) as file:
        if is_parquet(path):
            table.write_parquet(file)
        else:
            guarded(table).write_csv(
                file, separator="\t" if str(path).lower().endswith(".tsv") else ",", include_bom=marks_encoding
            )


def guarded(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with an apostrophe before each text and heading that a spreadsheet would run as a formula.

    The reader takes the apostrophe off again.
    """
    text = pl.col(pl.String)
    escaped = text.str.replace(f"^{FORMULA_START}", "'${1}")
    cells = table.with_columns(pl.when(text.str.contains(_NUMBER)).then(text).otherwise(escaped))
    return cells.rename(lambda name: f"'{name}" if re.match(FORMULA_START, name) else name)
