"""A table that is read in chunks gives what it gives in memory, and what scikit-learn gives."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import binary, large_table
from scipy.special import expit
from sklearn import metrics as sk

import truescore as ts
from truescore.scan import executor

TABLE = large_table()
TWO = {"y_true": "y", "y_score": {"old": "p", "new": "q"}}
ONE = {"y_true": "y", "y_score": "p"}
FOUR = {"y_true": "kind", "y_score": ["p_d", "p_b", "p_c", "p_a"]}
NUMBERS = {"y_true": "price", "y_pred": {"old": "guess", "new": "estimate"}}
CASES = {
    "plain": TWO,
    "weights": ONE | {"sample_weight": "weight"},
    "counts": ONE | {"counts": "count"},
    "few groups": ONE | {"groups": "shop", "by": "region"},
    "many groups": ONE | {"groups": "user"},
    "time": ONE | {"time": "moment", "metrics": ["roc_auc", "log_loss"]},
    "few groups and time": TWO | {"groups": "shop", "time": "moment", "by": "region", "metrics": ["roc_auc", "f1"]},
    "many groups and time": NUMBERS | {"groups": "user", "time": "moment", "sample_weight": "weight"},
    "a model as the baseline": TWO | {"baseline": "old", "threshold": 0.3, "metrics": ["f1", "brier_score"]},
    "costs": TWO | {"costs": {"fp": 1, "fn": 5}, "metrics": "roc_auc", "by": "region", "require": "cost<old"},
    "clinical": TWO | {"metrics": ["calibration_slope", "clinical", "net_benefit_10"], "sample_weight": "weight"},
    "clinical counts": ONE | {"metrics": ["ici", "clinical", "net_benefit_2.5"], "counts": "count", "groups": "shop"},
    "grades": FOUR | {"metrics": ["kappa_linear", "kappa_quadratic"], "labels": list("dbca")},
    "classic": TWO | {"intervals": "classic", "metrics": ["roc_auc", "accuracy"]},
    "multiclass": FOUR | {"metrics": ["f1_macro", "roc_auc_ovr", "top_2_accuracy", "calibration_error"]},
    "regression": NUMBERS | {"by": "region", "require": "new: mae<old+0.1 by region"},
    "medians": NUMBERS | {"metrics": ["median_absolute_error", "relative_mae", "r2"], "sample_weight": "weight"},
}


def parquet(table, name="table.parquet"):
    table.write_parquet(name, row_group_size=2000)
    return name


def widths(frame):
    return (frame["high"] - frame["low"]).to_numpy()


@pytest.mark.parametrize("case", CASES)
def test_chunks_give_the_values_intervals_and_findings_of_the_whole(case, in_chunks):
    found, whole = (ts.evaluate(**CASES[case], data=data) for data in (parquet(TABLE), TABLE))
    assert in_chunks and any("summed in chunks" in note for note in found.notes)
    for part in ("frame", "comparisons", "slices"):
        ours, theirs = (one.frame() if part == "frame" else getattr(one, part) for one in (found, whole))
        assert ours.shape == theirs.shape
        if len(ours):
            is_ranked = ours["metric"].str.contains("auc|average_precision").to_numpy()
            # A constant baseline has no calibration slope.
            is_nan = ours["value"].is_nan()
            assert is_nan.equals(theirs["value"].is_nan()) and set(ours.filter(is_nan)["metric"]) <= {
                "calibration_slope"
            }
            gaps = np.abs(ours["value"] - theirs["value"]).fill_nan(0).to_numpy()
            assert np.all(gaps < np.where(is_ranked, 1e-6, 1e-11))
            assert widths(ours) == approx(widths(theirs), rel=0.2, abs=1e-9, nan_ok="clinical" in case)
    ours, theirs = found.to_dict(), whole.to_dict()
    assert [one.code for one in found.findings] == [one.code for one in whole.findings]
    assert [one.result for one in found.requirements] == [one.result for one in whole.requirements]
    for key in ("rows", "units", "mistakes", "models"):
        assert ours[key] == theirs[key]
    assert ours.get("other_units") == theirs.get("other_units")
    if "by" in CASES[case]:
        assert found.slices["flagged"].any() and found.slices["flagged"].equals(whole.slices["flagged"])


def test_the_page_and_the_usual_tables_need_no_further_pass(in_chunks):
    table = pl.DataFrame(dict(zip("yp", binary(12_000), strict=True)))
    found, whole = (ts.evaluate(**ONE, data=data) for data in (parquet(table), table))
    passes = len(in_chunks)
    assert "<svg" in found.to_html() and found["f2"].value == approx(whole["f2"].value)
    assert np.array_equal(found.confusion_matrix(), whole.confusion_matrix())
    assert found.calibration().to_numpy() == approx(whole.calibration().to_numpy())
    assert len(in_chunks) == passes <= 3
    assert found.inspect([5, 11_000]).equals(whole.inspect([5, 11_000]))
    assert found.mistakes(n=30).equals(whole.mistakes(n=30))


def hard_scores(name, rng, truth):
    noisy = rng.normal(size=len(truth)) + truth
    return {
        "ties": expit(noisy).round(2),
        "a heavy tie": np.where(rng.random(len(truth)) < 0.4, 0.25, expit(noisy)),
        "crowded": 0.5 + 1e-7 * expit(noisy),
        "neighbouring floats": 0.5 + np.round(noisy * 300) * 2.0**-53,
        "all magnitudes": np.sign(noisy) * 10.0 ** (np.abs(noisy) * 100 - 300).clip(max=100),
        "a hidden crowd": np.where(np.arange(len(truth)) % 90, noisy, 3 + 1e-12 * noisy),
    }[name]


@pytest.mark.parametrize(
    ("scores", "order"),
    [
        ("ties", "y"),
        ("a heavy tie", "p"),
        ("crowded", "y"),
        ("neighbouring floats", "p"),
        ("all magnitudes", "w"),
        ("a hidden crowd", "w"),
    ],
)
def test_rank_metrics_are_within_a_millionth_however_the_scores_lie(scores, order, in_chunks, monkeypatch):
    # Else so few rows would nearly all get a bin of their own.
    monkeypatch.setattr("truescore.summaries.binned_ranks._LEAST_BINS", 16)
    rng = np.random.default_rng(1)
    truth = (rng.random(30_000) < 0.3).astype(int)
    table = pl.DataFrame({"y": truth, "p": hard_scores(scores, rng, truth), "w": rng.lognormal(0, 2, len(truth))})
    table, weight = table.sort(order), "w" if order == "w" else None
    names = ["roc_auc", "average_precision"]
    found = ts.evaluate(**ONE, sample_weight=weight, metrics=names, intervals=None, data=parquet(table))
    columns = table["y"], table["p"]
    expected = [
        score(*columns, sample_weight=weight and table["w"]) for score in (sk.roc_auc_score, sk.average_precision_score)
    ]
    is_exact = "Every value shown is exact" in found.notes[-1]
    # Cutting the bins beside a heavy tie may happen to leave none mixed.
    assert is_exact == (scores in ("ties", "neighbouring floats")) or scores == "a heavy tie"
    assert [found[name].value for name in names] == approx(expected, abs=1e-12 if is_exact else 1e-6)


@pytest.mark.parametrize("rows", [11_999, 12_000])
def test_the_median_is_exact(rows, in_chunks, monkeypatch):
    # So that the first bins hold many rows each, as they do in a large table.
    monkeypatch.setattr("truescore.summaries.binned_values._SHARE_A_BIN", 0.01)
    table = TABLE.head(rows).with_columns(guess=pl.col("price") + 1e3 + pl.col("estimate") * 1e-7).sort("guess")
    found = ts.evaluate("price", "guess", metrics="median_absolute_error", data=parquet(table))
    assert in_chunks and found["median_absolute_error"].value == sk.median_absolute_error(
        table["price"], table["guess"]
    )


def test_binning_gives_no_verdict_between_equal_rankings(in_chunks, monkeypatch):
    monkeypatch.setattr("truescore.summaries.binned_ranks.TOLERANCE", 1e-2)
    monkeypatch.setattr("truescore.summaries.binned_ranks._AIM", 1e-2)
    monkeypatch.setattr("truescore.summaries.binned_ranks._SHARE_A_THRESHOLD", 1)
    monkeypatch.setattr("truescore.engine.histogram._KNOTS", 8)
    table = TABLE.with_columns(q=pl.col("p") ** 9)
    found = ts.evaluate(**TWO, metrics="average_precision", data=parquet(table)).compare("old", "new")
    assert found["average_precision"].low < -1e-3 < 1e-3 < found["average_precision"].high


@pytest.mark.parametrize(
    "goal",
    [{"require": "recall>=0.9"}, {"require": "precision>=0.3", "groups": "user"}, {"maximize": "f1"}, {"share": 0.05}],
    ids=str,
)
def test_thresholds(goal, in_chunks):
    found, whole = (ts.choose_threshold("y", "p", **goal, data=data) for data in (parquet(TABLE), TABLE))
    assert in_chunks and found.value == approx(whole.value, abs=0.01) and found.certified == whole.certified
    assert found["recall"].value == approx(sk.recall_score(TABLE["y"], TABLE["p"] >= found.value))
    if "require" in goal:
        assert all(found.check(goal["require"]))
    else:
        assert found.expected.value == approx(whole.expected.value, abs=0.01)


def test_the_number_of_threads_changes_nothing(in_chunks, monkeypatch):
    monkeypatch.setattr(executor, "_MERGED_AT_A_TIME", 2)
    path, results = parquet(TABLE), []
    for count in (1, 3):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(count))
        results.append(ts.evaluate(**NUMBERS, sample_weight="weight", data=path).to_dict())
    assert in_chunks and results[0] == results[1]


def test_memory_for_a_pass_changes_only_the_number_of_passes(in_chunks, monkeypatch):
    arguments = FOUR | {"metrics": "roc_auc_ovr", "data": parquet(TABLE)}
    roomy, passes = ts.evaluate(**arguments), len(in_chunks)
    monkeypatch.setattr("truescore.scan.planner.PASS_BYTES", 30 << 20)
    assert ts.evaluate(**arguments) == roomy and len(in_chunks) > 2 * passes


def test_very_many_groups_are_estimated_and_it_is_said(in_chunks, monkeypatch):
    monkeypatch.setattr("truescore.scan.facts.MOST_COUNTED", 1000)
    found = ts.evaluate(**ONE, groups="user", metrics="accuracy", data=parquet(TABLE))
    assert found.summary()["units"]["count"] == approx(TABLE["user"].n_unique(), rel=0.1)
    assert any("groups is an estimate" in note for note in found.notes)


def test_the_baseline_of_smape_is_a_value_that_most_rows_hold(in_chunks):
    table = TABLE.with_columns(pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.col("price") - 1).otherwise(0.0))
    found = ts.evaluate("price", "guess", metrics="smape", intervals=None, data=parquet(table))
    assert in_chunks and found["baseline", "smape"].value == approx(1 / 3)


def test_heavy_tails_among_tied_errors(in_chunks):
    table = TABLE.select(
        price=pl.lit(0.5), guess=pl.when(pl.int_range(pl.len()) % 2000 == 0).then(300.5).otherwise(1.5)
    )
    found, whole = (ts.evaluate("price", "guess", metrics="rmse", data=data) for data in (parquet(table), table))
    assert in_chunks and found.findings == whole.findings and "120 of 12,000" in found.findings[-1].message


def test_a_query_that_shuffles_its_rows_is_still_compared_row_by_row(in_chunks):
    query = TABLE.select("y", "p", "q").with_row_index().lazy().sort(pl.col("index").shuffle())
    found, whole = (ts.evaluate(**TWO, metrics="accuracy", data=data) for data in (query, TABLE))
    # Each takes a pass of its own.
    assert found["old", "log_loss"].value < found["new", "log_loss"].value and len(in_chunks) > 3
    ours, theirs = (one.compare("old", "new")["log_loss"] for one in (found, whole))
    assert ours.high - ours.low == approx(theirs.high - theirs.low, rel=0.1)


def test_a_tools_folds_are_kept_in_a_large_file(in_chunks):
    table = TABLE.select(truth="price", response="guess", iteration=pl.int_range(pl.len()) % 5)
    assert ts.evaluate(data=parquet(table))["rmse"] == ts.evaluate(data=table)["rmse"]


def test_a_tiny_probability_is_located_and_a_bias_is_found(in_chunks):
    row = int(np.flatnonzero(TABLE["y"])[-1])
    table = TABLE.select("y", "price", guess=pl.col("guess") + 0.2, p=TABLE["p"].clone().scatter(row, 1.9e-16))
    table.write_csv("table.csv")
    (finding,) = (f for f in ts.evaluate(**ONE, data="table.csv").findings if f.code == "clipped-probabilities")
    assert in_chunks and f"a probability of 1.9e-16 on line {row + 2}." in finding.message
    chunked, whole = (ts.evaluate("price", "guess", data=data).to_dict()["biases"] for data in ("table.csv", table))
    assert chunked[0] == approx(whole[0], abs=0.002)
