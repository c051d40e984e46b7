"""Whether `predict` keeps quiet on sound rows and notices faults: python studies/new_rows.py

The tables are the real ones in ../shared/data. Each replication deals a table's rows at random into training and new.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import percent, replicate, row, table
from sklearn.dummy import DummyRegressor

import truescore as ts
from truescore.api.predicting import predicted, promise_verdicts
from truescore.fitting.intake import new_rows
from truescore.fitting.profile import profile_of

DATA = Path(__file__).parents[2] / "shared" / "data"
TABLES = (
    *("titanic", "credit_card_leak", "males_wages", "chicago_ridership", "caravan", "sacramento", "penguins"),
    *("concrete", "gapminder", "fgl", "survival/rotterdam", "survival/mgus2", "survival/gbsg"),
)
TRAINING_ROWS, NEW_ROWS = 2000, 2000


def read(name):
    return pl.read_csv(DATA / f"{name}.csv", null_values=["NA", ""], infer_schema_length=None, try_parse_dates=True)


def alarms(rng, seed, rows):
    """Return whether half of a table raises any alarm, and whether faults in one cell of a numeric column do."""
    rows = rows[rng.permutation(len(rows))]
    training, new = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    profile = profile_of(training, None)
    checked = new_rows(new, DummyRegressor(), profile)
    name = rng.choice([column.name for column in training if column.dtype.is_numeric()])

    def is_noticed(value):
        planted = training[:1].with_columns(pl.lit(float(value)).alias(name))
        return bool(new_rows(planted, DummyRegressor(), profile).oddities)

    has_moved = any(profile.shifts(checked.columns))
    return bool(checked.oddities), has_moved, is_noticed(-999), is_noticed(100 * training[name].abs().max())


def verdicts(rng, seed, rows, target):
    """Return whether anything, the cost and the calibration fall short, for sound rows and then for each fault."""
    rows = rows[rng.permutation(len(rows))]
    training, new = rows[:TRAINING_ROWS], rows[TRAINING_ROWS : TRAINING_ROWS + NEW_ROWS]
    study = ts.cross_validate("linear", training, target, cv=5, random_state=seed)
    model = study.finalize(calibrate=True, costs={"fp": 1, "fn": 5})
    predictions = predicted(model, model.read(new))
    truth = new[target].to_numpy()
    doubled = np.where(rng.random(len(truth)) < truth.mean() / (1 - truth.mean()), 1, truth)
    results = []
    for labels in (truth, doubled, rng.permutation(truth)):
        checked = promise_verdicts(model, model.promise, predictions, pl.Series(labels), {})
        short = [verdict.sentence for verdict in checked if "falls short" in verdict.sentence]
        results += [any(line.startswith(start) for line in short) for start in ("", "Cost", "Calibration")]
    return results


if __name__ == "__main__":
    columns = "An odd value", "A moved column", "-999 noticed", "100 times the largest value noticed"
    table("New rows: alarms on the other half of a table", "Table", *columns)
    for name in TABLES:
        row(name, *map(percent, replicate(partial(alarms, rows=read(name)), 100).T))
    table("New rows: how often a promise falls short", "Table and new labels", "Anything", "Cost", "Calibration")
    wages = read("males_wages").drop("nr").with_columns((pl.col("union") == "yes").cast(pl.Int8))
    for name, rows, target in (
        ("gusto", read("clinical/gusto").drop("site", "old"), "y"),
        ("males_wages", wages, "union"),
    ):
        rates = np.reshape([*map(percent, replicate(partial(verdicts, rows=rows, target=target), 200).T)], (3, 3))
        for labels, cells in zip(("as they are", "twice as often positive", "shuffled"), rates, strict=True):
            row(f"{name}, {labels}", *cells, met=labels != "as they are" or cells[0] <= 7)
