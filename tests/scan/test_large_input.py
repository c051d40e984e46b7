"""Reading large tables: what only one row shows, what goes wrong in one part, and what is refused."""

import gzip
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from samples import large_table
from sklearn import metrics as sk

import truescore as ts
from truescore.io import limits

TABLE = large_table().select("y", "p", "user", "region", "day", "price", "guess", "kind")
AUC = sk.roc_auc_score(TABLE["y"], TABLE["p"])
FLAGS = "--truth", "y", "--score", "p", "--metric", "accuracy"
RIGHT = sk.accuracy_score(TABLE["y"], TABLE["p"] >= 0.5)
# The position of a row that is not among the random ones.
ODD = 7001

pytestmark = pytest.mark.usefixtures("in_chunks")


def with_cell(name, value, table=TABLE):
    return table.with_columns(pl.when(pl.int_range(pl.len()) == ODD).then(pl.lit(value)).otherwise(name).alias(name))


def in_parts(table=TABLE, suffix="parquet"):
    Path("out").mkdir()
    for at, part in enumerate(table.iter_slices(3000)):
        getattr(part, f"write_{suffix}")(f"out/part-{at}.{suffix}")
    return "out"


@pytest.fixture
def past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10_000)


@pytest.mark.parametrize("source", ["folder", "csv", "lazy", "dask"])
def test_every_source_gives_the_same(source, past_the_limit, in_chunks):
    TABLE.write_csv("table.csv")
    frames = {"lazy": TABLE.lazy(), "dask": dask.dataframe.from_pandas(TABLE.to_pandas(), npartitions=5)}
    data = (frames | {"folder": in_parts(), "csv": "table.csv"})[source]
    found, whole = (
        ts.evaluate("y", y_score="p", metrics="accuracy", groups="user", by=["region", "day"], data=one)
        for one in (data, TABLE)
    )
    assert in_chunks and found["roc_auc"].value == approx(AUC, abs=1e-6)
    assert found.summary()["units"] == whole.summary()["units"]
    assert found.mistakes().equals(whole.mistakes())
    ours, theirs = (one.slices.filter(by="region").select("slice", "rows", "value") for one in (found, whole))
    assert ours.equals(theirs) and found.slices.filter(by="day")["rows"].sum() == len(TABLE)


def test_nested_columns_and_lists_are_read_in_chunks(past_the_limit, in_chunks):
    table = TABLE.select(doc=pl.struct("y", "region"), out=pl.struct(chances=pl.concat_list(1 - pl.col("p"), "p")))
    result = ts.evaluate("doc.y", y_score="chances", by="region", metrics="accuracy", data=in_parts(table))
    assert in_chunks and result["roc_auc"].value == approx(AUC, abs=1e-6)


def test_sparks_folder(cli, past_the_limit):
    vector = pl.struct(
        type=pl.lit(1, pl.Int8),
        size=pl.lit(None, pl.Int32),
        indices=pl.lit(None, pl.List(pl.Int32)),
        values=pl.concat_list(1 - pl.col("p"), "p"),
    )
    table = TABLE.select("region", label=pl.col("y").cast(pl.Float64), probability=vector)
    table.write_parquet("out", partition_by="region")
    Path("out/_SUCCESS").touch()
    ran = cli("evaluate", "out", "--truth", "label", "--score", "probability", "--by", "region", "--json")
    assert ran.value("roc_auc") == approx(AUC, abs=1e-6)
    assert {one["slice"]: one["rows"] for one in ran.json["slices"]} == {
        name or "(missing)": rows for name, rows in TABLE["region"].value_counts().rows()
    }
    for frame in (table.lazy(), table.head(2000).lazy()):
        rows = frame.collect().height
        expected = sk.log_loss(TABLE["y"][:rows], TABLE["p"][:rows])
        assert ts.evaluate("label", y_score="probability", metrics="log_loss", data=frame)["log_loss"].value == approx(
            expected
        )


def test_text_as_people_save_it(cli, in_chunks):
    words = (
        pl.when(pl.int_range(pl.len()) == ODD)
        .then(pl.lit("YES "))
        .when(y=1)
        .then(pl.lit("yes"))
        .otherwise(pl.lit("no"))
    )
    table = with_cell("y", 1).select("p", y=words, note=pl.lit('two\n"lines"; one cell'))
    text = table.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    Path("table.csv").write_text(f"Scores of March\n\n{text}\r\n;;\r\n", newline="")
    ran = cli("evaluate", "table.csv", *FLAGS, "--json", "--line", str(4 + 2 * ODD))
    assert ran.value("accuracy") == approx(sk.accuracy_score(with_cell("y", 1)["y"], TABLE["p"] >= 0.5))
    assert in_chunks and ran.json["rows"] == len(TABLE) and [row["row"] for row in ran.json["inspected"]] == [ODD]


def test_gzipped_parts(cli, past_the_limit):
    for part in Path(in_parts(suffix="csv")).iterdir():
        part.write_bytes(gzip.compress(part.read_bytes(), 1))
    Path("out/part-9.csv").write_text(",".join(TABLE.columns))
    assert cli("evaluate", "out", *FLAGS, "--json").value("accuracy") == approx(RIGHT)


def test_one_row_settles_what_it_would_in_memory(in_chunks):
    def summary(table, *names, **more):
        found = ts.evaluate(*names, **more, intervals=None, data=table.lazy())
        assert "summed in chunks" in found.notes[-1]
        return found.summary()

    assert summary(with_cell("p", 1.5), "y", y_score="p")["models"][0]["score_type"] == "rank"
    assert summary(with_cell("kind", "e").with_columns(said=pl.lit("a")), "kind", "said")["classes"] == list("abcde")
    whole = TABLE.select(price=pl.col("y") * 2.0, guess=pl.col("y") * 1.0)
    assert summary(with_cell("price", 0.5, whole), "price", "guess")["task"] == "regression"


def test_rare_classes_in_a_sample_are_not_taken_for_prices(past_the_limit):
    ids = np.random.default_rng(0).zipf(1.3, 100_000) % 900 * 10
    with pytest.raises(ts.InputError, match="classes or quantities"):
        ts.evaluate("y", "said", data=pl.LazyFrame({"y": ids, "said": ids}))


def test_a_group_whose_first_row_has_a_gap_keeps_its_other_rows(cli):
    rare = pl.DataFrame({"y": [1, 1], "p": [None, 0.9], "shop": [77, 77], "region": ["east", None]})
    table = TABLE.select("y", "p", shop=pl.int_range(pl.len()) % 40, region="region")
    table = pl.concat([rare[:1], table[: ODD - 1], rare[1:], table[ODD - 1 :]])
    ran = cli("evaluate", in_parts(table), *FLAGS, "--group", "shop", "--by", "region", "--drop-missing", "--json")
    assert (ran.json["rows"], ran.json["units"]["count"]) == (len(TABLE) + 1, 41)


@pytest.mark.parametrize("harm", ["cut", "garbled", "other columns", "other type", "missing", "infinite", "word"])
def test_a_bad_part_is_named(cli, harm, past_the_limit):
    cells = {"missing": None, "infinite": np.inf, "word": "high"}
    table = TABLE.cast({"p": pl.String}) if harm == "word" else TABLE
    in_parts(with_cell("p", cells[harm], table) if harm in cells else table, "csv" if harm == "word" else "parquet")
    part = Path("out/part-2.parquet")
    if harm in ("cut", "garbled"):
        content = part.read_bytes()
        part.write_bytes(content[:-300] if harm == "cut" else content[:4] + bytes(3000) + content[3004:])
    elif harm not in cells:
        stored = pl.read_parquet(part)
        (stored.drop("user") if harm == "other columns" else stored.cast({"p": pl.String})).write_parquet(part)
    places = {"missing": "row 1002 of", "infinite": "row 1002 of", "word": "line 1003 of"}
    cli("evaluate", "out", *FLAGS).refused("part-2", places.get(harm, ""))


def test_rows_with_a_gap_are_counted_as_they_are_left_out(cli):
    table = TABLE.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then("p"))
    ran = cli("evaluate", in_parts(table), *FLAGS, "--drop-missing", "--json")
    kept = table.drop_nulls("p")
    assert ran.value("accuracy") == approx(sk.accuracy_score(kept["y"], kept["p"] >= 0.5))
    assert [note for note in ran.json["notes"] if "Left out" in note] == [
        f'Left out {len(table) - len(kept):,} rows with a missing value in "p".'
    ]


def own_metric(truth, predicted, sample_weight):
    return np.average(truth == predicted, weights=sample_weight)


@pytest.mark.parametrize("asked", ["fold", "row_id", "metrics", "sample_weight"])
def test_what_needs_all_rows_is_refused_before_any_is_read(asked, past_the_limit, monkeypatch):
    monkeypatch.setattr("truescore.scan.files.FilePiece.batches", None)
    values = {
        "metrics": ts.metrics.custom(own_metric, needs="labels", best="higher"),
        "sample_weight": np.ones(len(TABLE)),
    }
    named = {"metrics": "The custom metric own_metric", "sample_weight": "An array beside the table's columns"}
    cause = f"{named.get(asked, f'`{asked}`')} is not supported for tables read in chunks, because it needs all rows"
    with pytest.raises(ts.InputError, match=cause):
        ts.evaluate("y", y_score="p", data=in_parts(), **{asked: values.get(asked, "user")})


def test_a_custom_metric_that_is_asked_of_a_result_is_refused_by_name():
    result = ts.evaluate("y", y_score="p", metrics="accuracy", data=in_parts())
    with pytest.raises(ts.InputError, match="The custom metric own_metric is not supported for tables read in chunks"):
        result[ts.metrics.custom(own_metric, needs="labels", best="higher")]


def test_within_the_limits_it_is_held_instead(cli, in_chunks):
    ran = cli("evaluate", in_parts(), *FLAGS, "--row-id", "price", "--json")
    assert ran.value("accuracy") == approx(RIGHT) and not in_chunks


def test_a_table_that_changes_is_refused():
    found = ts.evaluate("y", y_score="p", metrics="accuracy", data=in_parts())
    TABLE[:3000].with_columns(pl.col("p").reverse()).write_parquet("out/part-0.parquet")
    with pytest.raises(ts.InputError, match="other rows when it was read again"):
        found["brier_score"]


@pytest.mark.parametrize("word", ["Total", ""])
def test_a_row_of_totals_is_never_scored(cli, word, past_the_limit):
    sums = f"{word},{TABLE['price'].sum()},{TABLE['guess'].sum()},\n"
    Path("table.csv").write_text(TABLE.select("user", "price", "guess", "day").write_csv() + sums)
    cli("evaluate", "table.csv", "--truth", "price", "--pred", "guess").refused("totals")


@pytest.mark.parametrize("is_in_memory", [True, False])
@pytest.mark.parametrize(("summary", "end"), [("sum", -1), ("mean", -1), ("sum", 0)])
def test_a_part_with_an_unlabelled_row_of_sums_is_named(cli, summary, end, is_in_memory, monkeypatch):
    monkeypatch.setattr(
        *(("truescore.scan.table.MOST_ROWS_IN_MEMORY", 10**6) if is_in_memory else (limits, "MAX_ROWS", 10**4))
    )
    in_parts(TABLE.select("price", "guess"), "csv")
    rows = pl.read_csv("out/part-1.csv")
    both = [rows, getattr(rows, summary)()]
    Path("out/part-1.csv").write_text(pl.concat(both if end else both[::-1]).write_csv() + ",\n")
    cli("evaluate", "out", "--truth", "price", "--pred", "guess").refused("totals", "part-1")


def test_the_largest_of_sorted_rows_is_no_total(past_the_limit):
    price = np.append(np.sort(TABLE["price"]), 50 * TABLE["price"].max())
    pl.DataFrame({"price": price, "guess": price * 1.1}).write_csv("table.csv")
    assert ts.evaluate("price", "guess", data="table.csv")["mae"].value == approx(0.1 * np.abs(price).mean())


@pytest.mark.parametrize("source", ["lazy", "dask"])
def test_ordered_categories_count_by_their_values(source, past_the_limit):
    stars, weight = TABLE["y"].to_numpy() * 3 + 2, np.resize([1, 2, 10], len(TABLE))
    table = pl.DataFrame({"stars": stars, "weight": weight, "guess": TABLE["p"] * 5})
    kinds = {"stars": pl.Enum(["2", "5"]), "weight": pl.Enum(["1", "2", "10"])}
    data = table.cast(dict.fromkeys(kinds, pl.String)).cast(kinds).lazy()
    if source == "dask":
        ordered = dict.fromkeys(kinds, pd.CategoricalDtype(ordered=True))
        data = dask.dataframe.from_pandas(table.to_pandas().astype(ordered), npartitions=3)
    found = ts.evaluate("stars", "guess", sample_weight="weight", task="regression", metrics="mae", data=data)
    assert found["mae"].value == approx(sk.mean_absolute_error(stars, table["guess"], sample_weight=weight))


def test_pandas_own_types_give_the_slices_that_they_do_in_memory():
    frame = TABLE.select("y", "p").to_pandas()
    bands = pd.cut(frame["p"], [0.1, 0.5, 1])
    days = np.resize(np.array(["2020-01-01", "2020-02-01"], "datetime64[s]"), len(frame))
    frame = frame.assign(ordered=bands, unordered=bands.cat.as_unordered(), day=days)
    found, whole = (
        ts.evaluate("y", y_score="p", metrics="accuracy", by=["ordered", "unordered", "day"], data=data).slices
        for data in (dask.dataframe.from_pandas(frame, npartitions=3), frame)
    )
    assert len(found) == 8 and found.select("slice", "rows", "value").equals(whole.select("slice", "rows", "value"))


@pytest.mark.parametrize("levels", [["NA", "EU", "eu"], [str(code) for code in range(100, 125)]])
def test_declared_categories_are_slices_as_they_are_written(levels, past_the_limit):
    table = TABLE.with_columns(shop=pl.Series(np.resize(levels, len(TABLE))).cast(pl.Categorical))
    found = ts.evaluate("y", y_score="p", metrics="accuracy", by="shop", data=in_parts(table))
    assert sorted(found.slices["slice"]) == sorted(levels)


def test_a_rare_value_in_a_row_with_a_gap_is_not_called_missing(cli, past_the_limit):
    table = with_cell("region", "north pole", with_cell("p", None))
    ran = cli("evaluate", in_parts(table), *FLAGS, "--by", "region", "--drop-missing", "--json")
    assert 'Left out 1 row with a missing value in "p".' in ran.json["notes"]


def test_a_complete_row_is_never_left_out(cli, monkeypatch, past_the_limit):
    # Only the rows without gaps are then surveyed by themselves.
    monkeypatch.setattr("truescore.scan.schema_scan._MOST_PATTERNS", 1)
    rare = pl.DataFrame({"y": [1, 1], "p": [None, 0.9], "shop": [7, 7], "region": ["east", None]})
    table = TABLE.select("y", "p", shop=pl.int_range(pl.len()) % 40 * 2, region="region")
    table = pl.concat([rare[:1], table[: ODD - 1], rare[1:], table[ODD - 1 :]])
    cli("evaluate", in_parts(table), *FLAGS, "--group", "shop", "--by", "region", "--drop-missing").refused(
        "rare value"
    )


def test_another_coding_of_a_rare_class_is_refused(past_the_limit):
    truth = np.isin(np.arange(len(TABLE)), ODD + np.arange(6)).astype(int)
    with pytest.raises(ts.InputError, match="code the classes differently"):
        ts.evaluate("y", "said", data=pl.LazyFrame({"y": truth, "said": -truth}))


def test_two_models_beside_a_truth_in_a_list():
    found = ts.evaluate(["price"], ["guess", "p"], metrics="mae", data=in_parts()).frame().filter(model="guess")
    assert found["value"][0] == approx(sk.mean_absolute_error(TABLE["price"], TABLE["guess"]))


@pytest.mark.parametrize("is_folder", [True, False])
def test_unused_columns_may_share_a_name(cli, is_folder, in_chunks):
    Path("out").mkdir()
    Path("out/part.csv").write_text("y,p,,\n" + "".join(f"{y},{p},,\n" for y, p in TABLE.select("y", "p").rows()))
    assert cli("evaluate", "out" if is_folder else "out/part.csv", *FLAGS, "--json").value("accuracy") == approx(RIGHT)
    assert in_chunks


@pytest.mark.parametrize("rows", [100, len(TABLE)])
def test_a_part_that_stops_within_a_row_is_named(cli, rows):
    Path("out").mkdir()
    text = TABLE.head(rows).write_csv()
    Path("out/whole.csv").write_text(text.rstrip())
    assert cli("evaluate", "out", *FLAGS, "--json").json["rows"] == rows
    Path("out/cut.csv").write_text(text + "1,0.")
    cli("evaluate", "out", *FLAGS).refused("cut.csv", "cut short")


def test_a_count_from_the_sample_is_called_so(cli):
    table = TABLE.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then("p"))
    cli("evaluate", in_parts(table), *FLAGS).refused("In a sample of", "missing values")


def test_saved_predictions_are_held_whole_so_that_their_folds_count(in_chunks, rng):
    truth = rng.normal(size=2000)
    study = ts.cross_validate("linear", truth[:, None] + rng.normal(size=(2000, 2)), truth, cv=ts.Scheme(repeats=3))
    study.save_predictions("saved.parquet")
    for data in ("saved.parquet", pl.scan_parquet("saved.parquet")):
        assert ts.evaluate("y_true", "y_pred_linear", data=data)["rmse"] == study["rmse"]


@pytest.mark.parametrize("row_group_size", [2000, 20_000])
def test_a_parquet_row_is_skipped_only_if_its_unused_columns_are_empty_too(row_group_size, in_chunks):
    rows = pl.DataFrame({"y": [0, 1, 1] * 2000, "p": [0.2, 0.7, 0.4] * 2000, "unused": "a"})
    arguments = {"y_true": "y", "y_score": "p", "metrics": "accuracy", "intervals": None, "data": "t.parquet"}
    pl.concat([rows, rows.clear(1), rows]).write_parquet("t.parquet", row_group_size=row_group_size)
    assert ts.evaluate(**arguments).to_dict()["rows"] == 12_000
    assert in_chunks
    gap = rows.clear(1).with_columns(unused=pl.lit("a"))
    pl.concat([rows, gap, rows]).write_parquet("t.parquet", row_group_size=row_group_size)
    with pytest.raises(ts.InputError, match="row 6001"):
        ts.evaluate(**arguments)
