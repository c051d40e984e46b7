"""The columns that `explore` stands for, in frames, in files, beside arrays and in tables read in chunks."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import truescore as ts
from truescore.cli.main import app

RULE = 'job is "temp"'


def planted(rows=3000, seed=0):
    """Return predictions that are calibrated, except that they are far too low for the temps."""
    rng = np.random.default_rng(seed)
    job = rng.choice(["fixed", "temp", "free", None], rows, p=[0.5, 0.2, 0.2, 0.1])
    p = rng.uniform(0.05, 0.45, rows)
    return pl.DataFrame(
        {
            "y": (rng.random(rows) < p + 0.4 * (job == "temp")).astype(int),
            "p": p,
            "job": job.tolist(),
            "age": rng.integers(18, 70, rows),
            "day": (np.datetime64("2024-01-01") + rng.integers(0, 300, rows)).astype(str),
        }
    )


TABLE = planted()


def exploration(result):
    return result.to_dict()["exploration"]


def searched(result):
    record = exploration(result)
    return [*record["columns"], *record["left_out"]]


def test_frames_files_and_arrays_give_the_same_spots(tmp_path):
    TABLE.write_csv(tmp_path / "a.csv")
    TABLE.write_parquet(tmp_path / "a.parquet")
    expected = exploration(ts.evaluate("y", y_score="p", data=TABLE, explore=True))
    assert expected["columns"] == ["job", "age", "day"]
    assert (expected["spots"][0]["rule"], expected["spots"][0]["kind"]) == (RULE, "wrong")
    assert expected["spots"][0]["rows"] == (TABLE["job"] == "temp").sum()
    as_text = TABLE.with_columns(pl.col("age").cast(pl.String), pl.col("job").fill_null("NA"))
    results = [
        ts.evaluate("y", y_score="p", data=data, explore=True)
        for data in (TABLE.to_pandas(), TABLE.lazy(), as_text, tmp_path / "a.csv", tmp_path / "a.parquet")
    ]
    features = TABLE.drop("y", "p")
    results.append(ts.evaluate(TABLE["y"], y_score=TABLE["p"], explore=features))
    results.append(ts.evaluate("y", y_score="p", data=tmp_path / "a.csv", explore=features.to_dict(as_series=False)))
    results.append(ts.evaluate("y", y_score="p", data=TABLE, explore=features.to_pandas().columns))
    for result in results:
        assert exploration(result) == expected


def test_columns_with_a_role_are_searched_only_if_they_slice():
    table = TABLE.with_columns(w=pl.col("age") / 10, site=pl.int_range(pl.len()) % 50, y_pred_old=pl.col("age") % 2)
    roles = {"sample_weight": "w", "groups": table["site"], "time": "day", "by": "job"}
    assert searched(ts.evaluate("y", y_score="p", data=table, explore=True, **roles)) == ["job", "age"]
    assert searched(ts.evaluate("y", y_score="p", data=table, explore="day", **roles)) == ["day"]
    assert searched(ts.evaluate(table["y"], y_score=table["p"], explore=table["age"])) == ["age"]


@pytest.mark.parametrize("is_file", [False, True])
def test_a_layouts_outputs_are_not_searched_and_its_training_rows_stay_aligned(tmp_path, is_file):
    table = TABLE.select(
        "job",
        "age",
        pl.int_range(pl.len()).alias("row_ids"),
        pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("train")).otherwise(pl.lit("test")).alias("set"),
        pl.col("p").alias("prob.1"),
        (1 - pl.col("p")).alias("prob.0"),
        truth="y",
        response=(pl.col("p") > 0.3).cast(int),
    )
    table.write_csv(tmp_path / "a.csv")
    data = tmp_path / "a.csv" if is_file else table
    result = ts.evaluate("truth", y_score="prob.1", data=data, explore=True)
    assert searched(result) == ["job", "age"]
    (spot, *_) = exploration(result)["spots"]
    assert (spot["rule"], spot["rows"]) == (RULE, len(table.filter(job="temp", set="test")))
    is_in_spot = table["job"].eq_missing("temp") & (table["set"] == "test")
    assert result.weak_spot_rows(0).tolist() == is_in_spot.arg_true().to_list()
    beside = ts.evaluate("truth", y_score="prob.1", data=data, explore=table.select("job", "age"))
    assert exploration(beside) == exploration(result)


def printed(*words):
    result = CliRunner().invoke(app, ["evaluate", *map(str, words), "--truth", "y", "--score", "p", "--json"])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)["exploration"]


def test_the_command_keeps_dropped_and_joined_rows_aligned(tmp_path):
    table = TABLE.with_row_index("key").with_columns(p=pl.when(pl.col("key") % 7 > 0).then("p"))
    table.write_csv(tmp_path / "a.csv")
    table.select("key", "p", "age").reverse().write_csv(tmp_path / "submission.csv")
    table.select("key", "y", "job").write_csv(tmp_path / "solution.csv")
    named = printed(tmp_path / "a.csv", "--drop-missing", "--explore-column", "age", "--explore-column", "job")
    assert (named["spots"][0]["rule"], named["spots"][0]["rows"]) == (
        RULE,
        len(table.drop_nulls("p").filter(job="temp")),
    )
    join = "--truth-file", tmp_path / "solution.csv", "--on", "key"
    assert printed(tmp_path / "submission.csv", *join, "--drop-missing", "--explore") == named


def test_an_unreadable_column_is_left_out_unless_it_is_named(tmp_path):
    ages = TABLE["age"].cast(pl.String).scatter(5, "forty")
    TABLE.with_columns(ages).write_csv(tmp_path / "a.csv")
    result = ts.evaluate("y", y_score="p", data=tmp_path / "a.csv", explore=True)
    assert exploration(result)["left_out"] == {"age": "has values that cannot all be read in the same way"}
    with pytest.raises(ts.InputError, match=r"forty.* on line 7"):
        ts.evaluate("y", y_score="p", data=tmp_path / "a.csv", explore="age")


def test_bad_arguments_are_refused_with_a_remedy():
    frame = TABLE.to_pandas()
    arrays = {"y_true": frame["y"], "y_score": frame["p"]}
    for arguments, message in [
        ({"explore": True}, "there is no table. Give the table as `data`"),
        ({"explore": []}, "must be True, the names of one or more columns"),
        ({"explore": {"age": [1, 2]}}, "has 3,000 rows but .* has 2"),
        ({"explore": frame[["age"]][::-1]}, "same pandas index labels in a different order"),
        ({"explore": True, "data": frame[::-1]}, "same pandas index labels in a different order"),
        ({"explore": True, "data": frame[:10]}, "has 10 rows"),
        ({"explore": "agee", "data": frame}, "agee.*age"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            ts.evaluate(**arrays, **arguments)


@pytest.fixture
def in_chunks(monkeypatch):
    monkeypatch.setattr("truescore.scan.table.MOST_ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr("truescore.scan.table.CHUNK_ROWS", 5000)
    monkeypatch.setattr("truescore.api.explore_argument._SAMPLE_ROWS", 4000)


@pytest.mark.usefixtures("in_chunks")
@pytest.mark.parametrize("kind", ["csv", "parquet", "lazy"])
def test_a_large_table_is_searched_on_a_sample(tmp_path, kind):
    table = planted(20_000).with_columns(site=pl.int_range(pl.len()) // 10, w=pl.int_range(pl.len()) % 3)
    table.write_csv(tmp_path / "a.csv")
    table.write_parquet(tmp_path / "a.parquet", row_group_size=3000)
    data = table.lazy() if kind == "lazy" else tmp_path / f"a.{kind}"
    result = ts.evaluate("y", y_score="p", groups="site", sample_weight="w", data=data, explore=True, intervals=None)
    record = exploration(result)
    assert record["columns"] == ["job", "age", "day"]
    assert record["sampled_rows"] == pytest.approx(4000, rel=0.05)
    assert record["spots"][0]["rule"] == RULE
    assert record["spots"][0]["rows"] == pytest.approx(len(table.filter(pl.col("w") > 0, job="temp")), rel=0.1)
    assert f"from a random sample of {record['sampled_rows']:,} of the 13,333 rows." in result.to_dict()["notes"][-1]
    with pytest.raises(ts.InputError, match="Filter the table by the spot's rule"):
        result.weak_spot_rows(0)


@pytest.mark.usefixtures("in_chunks")
def test_sampling_counted_rows_makes_no_wrong_spot():
    rng = np.random.default_rng(0)
    cells = pl.DataFrame({"p": rng.uniform(0.2, 0.8, 1000), "x": rng.integers(0, 50, 1000)})
    events = rng.binomial(1000, cells["p"])
    table = pl.concat([cells.with_columns(y=1, n=events), cells.with_columns(y=0, n=1000 - events)])
    record = exploration(ts.evaluate("y", y_score="p", counts="n", data=table.lazy(), explore=True, intervals=None))
    assert record["sampled_rows"] == pytest.approx(4000, rel=0.05)
    assert record["spots"] == []
