"""Mean ranks over many data sets: their values, failures, wins and losses, and the critical-difference chart."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.stats import rankdata

import truescore as ts
from truescore.cli.main import main
from truescore.tasks.items.head_to_head import HeadToHead, tied_groups
from truescore.tasks.items.ranks import ranks_of


def ranked(table, **options):
    options.setdefault("metrics", "mean_rank")
    return ts.evaluate_items("score", model="model", item="dataset", data=table, **options)


def long(scores):
    rows = ((model, f"d{row}", float(score)) for model, column in scores.items() for row, score in enumerate(column))
    return pl.DataFrame(rows, ["model", "dataset", "score"], orient="row")


def values(result):
    return {model: result[model, "mean_rank"].value for model in result.models}


def words(text):
    return " ".join(str(text).split())


def spread(models=5, count=40, seed=0):
    scores = np.random.default_rng(seed).normal(size=(models, count)) + np.linspace(2, 0, models)[:, None]
    return {f"m{position}": row for position, row in enumerate(scores)}


# "a" is best wherever it has a score.
FAILING = long({"a": [0.9] * 8 + [np.nan] * 12, "b": [0.8] * 20, "c": [0.7] * 20})


def test_mean_ranks_equal_autoranks(shared):
    folder = next(shared.rglob("ucr128.csv")).parent
    expected = json.loads((folder / "reference.json").read_text())["ucr128"]["mean_rank"]
    for data in (folder / "ucr128.csv", pl.read_csv(folder / "ucr128.csv").reverse()):
        for options in ({}, {"run": "seed"}):
            result = ts.evaluate_items("accuracy", "model", "dataset", metrics="mean_rank", data=data, **options)
            assert values(result) == expected
    assert "Head to head, resnet beats fcn on 84 data sets, loses on 40 and ties on 4." in words(result)
    assert "resnet 84-4-40 101-0-27 107-1-20" in words(result)


@pytest.mark.parametrize("direction", [1, -1])
def test_ties_share_their_ranks_and_failures_come_last(direction):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((6, 200)) < 0.2, np.nan, rng.integers(-2, 3, (6, 200)))
    assert np.array_equal(ranks_of(scores, direction), rankdata(np.nan_to_num(-direction * scores, nan=9), axis=0))


def test_only_the_rounding_of_an_average_is_a_tie():
    result = ts.evaluate_items({"a": [0.1, 0.2, 0.3], "b": [0.3, 0.2, 0.1]}, item=[0, 0, 0], metrics="mean_rank")
    assert values(result) == {"a": 1.5, "b": 1.5}
    tiny = ts.evaluate_items({"a": [1e-20, 1], "b": [2e-20, 1 + 1e-9]}, metrics="mean_rank", best="lower")
    assert values(tiny) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    "table",
    [FAILING, FAILING.fill_nan(None), FAILING.drop_nans(), FAILING.to_pandas()],
    ids=["NaN", "null", "absent", "pandas"],
)
def test_a_failure_comes_last_and_the_output_says_so(table):
    result = ranked(table)
    assert values(result) == pytest.approx({"a": 2.2, "b": 1.4, "c": 2.4})
    assert 'is ranked last, which applies to 12 of the 20 data sets for "a".' in words(result)
    assert ranked(table, best="lower")["a", "mean_rank"].value == 3
    assert "ranked last" in result.to_markdown()
    for metrics in (None, ["mean_rank", "mean"]):
        with pytest.raises(ts.InputError):
            ranked(table, metrics=metrics)
    with pytest.raises(ts.InputError, match="mean needs every score, but there is none on 12 of the 20 data sets"):
        result["b", "mean"]


@pytest.mark.parametrize("flags", [[], ["--drop-missing"]])
@pytest.mark.parametrize("is_wide", [False, True])
def test_files_keep_their_failures(tmp_path, capsys, monkeypatch, flags, is_wide):
    table = pl.concat([FAILING, long({"never": [np.nan] * 21})]).fill_nan(None)
    (table.pivot("model", index="dataset") if is_wide else table).write_csv(tmp_path / "scores.csv")
    command = ["truescore", "items", str(tmp_path / "scores.csv"), "--metric", "mean_rank", "--json", *flags]
    # A column with no score at all is not evidently a model's.
    command += [f"--score={model}" for model in ("a", "b", "c", "never")] if is_wide else []
    monkeypatch.setattr("sys.argv", command)
    with pytest.raises(SystemExit, match="0"):
        main()
    saved = json.loads(capsys.readouterr().out)
    means = {record["model"]: record["value"] for record in saved["metrics"]}
    assert means == pytest.approx({"a": 2.5, "b": 1.4, "c": 2.4, "never": 3.7})
    assert [finding["code"] for finding in saved["findings"]] == ["ranked-last"]
    assert "Left out 1 of the 21 data sets, where no model has a score." in saved["notes"]


def test_shared_items_do_not_hide_failures():
    result = ranked(FAILING, shared_items=True, metrics=["mean_rank", "mean"])
    assert values(result) == {"a": 1, "b": 2, "c": 3}
    assert 'With each failure ranked last, the mean rank is 1.40 for "b" and 2.20 for "a".' in words(result)
    with pytest.raises(ts.InputError, match="could flatter that model's mean_rank"):
        ranked(FAILING.drop_nans(), shared_items=True, metrics=None)["a", "mean_rank"]


@pytest.mark.parametrize("options", [{}, {"run": "seed"}])
def test_failed_runs_are_reported(options):
    complete = FAILING.fill_nan(0.9)
    table = pl.concat([FAILING.with_columns(seed=0), complete.with_columns(seed=1)])
    result = ranked(table, **options)
    assert values(result) == {"a": 1, "b": 2, "c": 3}
    assert 'Some runs or samples have no score, on 12 of the 20 data sets for "a".' in words(result)
    absent = words(ranked(table.drop_nans(), **options))
    assert 'a model has fewer than it has elsewhere on 12 of the 20 data sets for "a".' in absent
    table = pl.concat([FAILING.drop_nans().with_columns(seed=seed) for seed in (0, 1)])
    assert values(ranked(table, **options)) == pytest.approx({"a": 2.2, "b": 1.4, "c": 2.4})


def test_the_advice_gives_way_where_wins_contradict_the_ranks():
    # "b" beats "a" by one place on 60%, and elsewhere falls behind all the others.
    scores = {"a": [8] * 200, "b": [9] * 120 + [0] * 80} | {f"c{level}": [level] * 200 for level in range(1, 6)}
    result = ranked(long(scores))
    assert result.compare("b", "a")["mean_rank"].verdict == "better"
    assert words(result).startswith("The mean ranks and the wins disagree, so compare a and b alone before you choose.")
    assert "Use a" not in words(result)
    assert "a beats b on 80 data sets and loses on 120." in words(result)
    assert "ranks-against-wins" in [finding.code for finding in result.findings]
    assert words(ranked(long({name: scores[name] for name in "ab"}))).startswith("Use b.")


def test_slices_rules_and_groups_keep_the_ranks_among_all_models():
    scores = spread()
    ranks = rankdata(-np.array(list(scores.values())), axis=0)
    half = np.arange(40) // 20
    result = ts.evaluate_items(scores, by={"half": half}, groups=np.arange(40) // 2, metrics="mean_rank")
    for part in result.slices.iter_rows(named=True):
        assert part["value"] == pytest.approx(ranks[int(part["model"][1]), half == int(part["slice"])].mean())
    (rule,) = result.check("m0: mean_rank<m4")
    assert rule and rule.value == pytest.approx(ranks[0].mean() - ranks[4].mean())
    (on_halves,) = result.check("m0: mean_rank<m4 by half")
    assert on_halves.value in [pytest.approx((ranks[0] - ranks[4])[half == side].mean()) for side in (0, 1)]
    assert ts.evaluate_items(scores)["m3", "mean_rank"].value == pytest.approx(ranks[3].mean())


@pytest.mark.parametrize(("models", "count"), [(3, 6), (6, 25), (9, 60)])
def test_text_frame_and_chart_give_one_verdict_for_each_pair(tmp_path, models, count):
    result = ranked(long(scores := spread(models, count)))
    result.save_json(tmp_path / "saved.json")
    loaded = ts.load(tmp_path / "saved.json")
    assert loaded.head_to_head().equals(result.head_to_head()) and repr(loaded) == repr(result)
    lines = loaded.plot.critical_difference(Figure().subplots()).lines
    bars = [set(line.get_xdata()) for line in lines if line.get_marker() == "o"]
    order = result.leaderboard()["model"]
    places = dict(zip(order, (line.get_xdata()[0] for line in lines), strict=False))
    assert places == pytest.approx(values(result), abs=0.15)
    to_leader = {record["model"]: record["verdict"] for record in result.summary()["leader_comparisons"]}
    for position, (model, rival, wins, ties, losses, verdict) in enumerate(result.head_to_head().iter_rows()):
        assert (wins, ties, losses) == (sum(scores[model] > scores[rival]), 0, sum(scores[model] < scores[rival]))
        assert verdict == result.compare(rival, model)["mean_rank"].verdict
        assert any({places[model], places[rival]} <= bar for bar in bars) == (verdict != "better")
        assert position >= models - 1 or (to_leader[rival] == "worse") == (verdict == "better")
    best = result.leaderboard().filter("tied_with_best")["model"].to_list()
    named = f"could have the best mean rank: {', '.join(best[:-1])} or {best[-1]}."
    named = f"Either {' or '.join(best)} could have the best mean rank." if len(best) == 2 else named
    assert ("any model could be the best." if len(best) == models else named) in words(result)


def test_bars_join_exactly_the_tied_pairs_of_any_pattern():
    rng = np.random.default_rng(0)
    names = list("abcdefg")
    for share in np.linspace(0, 1, 40):
        is_tied = {pair: rng.random() < share for pair in combinations(range(7), 2)}
        pairs = [HeadToHead(names[i], names[j], 0, 0, 0, "" if tied else "better") for (i, j), tied in is_tied.items()]
        groups = tied_groups(names, pairs)
        assert is_tied == {(i, j): any(i in group and j in group for group in groups) for i, j in is_tied}


def test_the_page_has_the_chart_and_the_wins_and_escapes_names():
    page = ranked(long(dict(zip(["<b>$x$", "_y", "z"], spread(3).values(), strict=True)))).to_html()
    for text in ("Which models could be the best?", "Critical-difference chart", "Which model wins head to head?"):
        assert text in page
    assert "<b>$x$" not in page and "&lt;b&gt;$x$ (" in page


def test_rows_are_called_data_sets_only_where_they_are():
    table = long(spread(3))
    assert 'use metrics="mean_rank".' in words(ranked(table, metrics=None))
    with pytest.raises(ts.InputError, match='Or use metrics="mean_rank", which ranks a model last'):
        ranked(table[1:], metrics=None)
    wide = pd.DataFrame(spread(3)).rename_axis("dataset")
    assert "40 data sets" in words(ts.evaluate_items(wide, metrics="mean_rank"))
    questions = ts.evaluate_items("score", "model", "question", data=table.rename({"dataset": "question"}))
    assert "data set" not in words(questions) and "mean_rank" not in words(questions)


def test_what_cannot_be_ranked_is_refused():
    table = long(spread(2))
    with pytest.raises(ts.InputError, match="there is only one model"):
        ranked(table.filter(model="m0"))
    with pytest.raises(ts.InputError, match="No model has any score"):
        ranked(table.with_columns(score=np.nan))
    with pytest.raises(ts.InputError, match="ranks each item once"):
        ranked(pl.concat([table.with_columns(part=part) for part in (0, 1)]), by="part")
    with pytest.raises(ts.InputError, match="Human labels cannot correct mean_rank"):
        ranked(table.with_columns(human=1.0), human="human")
    with pytest.raises(ts.InputError, match="This chart needs the metric mean_rank"):
        ranked(table, metrics=None).plot.critical_difference()
    with pytest.raises(ts.InputError, match="evaluated with metrics"):
        ranked(table, metrics=None).head_to_head()


def test_only_models_with_the_leaders_mean_rank_are_called_level():
    result = ts.evaluate_items({"a": [3, 2, 3, 2], "b": [2, 3, 2, 3], "c": [1, 1, 1, 1]}, metrics="mean_rank")
    assert words(result).startswith(
        "a (mean rank 1.5) is level with b (1.5), and its lead over c (3.0) could be chance."
    )


def trained(luck):
    """Return two equal recipes' scores, of which each run is better or worse on all items by its `luck`."""
    scores = np.random.default_rng(0).normal(size=(2, 3, 200)) + luck * np.array([[0, 1, 2], [-1, 0, 1]])[..., None]
    model, seed, item = np.indices(scores.shape).reshape(3, -1)
    return pl.DataFrame({"model": np.array(["a", "b"])[model], "seed": seed, "item": item, "score": scores.ravel()})


@pytest.mark.parametrize(
    "options",
    [{}, {"run": "seed"}, {"run": "seed", "metrics": ["mean_rank", "mean"]}],
    ids=["unnamed", "named", "both"],
)
def test_ranks_of_runs_that_are_lucky_on_all_items_get_no_verdict(options):
    result = ts.evaluate_items("score", "model", "item", data=trained(1), **{"metrics": "mean_rank"} | options)
    assert result["a", "mean_rank"].value < 1.3
    assert np.isnan(result["a", "mean_rank"].high)
    assert result.compare("b", "a")["mean_rank"].verdict == "inconclusive"
    assert not any(result.check("a: mean_rank<1.4"))
    assert "There is no verdict: some training runs are better than others" in words(result)
    assert "some training runs are better than others" in result.to_html()


def test_ranks_keep_their_verdict_where_runs_are_alike_or_pooled_on_purpose():
    alike = ts.evaluate_items("score", "model", "item", data=trained(0), metrics="mean_rank", run="seed")
    assert np.isfinite([alike["a", "mean_rank"].high, alike["a", "mean"].high]).all()
    pooled = ts.evaluate_items("score", "model", "item", data=trained(1), metrics="mean_rank", run=False)
    assert pooled.compare("b", "a")["mean_rank"].verdict == "better"


@pytest.mark.parametrize(("listed", "later"), [("mean_rank", "mean"), ("mean", "mean_rank")])
def test_a_metric_that_is_asked_for_later_never_pools_lucky_runs(listed, later):
    result = ts.evaluate_items("score", "model", "item", data=trained(1), metrics=listed, run="seed")
    with pytest.raises(ts.InputError, match=f"Evaluate again, with {later} among the metrics"):
        result["a", later]
