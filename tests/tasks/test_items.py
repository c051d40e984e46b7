"""Item scores, from arrays, tables, lm-evaluation-harness output and Inspect logs."""

import json
import zipfile
import zlib
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import truescore as ts


@given(
    st.lists(st.lists(st.sampled_from([0, 0.5, 1]), min_size=3, max_size=6), min_size=1, max_size=8), st.integers(1, 3)
)
def test_pass_rates_are_those_of_all_subsets_of_samples(items, k):
    ids = [at for at, samples in enumerate(items) for _ in samples]
    found = ts.evaluate_items(np.concatenate(items), item=ids)
    assert found["mean"].value == approx(np.mean(list(map(np.mean, items))))
    for sign, passes in (("@", any), ("^", all)):
        shares = [np.mean([passes(one == 1 for one in some) for some in combinations(own, k)]) for own in items]
        assert found[f"pass{sign}{k}"].value == approx(np.mean(shares))


@pytest.mark.parametrize("right", [0, 12, 20])
def test_zeros_and_ones_get_clopper_and_pearsons_bounds(right):
    found, exact = ts.evaluate_items(np.arange(20) < right)["mean"], stats.binomtest(right, 20).proportion_ci()
    assert (found.low, found.high) == approx(tuple(exact), abs=0.025)


def test_samples_of_one_item_are_no_further_evidence(rng):
    scores = rng.random(40)
    assert ts.evaluate_items(scores.repeat(9), item=np.arange(40).repeat(9))["mean"].low == approx(
        ts.evaluate_items(scores)["mean"].low
    )


def test_unbounded_losses_get_a_paired_t_test(rng):
    old = rng.normal(-30, 5, 200)
    new = old + rng.normal(-0.5, 2, 200)
    found = ts.evaluate_items({"old": old, "new": new}, best="lower").compare("old", "new")["mean"]
    assert (found.low, found.high) == approx(tuple(stats.ttest_rel(new, old).confidence_interval()))
    assert found.verdict == "better"


def test_long_rows_are_paired_by_item_and_other_items_are_refused():
    table = pl.DataFrame({"m": list("bbbaaaa"), "q": [3, 2, 1, 1, 2, 3, 4], "s": [1, 0, 1, 1, 1, 0, 1]})
    with pytest.raises(ts.InputError, match='"b" has 3, "a" has 4'):
        ts.evaluate_items("s", "m", "q", data=table)
    found = ts.evaluate_items("s", "m", "q", data=table, shared_items=True)
    assert found.models == ["b", "a"]
    assert found.disagreements("b", "a").select("id", "difference").rows() == [(2, 1), (3, -1)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": "pass@3"}, "needs 3 samples"),
        ({"metrics": "accuracy"}, "pass@K"),
        ({"bounds": (2, 5)}, "outside"),
        ({"require": "mean<=80"}, "10% as 0.1"),
    ],
)
def test_what_cannot_be_scored_is_refused(options, words):
    with pytest.raises(ts.InputError, match=words):
        ts.evaluate_items([1, 0, 1, 1], item=[1, 1, 2, 2], **options)


def test_ids_that_start_again_in_each_task_are_not_taken_for_samples(cli):
    pl.DataFrame({"task": list("aabb"), "id": [1, 2, 1, 2], "score": [1, 1, 0, 1]}).write_csv("t.csv")
    cli("items", "t.csv").refused('"task"', "--item")
    assert cli("items", "t.csv", "--item=task", "--item=id", "--json").json["rows"] == 4


def harness(model, rows):
    Path(model).mkdir()
    stamp = "2026-01-01T00-00-00.0"
    Path(model, f"results_{stamp}.json").write_text(json.dumps({"model_name": model}))
    Path(model, f"samples_sums_{stamp}.jsonl").write_text(
        "\n".join(json.dumps({"metrics": ["acc"], **row}) for row in rows)
    )


def test_harness_filters_are_never_mixed_and_items_must_be_the_same(cli):
    rows = [
        {"doc_id": at, "doc_hash": f"h{at}", "filter": name, "acc": at < right}
        for name, right in (("strict", 1), ("loose", 3))
        for at in range(4)
    ]
    harness("a", rows)
    harness("b", [row | {"doc_hash": "other"} for row in rows])
    cli("items", "a").refused("acc,strict", "acc,loose")
    assert cli("items", "a", "--score=acc,loose", "--json").value("mean", "a") == 0.75
    cli("items", "a", "b", "--score=acc,loose").refused("doc_hash")


def inspect_log(values, is_zstd):
    members = {"header.json": {"eval": {"model": "lab/m", "task": "t"}, "status": "success"}}
    for at, value in enumerate(values):
        members[f"samples/{at}.json"] = {
            "id": at // 2,
            "epoch": at % 2 + 1,
            "scores": value and {"s": {"value": value}},
        }
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_STORED if is_zstd else zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            raw = json.dumps(content).encode()
            archive.writestr(name, pyarrow.compress(raw, "zstd", asbytes=True) if is_zstd else raw)
            if is_zstd:
                entry = archive.getinfo(name)
                entry.compress_type, entry.file_size, entry.CRC = 93, len(raw), zlib.crc32(raw)


@pytest.mark.parametrize("is_zstd", [False, True])
def test_inspect_epochs_are_samples_and_a_failed_one_is_refused(cli, is_zstd):
    inspect_log(["C", "P", "I", None], is_zstd)
    cli("items", "log.eval").refused("1 of 4", "--drop-missing")
    assert cli("items", "log.eval", "--drop-missing", "--json").value("mean", "lab/m") == 0.375
    Path("log.eval").write_bytes(Path("log.eval").read_bytes()[:-40])
    cli("items", "log.eval").refused("not a whole Inspect log")


def test_published_figures(cli, shared):
    folder = shared / "data/items"
    crux = cli("items", folder / "cruxeval_codellama7b_samples.csv", "--model=task", "--metric=pass@5", "--json")
    assert (crux.value("pass@5", "input"), crux.value("pass@5", "output")) == approx((0.449910714, 0.402867063))
    tau = cli("items", folder / "taubench_airline_gpt4o.csv", *(f"--metric=pass^{k}" for k in (1, 2, 3, 4)), "--json")
    assert [one["value"] for one in tau.json["metrics"]] == approx([0.42, 0.273, 0.22, 0.2], abs=5e-4)
    assert cli("items", folder / "inspect/mock_a.eval", "--score=graded", "--json").value("mean") == approx(0.57083333)


def test_runs_of_one_name_are_never_merged(cli):
    for folder, right in {"base": 1, "tuned": 3}.items():
        harness(folder, [{"doc_id": at, "acc": at < right} for at in range(4)])
        next(Path(folder).glob("results*")).write_text('{"model_name": "m"}')
        pl.DataFrame({"id": range(4), "score": np.arange(4) < right}).write_csv(f"llama-3.{right}.csv")
    for files, names in {
        ("base", "tuned"): ["m (base)", "m (tuned)"],
        ("llama-3.1.csv", "llama-3.3.csv"): ["llama-3.1", "llama-3.3"],
    }.items():
        found = cli("items", *files, "--json")
        assert [found.value("mean", name) for name in names] == [0.25, 0.75]


def test_slicing_does_not_move_the_mean():
    scores, item = [1, 1, 0, 0], [1, 1, 2, 2]
    assert ts.evaluate_items(scores, item=item, by={"task": list("abab")})["mean"].value == 0.5
    with pytest.raises(ts.InputError, match="no single slice"):
        ts.evaluate_items(scores, item=item, by={"task": list("abaa")})


def test_a_verdict_does_not_depend_on_the_unit(rng):
    old, right = rng.uniform(0.3, 0.6, 50), np.arange(12) < 8
    new = old + rng.normal(0.01, 0.02, 50)
    for unit in (1, 100):
        graded = ts.evaluate_items({"old": unit * old, "new": unit * new}).compare("old", "new")["mean"]
        assert graded.p_value == approx(stats.ttest_rel(new, old).pvalue)
        marked = ts.evaluate_items({"old": unit * right, "new": unit * np.ones(12)})
        assert marked.compare("old", "new")["mean"].verdict == "inconclusive"
    assert "bounds" in marked["new", "mean"].reason


def test_ranks_among_many_models_follow_from_each_pairs_verdict(rng):
    ease = rng.normal(0, 2, 3000)
    found = ts.evaluate_items({f"m{at}": ease + rng.logistic(size=3000) + at / 12 > 0 for at in range(20)})
    for model, low in found.leaderboard().select("model", "rank_low").rows():
        assert low == 1 + sum(
            found.compare(other, model)["mean"].verdict == "worse" for other in found.models if other != model
        )


def test_winning_every_item_leaves_room_for_a_loss():
    found = ts.evaluate_items({"old": np.zeros(20), "new": np.ones(20)}).compare("old", "new")["mean"]
    assert 0.6 < found.low < 0.9
