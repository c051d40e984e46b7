"""Pooling slices as sites."""

import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import truescore as ts
from truescore.inference.random_effects import Scale, pooled

FIGURES = ["value", "low", "high", "new_low", "new_high"]


def cohort(sizes, seed=0):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), sizes)
    risk = rng.normal(-0.7, 1.2, len(site))
    y = rng.random(len(site)) < expit(risk * rng.uniform(0.6, 1.4, len(sizes))[site])
    return pl.DataFrame({"y": y * 1, "p": expit(risk), "site": [f"s{number}" for number in site]})


def evaluated(table, metrics="roc_auc", **options):
    return ts.evaluate("y", y_score="p", by="site", data=table, metrics=metrics, **options)


def figures(result, row=0):
    return result.across("site").select(FIGURES).row(row)


@pytest.fixture(scope="module")
def sites():
    return cohort([200] * 6)


def test_the_meta_analysis_is_metafors():
    """The BCG trials' log risk ratios, with rma(test="knha") and a prediction interval of k - 2 degrees of freedom."""
    values = [-0.889, -1.585, -1.348, -1.442, -0.218, -0.786, -1.621, 0.012, -0.469, -1.371, -0.339, 0.446, -0.017]
    variances = [0.326, 0.195, 0.415, 0.02, 0.051, 0.007, 0.223, 0.004, 0.056, 0.073, 0.012, 0.533, 0.071]
    assert pooled(np.array(values), np.array(variances), 0, 0.05) == approx(
        [-0.714279, -1.10817, -0.320387, -2.008881, 0.580324], abs=1e-5
    )


def test_sites_that_agree_by_chance_give_no_narrower_interval_than_identical_sites():
    _, low, high, *_ = pooled(np.full(4, 0.5), np.full(4, 0.04), 0, 0.05)
    assert (low, high) == approx((0.5 - 0.196, 0.5 + 0.196), abs=1e-4)


@pytest.mark.parametrize("ends", [(0, 1), (-1, 1), (0, np.inf), (-np.inf, 1), (-np.inf, np.inf)])
def test_a_scale_has_its_inverse_and_its_slope(ends):
    scale = Scale(*ends)
    value, slope = scale.forward(0.3)
    assert scale.back(np.array(value)) == approx(0.3)
    assert slope == approx((scale.forward(0.3 + 1e-7)[0] - value) / 1e-7, rel=1e-5)


def test_gusto_is_pooled_as_in_r(shared):
    folder = shared / "data" / "clinical"
    expected = json.loads((folder / "reference.json").read_text())["gusto"]["new across site"]
    table = ts.evaluate("y", y_score="new", by="site", data=folder / "gusto.csv", metrics=[*expected]).across("site")
    assert table.columns == ["model", "metric", *FIGURES, "sites", "reason"]
    # metafor stops at a variance of 3e-6 for the slope, where the maximum is at 0. That moves two figures by 2e-4.
    for row in table.to_dicts():
        assert {name: row[name] for name in FIGURES} == approx(expected[row["metric"]], abs=3e-4)


def test_sites_that_cannot_be_pooled_are_named(sites, cli):
    odd = {
        "tiny": ([0, 1] * 3, [0.2, 0.7] * 3),
        "healthy": ([0] * 20, np.linspace(0.1, 0.9, 20)),
        "rare": ([1, 1] + [0] * 18, np.linspace(0.9, 0.1, 20)),
        None: ([0, 1] * 10, np.linspace(0.1, 0.9, 20)),
    }
    parts = [pl.DataFrame({"y": y, "p": p, "site": [name] * len(y)}, sites.schema) for name, (y, p) in odd.items()]
    table = pl.concat([sites, *parts])
    result = evaluated(table)
    assert figures(result) == approx(figures(evaluated(sites)))
    assert result.across("site").select("sites", "reason").row(0) == (
        6,
        'Left out "(missing)": these rows have no site. Left out "healthy": only one class occurs. '
        'Left out "rare": fewer than 5 rows there have the rarer outcome. Left out "tiny": a site needs 10 rows.',
    )
    names = [label.get_text() for label in result.plot.forest("site", Figure().subplots()).get_yticklabels()]
    assert {"tiny (left out)", "s0 (n = 200)", "Average", "A new site"} <= set(names)
    table.write_csv("t.csv")
    said = " ".join(cli(*["evaluate", "t.csv", "--truth", "y", "--score", "p", "--across", "site"]).out.split())
    assert "The average over 6 of the 10 sites is" in said
    assert 'Left out "healthy" for ROC AUC: only one class occurs.' in said
    assert 'Left out "tiny": a site needs 10 rows.' in said


def test_a_perfect_site_counts(sites):
    perfect = pl.DataFrame({"y": [0, 1] * 40, "p": [0.1, 0.9] * 40, "site": "best"})
    metrics = ["roc_auc", "recall"]
    with_it, without = (evaluated(table, metrics).across("site") for table in (pl.concat([sites, perfect]), sites))
    assert with_it["sites"].to_list() == [7, 7]
    assert (with_it["value"] > without["value"]).all()


def test_some_metrics_are_not_pooled(sites):
    result = evaluated(sites, ["calibration_error", "recall"], threshold=0.0)
    assert result.across("site")["reason"].to_list() == [
        "Not pooled: noise alone raises this metric, and most at small sites.",
        "Not pooled: most sites have the lowest or highest possible value.",
    ]
    assert np.isnan(figures(result)).all()
    assert "No range can be given for calibration error at a new site" in result.to_html(across="site")
    with pytest.raises(ts.InputError, match="Calibration error has no forest plot"):
        result.plot.forest("site")


def test_what_cannot_be_pooled_is_refused(sites, cli):
    with pytest.raises(ts.InputError, match='is sliced only by "site"'):
        evaluated(sites).across("region")
    with pytest.raises(ts.InputError, match="needs intervals"):
        evaluated(sites, intervals=None).across("site")
    with pytest.raises(ts.InputError, match="ranges of numbers"):
        evaluated(sites.with_columns(site="p")).across("site")
    cohort([50, 50]).write_csv("t.csv")
    cli(*["evaluate", "t.csv", "--truth", "y", "--score", "p", "--across", "site"]).refused(
        "at least 3 sites", '"site" has 2'
    )


def test_sites_as_groups_are_not_counted_twice(sites):
    assert figures(evaluated(sites, groups="site")) == approx(figures(evaluated(sites)))


def test_patients_that_all_sites_share_do_not_narrow_the_interval():
    patients = cohort([200]).with_row_index("patient")
    copies = pl.concat(patients.with_columns(site=pl.lit(name)) for name in "abcdefgh")
    _, low, high, *_ = figures(evaluated(copies, groups="patient"))
    alone = evaluated(patients)["roc_auc"]
    assert 0.9 < (high - low) / (alone.high - alone.low) < 1.4


def test_cross_validation_allows_for_refitting(sites):
    features = logit(sites["p"].to_numpy())[:, None]
    options = {"by": {"site": sites["site"]}, "n_jobs": 1}
    study = ts.cross_validate(LogisticRegression(), features, sites["y"], **options)
    search = ts.search(LogisticRegression(), {"C": [1, 2]}, features, sites["y"], cache=False, **options)
    value, low, high, *_ = figures(evaluated(sites))
    for fitted in (study, search):
        assert figures(fitted)[0] == approx(value, abs=0.01)
        assert figures(fitted)[2] - figures(fitted)[1] > high - low


def test_the_command_and_a_saved_result_say_the_same(sites, cli):
    sites.write_csv("t.csv")
    ran = cli(
        *[
            "evaluate",
            "t.csv",
            "--truth",
            "y",
            "--score",
            "p",
            "--metric",
            "roc_auc",
            "--across",
            "site",
            "--json",
            "--html",
            "p.html",
        ]
    )
    expected = figures(evaluated(sites))
    assert [ran.json["across"][0][name] for name in FIGURES] == approx(expected)
    evaluated(sites).save_json("r.json")
    assert figures(ts.load("r.json")) == expected
    value, low, high, new_low, new_high = (f"{figure:.3f}" for figure in expected)
    sentence = (
        f"ROC AUC to lie between {new_low} and {new_high} (95% prediction interval). "
        f"The average over 6 sites is {value} ({low} to {high})."
    )
    assert f"At a new site, expect the model's {sentence}" in " ".join(
        cli("report", "r.json", "--across", "site").out.split()
    )
    with open("p.html") as file:
        page = file.read()
    assert "What should I expect at a new site?" in page
    assert sentence in page


def test_the_forest_plot_draws_the_pooled_figures(sites):
    scores = {"old": sites["p"] ** 2, "new": sites["p"]}
    result = ts.evaluate(sites["y"], y_score=scores, by={"site": sites["site"]}, metrics=["roc_auc", "brier_score"])
    ax = result.plot.forest("site", Figure().subplots(), model="new", metric="brier_score")
    value, low, high, new_low, new_high = figures(result, 3)
    assert ax.patches[0].get_xy()[:3, 0] == approx([low, value, high])
    assert [new_low, new_high] in [list(line.get_xdata()) for line in ax.lines]
    squares = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "s"]
    assert sorted(squares) == sorted(result.slices.filter(model="new", metric="brier_score")["value"])
    with pytest.raises(ts.InputError, match="among the evaluated metrics"):
        result.plot.forest("site", metric="f1")


def test_a_saved_final_model_is_pooled_on_its_own_held_out_rows(sites, cli):
    sites.write_csv("t.csv")
    line = "search t.csv --target y --model linear --grid C=1,2 --test-size 0.4 --by site --share 0.2"
    with open("r.json", "w") as file:
        file.write(cli(*line.split(), "--jobs", "1", "--json").out)
    assert cli("report", "r.json", "--across", "site", "--json").json["held_out"]["across"][0]["sites"] == 6


def test_a_new_sites_brier_score_stays_possible_for_two_classes():
    assert 0.5 < figures(evaluated(cohort([20, 30, 40], seed=1), "brier_score"))[-1] < 1
