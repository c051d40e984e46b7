"""Writing a table so that a spreadsheet shows its text as text."""

import os
import re

import polars as pl

from truescore.data.atomic import saving

# Text that a spreadsheet would run as a formula, also where apostrophes already precede it.
FORMULA_START = r"('*[=+@\t\r-])"
# A number is no formula, though it starts with a sign.
_NUMBER = r"^[+-]\d*[.,]?\d[\d.,]*([eE][+-]?\d+)?%?$"


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    with saving(path) as file:
        if str(path).lower().endswith(".parquet"):
            table.write_parquet(file)
        else:
            # A spreadsheet would run a label such as =SUM(A1) as a formula. The reader takes the apostrophe off again.
            text = pl.col(pl.String)
            escaped = text.str.replace(f"^{FORMULA_START}", "'${1}")
            guarded = table.with_columns(pl.when(text.str.contains(_NUMBER)).then(text).otherwise(escaped))
            guarded = guarded.rename(lambda name: f"'{name}" if re.match(FORMULA_START, name) else name)
            guarded.write_csv(file, separator="\t" if str(path).lower().endswith(".tsv") else ",")
