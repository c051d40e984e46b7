"""`monitor`: a saved model's promise, period by period."""

import datetime as dt
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import truescore as ts
from truescore.analysis.alarms import AlarmRate
from truescore.api import dated_batches, period_store
from truescore.api.result import report_of
from truescore.cli.output import exit_status
from truescore.document.details import Extras
from truescore.io import cutting
from truescore.report.text import plain_text
from truescore.scan import table as large_tables

STORED = Path(__file__).parents[1] / "stored"
MONTH = pl.col("date").dt.month()


def rows(seed, count=500, slope=1.0, intercept=-1.0):
    rng = np.random.default_rng(seed)
    usage, age = rng.normal(size=(2, count))
    churns = rng.random(count) < expit(intercept + slope * (1.2 * usage + 0.7 * age))
    columns = {"usage": usage.round(3), "age": (40 + 10 * age).round(), "plan": rng.choice(["a", "b"], count)}
    return pl.DataFrame(columns | {"churn": np.where(churns, "yes", "no")})


def months(*parts):
    day = pl.duration(days=pl.int_range(pl.len()) % 28)
    return pl.concat(part.with_columns(date=pl.date(2024, month, 1) + day) for month, part in enumerate(parts, 1))


def statuses(watch, metric="roc_auc"):
    return watch.periods.filter(metric=metric)["status"].to_list()


@pytest.fixture(scope="module")
def study():
    return ts.cross_validate("linear", rows(0, 2000), "churn", cv=3)


@pytest.fixture(scope="module")
def plain(study):
    return study.finalize()


@pytest.fixture(scope="module")
def priced(study):
    return study.finalize(calibrate=True, costs={"fp": 1, "fn": 5})


@pytest.fixture(scope="module")
def broken():
    return months(rows(1), rows(2), rows(3, slope=0.1), rows(4, slope=0.1))


@pytest.mark.parametrize("looks", [1, 12, 365])
@pytest.mark.parametrize("common", [0, 0.5, 2, 50])
def test_the_margin_holds_its_rate_over_all_looks(rng, looks, common):
    worst = rng.normal(size=(6000, looks)).max(axis=1) + common * rng.normal(size=6000)
    assert (worst > AlarmRate(0.05, looks).margin(1, common)).mean() == approx(0.05, abs=0.012)


def test_a_period_has_the_figures_that_predict_gives_its_rows(priced, broken, cli):
    priced.save("m.pkl")
    broken.filter(MONTH == 3).write_csv("march.csv")
    checks = cli("predict", "m.pkl", "march.csv", "--output", "out.csv", "--json").json["checks"]
    observed = {check["metric"]: check["observed"] for check in checks}
    march = ts.monitor(priced, broken).periods.filter(period="2024-03")
    assert march["metric"].to_list() == ["roc_auc", "cost", "precision", "recall", "log_loss", "calibration"]
    for figure in march[:-1].to_dicts():
        for key in ("value", "low", "high"):
            assert figure[key] == approx(observed[figure["metric"]][key])


def test_the_first_bad_period_is_named_and_later_periods_change_no_status(plain, broken):
    watch = ts.monitor(plain, broken)
    assert statuses(watch) == ["as expected", "as expected", "worse", "worse"]
    assert watch.periods[:3].equals(ts.monitor(plain, broken.filter(MONTH < 4)).periods)
    summary = watch.summary()["summary"]
    assert summary.startswith(
        "The model does worse than promised in 2024-04, the latest month. The first bad month is 2024-03."
    )
    assert "In 2024-03 the columns look the same as in training, so the relation to the target has" in summary
    assert watch.moved.is_empty()
    assert len(str(watch).splitlines()) <= 30


def test_a_period_that_has_recovered_is_cleared(plain):
    watch = ts.monitor(plain, months(rows(1), rows(3, slope=0), rows(2)))
    assert statuses(watch) == ["as expected", "worse", "as expected"]
    assert watch.status == "as expected"


def test_small_periods_are_pooled(plain):
    days = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) // 60)
    watch = ts.monitor(plain, rows(5, 900, slope=0.45).with_columns(date=days), every="day")
    assert watch.periods.filter(status="worse")["reason"][-1].startswith("Over 2024-01-01 to 2024-01-15 together, ")


def test_a_column_that_moved_then_is_the_likely_cause(plain):
    watch = ts.monitor(plain, months(rows(1), rows(2).with_columns(pl.col("age") * 12)))
    assert watch.moved.select("period", "column").rows() == [("2024-02", "age")]
    assert 'The likely cause in 2024-02 is column "age", which has moved' in watch.summary()["summary"]


def test_fewer_positives_are_not_blamed_on_the_ranking(priced):
    watch = ts.monitor(priced, months(rows(1), rows(2, 2000, intercept=-2.5)))
    assert (statuses(watch)[1], statuses(watch, "precision")[1]) == ("as expected", "worse")
    assert "The likely cause in 2024-02 is the class mix." in watch.summary()["summary"]


def test_labels_that_arrive_for_one_class_first_raise_no_alarm(priced):
    late = rows(2, 2000).with_columns(
        pl.when((pl.col("churn") == "no") | (pl.int_range(pl.len()) % 5 == 0)).then("churn")
    )
    watch = ts.monitor(priced, months(rows(1), late, rows(3).with_columns(churn=pl.lit(None, pl.String))))
    assert statuses(watch) == ["as expected", "as expected", "no labels"]
    assert statuses(watch, "precision") == statuses(watch, "calibration") == ["as expected", "no labels", "no labels"]
    assert f"In 2024-02, {late['churn'].count():,} of 2,000 rows have a label" in str(watch)
    assert watch.findings[0].code == "uneven-labels"
    assert [result.result for result in watch.check("accuracy>=0.1", "roc_auc>=0.6")] == ["not shown", "holds"]


def test_labels_that_are_missing_at_random_judge_everything(priced):
    watch = ts.monitor(priced, months(rows(1, 1000).with_columns(pl.when(pl.int_range(pl.len()) < 500).then("churn"))))
    assert set(watch.periods["status"]) == {"as expected"}


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_saved_result_is_the_same_result(priced, broken, cli, has_labels):
    watch = ts.monitor(priced, broken if has_labels else broken.drop("churn"), require="cost<=2")
    watch.save_json("watch.json")
    loaded = ts.load("watch.json")
    assert isinstance(loaded, ts.Monitoring)
    assert loaded.periods.equals(watch.periods)
    assert loaded.details() == watch.details()
    assert loaded.check("roc_auc>=0.7")[0].result == ("fails" if has_labels else "not shown")
    assert cli("report", "watch.json", "--markdown", "--html", "page.html").out.strip() == watch.to_markdown()
    assert "ROC AUC, by month" in Path("page.html").read_text(encoding="utf-8")


def test_indexing_is_about_all_labelled_rows_and_rules_about_the_latest_period(plain, broken):
    watch = ts.monitor(plain, broken)
    assert watch["roc_auc"] == ts.evaluate(broken["churn"], y_score=plain.predict_proba(broken)[:, 1])["roc_auc"]
    assert watch["roc_auc"].low > 0.6
    with pytest.raises(AssertionError, match=r"roc_auc>=0\.6"):
        watch.require("roc_auc>=0.6")


def test_no_row_is_named_by_a_position_that_is_not_the_tables(plain, broken):
    watch = ts.monitor(plain, broken.reverse())
    assert not watch.summary().get("mistakes")
    with pytest.raises(ts.InputError, match="does not list single rows"):
        watch.mistakes()


def test_the_exit_status_follows_the_latest_period_with_labels(plain, broken, cli):
    plain.save("m.pkl")

    def status(last_labelled, *more):
        broken.with_columns(pl.when(last_labelled >= MONTH).then("churn")).write_csv("live.csv")
        return cli("monitor", "m.pkl", "live.csv", "--time", "date", "--every", "month", *more).status

    assert [status(0), status(2), status(3)] == [0, 0, 1]
    assert [status(2, "--require", "roc_auc>=0.6"), status(2, "--require", "roc_auc>=0.95")] == [0, 1]


def test_labels_of_one_class_judge_nothing_and_pass_no_rule(plain):
    watch = ts.monitor(plain, months(rows(1).with_columns(churn=pl.lit("no"))), require="roc_auc>=0.6")
    assert watch.periods.select("status", "labelled").rows() == [("no labels", 500)]
    assert [result.result for result in watch.requirements] == ["not shown"]


@pytest.mark.parametrize("form", ["pandas", "lazy", "parquet", "csv", "folder"])
def test_batches_of_any_source_give_the_same_periods(plain, broken, monkeypatch, form):
    live = broken.with_columns(pl.when(MONTH < 4).then("churn"))
    whole = ts.monitor(plain, live)
    monkeypatch.setattr(large_tables, "CHUNK_ROWS", 700)
    monkeypatch.setattr(dated_batches, "_MOST_ROWS_AT_ONCE", 100)
    written = live.sort("date")
    written.write_csv("live.csv")
    written.write_parquet("live.parquet")
    live.with_columns(month=MONTH).write_parquet("folder", partition_by="month")
    data = {"pandas": written.to_pandas(), "lazy": written.lazy(), "folder": "folder"}.get(form, f"live.{form}")
    periods = ts.monitor(plain, data).periods
    assert periods.select("period", "rows", "labelled", "status").equals(
        whole.periods.select("period", "rows", "labelled", "status")
    )
    assert periods["value"][:3].to_list() == approx(whole.periods["value"][:3].to_list())


def test_a_later_batch_settles_whether_the_day_comes_first(plain, monkeypatch):
    monkeypatch.setattr(large_tables, "CHUNK_ROWS", 2)
    live = rows(1, 4).drop("churn").with_columns(date=pl.Series(["01/02/2024"] * 2 + ["13/03/2024"] * 2))
    assert ts.monitor(plain, live).periods["period"].to_list() == ["2024-02", "2024-03"]


def test_an_error_in_a_later_piece_of_a_file_names_its_line(plain, monkeypatch, cli):
    monkeypatch.setattr(large_tables, "MOST_ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(cutting, "PIECE_BYTES", 200_000)
    plain.save("m.pkl")
    live = months(rows(1, 20_000))
    live.with_columns(pl.when(pl.int_range(pl.len()) != 19_000).then("date")).write_csv("live.csv")
    cli("monitor", "m.pkl", "live.csv").refused('Column "date" has no date on line 19002 of "live.csv"')


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_periods_too_large_for_memory_are_evaluated_in_chunks(monkeypatch, task):
    targets = {"binary": pl.col("churn"), "multiclass": pl.col("churn") + pl.col("plan"), "regression": pl.col("usage")}
    training, live = (
        part.with_columns(y=targets[task]).drop("churn", "usage") for part in (rows(0, 600), rows(1, 900))
    )
    options = {"interval": 0.9} if task == "regression" else {"calibrate": True}
    model = ts.cross_validate("linear", training, "y", cv=3).finalize(**options)
    whole = ts.monitor(model, months(live))
    monkeypatch.setattr(period_store, "_MOST_ROWS_IN_MEMORY", 500)
    monkeypatch.setattr(large_tables, "MOST_ROWS_IN_MEMORY", 500)
    chunked = ts.monitor(model, months(live))
    assert chunked.periods["metric"][-1] == ("coverage" if task == "regression" else "calibration")
    assert chunked.periods["value"][:-1].to_list() == approx(whole.periods["value"][:-1].to_list(), abs=1e-3)
    assert set(chunked.periods["status"]) == {"as expected"}
    assert chunked.to_dict()["rows"] == 900


@pytest.mark.parametrize(
    ("every", "names"),
    [
        ("week", ["2024-W52", "2025-W01"]),
        ("quarter", ["2024-Q4"]),
        ("year", ["2024"]),
        ("day", ["2024-12-29", "2024-12-30"]),
    ],
)
def test_periods_are_named_by_the_calendar(plain, every, names):
    live = rows(1, 2).with_columns(date=pl.Series([dt.datetime(2024, 12, 29, 23, 59), dt.datetime(2024, 12, 30)]))
    assert ts.monitor(plain, live, every=every).periods["period"].to_list() == names


@pytest.mark.parametrize("spelling", ["{} Q{}", "{}Q{}", "{}-q{}"])
def test_quarters_are_read_as_r_and_pandas_write_them(plain, spelling):
    quarters = [spelling.format(2024, quarter) for quarter in (4, 1, 3, 2)]
    periods = ts.monitor(plain, rows(1, 4).with_columns(date=pl.Series(quarters))).periods
    assert periods["period"].to_list() == ["2024-01", "2024-04", "2024-07", "2024-10"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"date": pl.lit("soon")}, {}, 'Column "date" has "soon", which is not a date'),
        ({"date": pl.lit("01/02/2024")}, {}, "ambiguous dates"),
        ({"date": pl.int_range(pl.len())}, {}, "holds numbers such as 0, and not dates"),
        ({"date": pl.when(MONTH > 1).then("date")}, {}, "has no date at position 0"),
        ({"date": pl.date(2000, 1, 1) + pl.duration(days=pl.int_range(pl.len()))}, {"every": "day"}, "than 2,000 days"),
        ({"churn": pl.lit("pending")}, {}, 'has the class "pending", which the model does not know'),
        ({}, {"every": "monthly"}, 'Did you mean "month"'),
        ({}, {"time": "day"}, 'There is no column "day".* Name the column of dates with'),
        ({}, {"target": "outcome"}, 'has no column "outcome"'),
        ({}, {"require": "rmse<=1"}, "rmse is a metric for"),
    ],
)
def test_bad_input_is_refused_with_its_cause(plain, change, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.monitor(plain, months(rows(1, 1001), rows(2, 1001)).with_columns(**change), **options)


def test_a_table_without_the_models_columns_is_refused(plain, broken, cli):
    plain.save("m.pkl")
    broken.drop("age").write_csv("live.csv")
    cli("monitor", "m.pkl", "live.csv").refused('has no column "age", which the model was fitted on')


def test_reading_a_file_leaves_the_callers_model_as_it_was(plain, broken):
    before = pickle.dumps(plain.estimator[0].formats_)
    broken.write_csv("live.csv")
    ts.monitor(plain, "live.csv")
    assert pickle.dumps(plain.estimator[0].formats_) == before


@pytest.mark.needs_pinned_scikit_learn
@pytest.mark.parametrize("name", ["plain", "certified", "final", "regressor"])
def test_a_released_model_with_a_promise_is_monitored(name):
    visits = pl.read_csv(STORED / "24d235c/visits.csv")
    watch = ts.monitor(STORED / f"24d235c/{name}.pkl", months(visits[:500], visits[500:]))
    assert set(watch.periods["status"]) == {"as expected"}


@pytest.mark.needs_pinned_scikit_learn
def test_a_released_model_without_a_promise_is_refused(cli):
    ran = cli("monitor", STORED / "release_0_1/linear.pkl", STORED / "release_0_1/visits.csv", "--time", "seen")
    ran.refused("This model holds no promise", "The model still predicts.")


def test_a_rule_does_not_pass_without_any_label(plain, broken, cli):
    plain.save("m.pkl")
    broken.drop("churn").write_csv("live.csv")
    run = cli("monitor", "m.pkl", "live.csv", "--require", "roc_auc>=0.6")
    assert run.status == 1 and run.out.startswith("Not passed: the model is not shown to meet roc_auc>=0.6.")
    watch = ts.monitor(plain, "live.csv", require="roc_auc>=0.6")
    for result in (*watch.requirements, *watch.check("recall>=0.5")):
        assert (result.result, result.reason) == ("not shown", "no row has a label")


@pytest.mark.parametrize("metrics", [["cost"], ["cost", "roc_auc"]])
def test_cost_is_the_main_metric_where_it_was_the_studys(broken, cli, metrics):
    final = ts.cross_validate("linear", rows(0), "churn", cv=3, metrics=metrics, costs={"fp": 1, "fn": 5}).finalize()
    assert ts.monitor(final, broken).periods["metric"][0] == "cost"
    final.save("m.pkl")
    broken.write_csv("live.csv")
    assert cli("predict", "m.pkl", "live.csv", "--output", "out.csv", "--json").json["checks"][0]["metric"] == "cost"


def test_the_page_quotes_no_cell_of_the_table(plain):
    odd = rows(2, slope=0.1).with_columns(plan=pl.lit("Jane Doe"), age=pl.Series([987654.0, *rows(2)["age"][1:]]))
    watch = ts.monitor(plain, months(rows(1), odd))
    assert "Jane Doe" in str(watch) and "987,654" in watch.details()
    watch.save_json("watch.json")
    ts.load("watch.json").save_html("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Jane Doe" not in page and "987,654" not in page
    assert "absent or rare in training in 100% of the rows." in page
    assert "has an implausible value in 1 row, dated 2024-02-01. Training mostly had" in page


def test_a_later_period_that_cannot_judge_the_broken_parts_is_no_recovery(priced):
    bad, late = (rows(seed, 3000, intercept=-2.5) for seed in (2, 3))
    late = late.with_columns(pl.when((pl.col("churn") == "no") | (pl.int_range(pl.len()) % 5 == 0)).then("churn"))
    watch = ts.monitor(priced, months(rows(1), bad, late))
    assert statuses(watch) == ["as expected"] * 3
    assert statuses(watch, "precision") == ["as expected", "worse", "no labels"]
    assert str(watch).startswith("The model did worse than promised in 2024-02, and is not shown to have recovered.\n")
    assert exit_status(report_of(watch, Extras())) == 1


def test_the_first_chart_shows_a_part_of_the_promise_that_broke(priced, cli):
    ts.monitor(priced, months(rows(1), rows(2, 2000, intercept=-2.5))).save_html("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("Precision, by month") < page.index("ROC AUC, by month")


@pytest.mark.parametrize("width", [50, 80, 100])
def test_the_table_names_each_period_however_long_its_other_cells_are(width):
    names = {"usage": "minutes_of_use_in_the_last_thirty_days", "age": "age_of_the_account_holder"}
    model = ts.cross_validate("linear", rows(0).rename(names), "churn", cv=3).finalize(calibrate=True)
    live = months(rows(1), rows(2, slope=0).with_columns(pl.col("usage", "age") * 12)).rename(names)
    lines = plain_text(ts.monitor(model, live)._brief_report, width).splitlines()
    assert any(re.match(r"2024-02 .* \(\S+ to \S+\) +worse", line) for line in lines)


def test_a_time_zone_gives_the_same_periods_from_a_frame_as_from_a_file(plain, tmp_path):
    """One o'clock in Tokyo on the first of February is still January in UTC."""
    start = dt.datetime(2024, 2, 1, 1)
    when = (start + pl.duration(days=pl.int_range(pl.len()) % 2)).dt.replace_time_zone("Asia/Tokyo")
    table = rows(1).with_columns(date=when)
    table.write_parquet(tmp_path / "t.parquet")
    table.write_csv(tmp_path / "t.csv")
    for data in (tmp_path / "t.parquet", tmp_path / "t.csv", table, table.lazy(), table.to_pandas()):
        periods = ts.monitor(plain, data, time="date", every="month").periods.filter(metric="roc_auc")
        assert periods.select("period", "rows").rows() == [("2024-01", 250), ("2024-02", 250)]
