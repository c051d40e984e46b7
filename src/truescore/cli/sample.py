"""`truescore sample`."""

from pathlib import Path
from typing import Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.items import parse_human
from truescore.errors import InputError, plural

_COLUMNS, _SAMPLE = "Columns", "The sample"
# A spreadsheet's cell holds 32,767 characters, and the rest of a longer text spills into new rows.
_LONGEST_CELL = 32_000


def sample(
    files: Annotated[list[str], typer.Argument(help="The judge's scores, as for truescore items.", metavar="FILE...")],
    out: Annotated[Path, o.option("The new .csv, .tsv or .parquet file to write.", _SAMPLE, "FILE")],
    size: Annotated[
        int, o.option("The number of items, including any earlier sample's. Default: 50.", _SAMPLE, "N")
    ] = 50,
    human_labels: Annotated[
        str | None, o.option("An earlier sample to top up. The new file has its rows and labels too.", _SAMPLE, "FILE")
    ] = None,
    seed: Annotated[int, o.option("The random seed. Default: 0.", _SAMPLE, "N")] = 0,
    shared_items: Annotated[
        bool, o.option("Draw from only the items that every model has.", _SAMPLE, None, "--shared-items")
    ] = False,
    score: Annotated[list[str] | None, o.option("The judge's column or scorer.", _COLUMNS, "NAME")] = None,
    model: Annotated[str | None, o.option("The column that names each row's model.", _COLUMNS, "COL")] = None,
    item: Annotated[list[str] | None, o.option("The column that names each row's item.", _COLUMNS, "COL")] = None,
    human: Annotated[
        list[str] | None,
        o.option("The column of the labels so far, in --human-labels or else beside the scores.", _COLUMNS, "COL"),
    ] = None,
    drop_missing: Annotated[
        bool, o.option("Leave out samples with no score.", "Reading the file", None, "--drop-missing")
    ] = False,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
) -> None:
    """Write a random sample of answers for people to label. Their labels can then correct a judge's scores.

    \b
    Examples:
      truescore sample logs --size 50 --out labels.csv
      truescore items logs --human-labels labels.csv
      truescore sample logs --size 100 --human-labels labels.csv --out more_labels.csv
    """
    import polars as pl

    from truescore.api.label_sample import sample_of_inputs
    from truescore.document.wording import printable
    from truescore.io.source import ReadOptions
    from truescore.io.writing import is_parquet, write_table
    from truescore.tasks.items.inputs import ItemInputs

    _check_new_table(out)
    check_destinations([*files, human_labels], out)
    scores = score[0] if score and len(set(score)) == 1 else score
    inputs = ItemInputs(scores, model, item, None, None, None, None, shared_items, human=parse_human(human))
    options = ReadOptions(sheet, encoding, decimal, drop_missing=drop_missing)
    table = sample_of_inputs(inputs.with_labels(human_labels, options), files, options, size, seed)
    if not is_parquet(out):
        text = pl.col(pl.String)
        is_long = text.str.len_chars() > _LONGEST_CELL
        table = table.with_columns(pl.when(is_long).then(text.str.head(_LONGEST_CELL) + " [cut]").otherwise(text))
    write_table(table, out, marks_encoding=True)
    empty = table["human"].null_count()
    left = f" {len(table) - empty:,} of the answers already have a label." if empty < len(table) else ""
    print(printable(f"Wrote {out}, with {plural(len(table), 'answer')} to {plural(size, 'random item')}.{left}"))
    print('Fill in the column "human" on the judge\'s scale. Then give the file to truescore items as --human-labels.')


def _check_new_table(path: Path) -> None:
    """Refuse a path that is not that of a table, or at which a file exists."""
    if path.suffix.lower() not in (".csv", ".tsv", ".parquet"):
        raise InputError(f'Cannot write "{path}". Choose a name that ends in .csv, .tsv or .parquet.')
    if path.expanduser().exists():
        raise InputError(
            f'"{path}" already exists, and may hold labels. Choose another path for --out. To top up an earlier '
            "sample, give that sample as --human-labels."
        )
