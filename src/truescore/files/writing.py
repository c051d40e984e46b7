"""Writing a table so that a spreadsheet shows its text as text."""

import os

import polars as pl

from truescore.data.atomic import saving

# Text that a spreadsheet would run as a formula, also where apostrophes already precede it.
FORMULA_START = r"('*[=+@\t\r-])"


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    with saving(path) as file:
        if str(path).lower().endswith(".parquet"):
            table.write_parquet(file)
        else:
            # A spreadsheet would run a label such as =SUM(A1) as a formula. The reader takes the apostrophe off again.
            guarded = table.with_columns(pl.col(pl.String).str.replace(f"^{FORMULA_START}", "'${1}"))
            guarded.write_csv(file, separator="\t" if str(path).lower().endswith(".tsv") else ",")
