"""`truescore predict`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.fitting import fitting
from truescore.cli.flags import FLAG_TERMS
from truescore.cli.predict_json import PromiseCheck, predict_json
from truescore.errors import InputError, arg, listing, plural, quote, speaking_in

if TYPE_CHECKING:
    import polars as pl

    from truescore.api.final_model import FinalModel
    from truescore.io.table import FileTable

# With this many warnings about columns, the output still fits one screen.
_MOST_CHANGES = 8


def predict(
    model: Annotated[Path, typer.Argument(help="A model that truescore saved.", metavar="MODEL")],
    table: o.File,
    output: Annotated[Path, o.option("Where to write the rows, as CSV, .tsv or .parquet.", "Output", "PATH")],
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    keep_na: o.KeepNa = False,
    json: o.Json = False,
    details: Annotated[bool, o.option("List every warning about the columns.", "Output", None, "--details")] = False,
) -> None:
    """Add a saved model's "prediction" and "probability" to a table's rows.

    A regressor that was saved with --interval also adds "low" and "high", the bounds of each row's prediction interval.
    A survival model's "prediction" is its risk score, and columns such as "risk_365" hold its risks.

    A model file runs code when loaded, so use only a file that you trust.

    If the table holds the target, the command says whether the model keeps its promise: the scores, and any cost and
    calibration, that were expected when the model was saved. It also reports unseen levels, implausible values, and
    columns that have moved far from training.

    \b
    Example:
      truescore predict model.pkl new.csv --output scored.csv
    """
    from truescore.api.final_model import DO_NOT_RELY, read_model
    from truescore.api.predicting import (
        beside_columns,
        change_sentences,
        known_levels,
        predicted,
        prediction_sentences,
        ready_for_file,
        rows_of_file,
    )
    from truescore.document.wording import printable
    from truescore.io.new_rows import read_new_rows
    from truescore.io.source import ReadOptions
    from truescore.io.table import FileTable
    from truescore.io.writing import is_parquet, write_table

    if output.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".parquet"):
        raise InputError(
            f"Cannot write a {output.suffix} file. Give {arg('output')} a name that ends in .csv, .tsv or .parquet.",
            argument="output",
        )
    check_destinations([model, table], output)
    with fitting():
        final = read_model(model)
        formats = ready_for_file(final)
        file = FileTable(table, ReadOptions(sheet, encoding, decimal, keep_na, expected=tuple(formats)))
        features = read_new_rows(file, formats, known_levels(final))
        rows = file.unchanged(as_text=not is_parquet(output))
        with speaking_in(replace(FLAG_TERMS, place=lambda row: f"on {file.place} {file.line(row)}")):
            prepared = rows_of_file(final, features)
        scored = predicted(final, prepared)
    predictions = beside_columns(scored, rows.columns)
    if clashing := [name for name in predictions.columns if name in rows.columns]:
        raise InputError(
            f"{file.title} has a column {listing(clashing)} already. Rename or remove it.", column=clashing[0]
        )
    write_table(rows.hstack(predictions), output)
    check = _promise_check(final, file, scored)
    if json:
        print(predict_json(final, file, prepared, predictions, check, output))
        return
    skipped = f", and left out {file.skipped_rows:,} that held no data" if file.skipped_rows else ""
    written = [f"Wrote {plural(len(rows), 'row')} to {output}{skipped}.", *prediction_sentences(final, predictions)]
    written += file.notes
    changes = change_sentences(final, prepared)
    if not details and len(changes) > _MOST_CHANGES:
        more = plural(len(changes) - _MOST_CHANGES, "more warning")
        changes = [*changes[:_MOST_CHANGES], f"Add --details for {more} about the columns."]
    # A promise that is not to be relied on is no better for being kept, so that comes before the answer.
    doubts = [caveat for caveat in final.caveats if caveat.startswith(DO_NOT_RELY)]
    caveats = [caveat for caveat in final.caveats if caveat not in doubts]
    paragraphs = [[*doubts, check.answer, *caveats], changes, list(check.lines), written]
    print("\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines))


def _promise_check(final: "FinalModel", file: "FileTable", predictions: "pl.DataFrame") -> PromiseCheck:
    """Return whether the model keeps its promise or why that is unknown, with any figures.

    A target that cannot be read costs only this check.
    """
    from truescore.api.final_survival_model import survival_verdicts
    from truescore.api.predicting import promise_verdicts, role_columns
    from truescore.api.verdicts import agreement_key, answer

    promise = final.promise
    if promise is None:
        return PromiseCheck("This model holds no promise (its expected scores), so its accuracy was not checked.")
    unchecked = "The model's promise (its expected scores) was not checked"
    if promise.target is None:
        return PromiseCheck(f"{unchecked}, since the model does not record the name of its target column.")
    if not promise.checked and not promise.costs and promise.interval is None:
        return PromiseCheck(f"{unchecked}, since this command cannot measure {', '.join(promise.expected)}.")
    try:
        if absent := [name for name in (promise.target, promise.event) if name and file.get(name) is None]:
            return PromiseCheck(f"{unchecked}, since the table has no column {quote(absent[0])}.")
        target = file.find(promise.target)
        file.options = replace(file.options, drop_missing=True)
        truth = file.labels(target, words_allowed=True) if hasattr(final, "classes_") else file.numbers(target)
        events = file.one_spelling([file.labels(file.find(promise.event))])[0] if promise.event else None
        is_scored = truth.is_not_null() & predictions.to_series().is_not_null()
        if events is not None:
            is_scored &= events.is_not_null()
        if not is_scored.any():
            return PromiseCheck(
                f"{unchecked}, since no row has both a prediction and a value in column {quote(target)}."
            )
        (truth,) = file.one_spelling([truth])
        if promise.is_weighted and not (promise.weights and file.get(promise.weights)):
            needed = f"column {quote(promise.weights)}" if promise.weights else "their weights"
            return PromiseCheck(f"The promise is about weighted rows, so it cannot be checked without {needed}.")
        roles = {role: column.filter(is_scored) for role, column in role_columns(promise, file).items()}
        scored = predictions.filter(is_scored)
        if events is None:
            verdicts = promise_verdicts(final, promise, scored, truth.filter(is_scored), roles)
        else:
            verdicts = survival_verdicts(promise, scored, truth.filter(is_scored), events.filter(is_scored), roles)
    except InputError as error:
        return PromiseCheck(f"The promise could not be checked against column {quote(promise.target)}. {error}")
    rows = int(is_scored.sum())
    lines = [
        f"Against column {quote(target)}, on {plural(rows, 'row')} (the promise is what was expected when the model "
        "was saved):",
        *(f"  {verdict.sentence}" for verdict in verdicts),
        *agreement_key(verdicts),
        promise.interval_key,
    ]
    return PromiseCheck(answer(verdicts, rows), verdicts, rows, lines)
