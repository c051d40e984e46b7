"""The ways to give training runs, and the tables of runs that are refused."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import truescore as ts
from truescore.cli.flags import FLAG_TERMS
from truescore.cli.main import app
from truescore.errors import speaking_in

ROWS = 60
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, ROWS)
A = [1 / (1 + np.exp(1 - 2 * Y - RNG.normal(size=ROWS))) for _ in range(3)]
B = [1 / (1 + np.exp(0.5 - Y - RNG.normal(size=ROWS))) for _ in range(3)]
AUC = {"metrics": "roc_auc"}
LONG = pd.DataFrame(
    {"y": np.tile(Y, 3), "A": np.concatenate(A), "B": np.concatenate(B), "seed": np.repeat([7, 8, 9], ROWS)}
).assign(id=np.tile(np.arange(ROWS), 3))
WIDE = pd.DataFrame(
    {"y": Y} | {f"{name}_{k}": run for name, runs in (("a", A), ("b", B)) for k, run in enumerate(runs)}
)
ITEMS = LONG.melt(["id", "seed"], ["A", "B"], "model", "score")


def figures(result):
    document = result if isinstance(result, dict) else result.to_dict()
    return document["metrics"], document.get("comparisons")


def command(*words):
    with speaking_in(FLAG_TERMS):
        done = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def saved(frame, folder, name="t.csv"):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    frame.to_csv(folder / name, index=False)
    return folder / name


@pytest.fixture(scope="module")
def expected():
    return ts.evaluate(Y, y_score={"A": ts.Runs(A), "B": ts.Runs(B)}, **AUC)


@pytest.fixture(scope="module")
def expected_items():
    return ts.evaluate_items({"A": ts.Runs(A), "B": ts.Runs(B)})


def test_a_value_is_the_mean_over_runs_beside_a_single_model():
    result = ts.evaluate(Y, y_score={"one": B[0], "A": ts.Runs(A), "lone": ts.Runs(B[1:2])}, baseline="A", **AUC)
    document = result.to_dict()
    values = {record["model"]: record["value"] for record in document["metrics"]}
    assert list(values)[:3] == ["one", "A", "lone"]
    assert values["A"] == pytest.approx(np.mean([ts.metrics.roc_auc(Y, run) for run in A]))
    assert 'The baseline is "A".' in document["notes"]


def test_every_way_to_give_runs_has_the_same_figures(expected, tmp_path):
    names = {"A": ts.Runs(["a_0", "a_1", "a_2"]), "B": ts.Runs(["b_0", "b_1", "b_2"])}
    models = {"A": "A", "B": "B"}
    shuffled = pd.concat([LONG[:ROWS], LONG[ROWS:].sample(frac=1, random_state=0).sort_values("seed")])
    wide, long = saved(WIDE, tmp_path), saved(LONG, tmp_path, "long.csv")
    flags = "--truth", "y", "--metric", "roc_auc"
    for result in (
        ts.evaluate("y", y_score=names, data=WIDE, **AUC),
        ts.evaluate("y", y_score=names, data=wide, **AUC),
        ts.evaluate("y", y_score=models, run="seed", data=LONG.sort_values(["id", "seed"]), **AUC),
        ts.evaluate("y", y_score=models, run="seed", row_id="id", data=shuffled, **AUC),
        ts.evaluate(list(LONG.y), y_score={"A": LONG.A, "B": LONG.B.to_numpy()}, run=LONG.seed, **AUC),
        command("evaluate", wide, "--runs", "A=a_", "--runs", "B=b_", *flags),
        command("evaluate", long, "--score", "A", "--score", "B", "--run", "seed", *flags),
    ):
        assert figures(result) == figures(expected)


def test_slices_of_a_long_table_whose_runs_alternate():
    half = np.arange(ROWS) % 2
    table = LONG.assign(half=np.tile(half, 3)).sort_values(["id", "seed"])
    long = ts.evaluate("y", y_score="A", run="seed", by="half", data=table, **AUC)
    wide = ts.evaluate(Y, y_score=ts.Runs(A), by={"half": half}, **AUC)
    assert long.to_dict()["slices"] == wide.to_dict()["slices"]


CLASSES = RNG.integers(0, 3, ROWS)
NUMBERS = RNG.normal(size=ROWS)
LABELS = RNG.integers(0, 2, (ROWS, 3))
PAIRS = RNG.normal(size=(ROWS, 2))


@pytest.mark.parametrize(
    ("truth", "argument", "draw", "metric"),
    [
        (CLASSES, "y_score", lambda: RNG.dirichlet(np.ones(3), ROWS), "log_loss"),
        (CLASSES, "y_pred", lambda: RNG.integers(0, 3, ROWS), "accuracy"),
        (NUMBERS, "y_pred", lambda: NUMBERS + RNG.normal(size=ROWS), "rmse"),
        (LABELS, "y_score", lambda: RNG.random((ROWS, 3)), "f1_macro"),
        (PAIRS, "y_pred", lambda: PAIRS + RNG.normal(size=(ROWS, 2)), None),
        (NUMBERS, "quantiles", lambda: {0.1: -1 - RNG.random(ROWS), 0.9: 1 + RNG.random(ROWS)}, None),
    ],
)
def test_each_kind_of_task(truth, argument, draw, metric):
    def first(truth, output, **options):
        return figures(ts.evaluate(truth, **{argument: output}, metrics=metric, **options))[0][0]

    runs = [draw(), draw()]
    together = first(truth, ts.Runs(runs))
    assert together["value"] == pytest.approx(np.mean([first(truth, run, intervals=None)["value"] for run in runs]))
    are_levels = argument == "quantiles"
    stacked = {q: np.concatenate([run[q] for run in runs]) for q in runs[0]} if are_levels else np.concatenate(runs)
    assert first(np.concatenate([truth, truth]), stacked, run=np.repeat([1, 2], ROWS)) == together


def test_a_prefix_of_runs_with_a_column_for_each_class(tmp_path):
    runs = [RNG.dirichlet(np.ones(3), ROWS) for _ in range(2)]
    columns = {f"m_s{k}_{label}": run[:, label] for k, run in enumerate(runs) for label in range(3)}
    path = saved(pd.DataFrame({"y": CLASSES} | columns), tmp_path)
    result = command("evaluate", path, "--truth", "y", "--runs", "m_", "--metric", "log_loss")
    assert figures(result)[0][0]["value"] == pytest.approx(np.mean([ts.metrics.log_loss(CLASSES, p) for p in runs]))


def test_a_prefix_that_also_reads_an_average_is_refused(tmp_path):
    with pytest.raises(ts.InputError, match="not numbered alike"):
        command("evaluate", saved(WIDE.assign(a_mean=A[0]), tmp_path), "--truth", "y", "--runs", "a_")


def test_survival_and_retrieval(tmp_path):
    days = RNG.exponential(size=ROWS)
    python = ts.evaluate_survival(days, Y, {"A": ts.Runs(A)}, metrics="c_index")
    singles = [ts.evaluate_survival(days, Y, run, metrics="c_index")["c_index"].value for run in A]
    assert python["c_index"].value == pytest.approx(np.mean(singles))
    path = saved(WIDE.assign(days=days), tmp_path)
    flags = "--duration", "days", "--event", "y", "--runs", "A=a_", "--metric", "c_index"
    assert figures(command("survival", path, *flags)) == figures(python)
    (tmp_path / "qrels").write_text("q 0 b 1\n")
    for seed, score in ((1, 2), (2, 0)):
        (tmp_path / f"dense_{seed}.run").write_text(f"q Q0 a 1 1 x\nq Q0 b 2 {score} x\n")
    result = command("retrieval", tmp_path / "qrels", "--runs", f"dense={tmp_path}/dense_", "--metric", "mrr")
    assert figures(result)[0][0]["value"] == 0.75


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.Runs([]), "Runs is empty"),
        (lambda: ts.Runs(A[0]), "must hold one run's predictions"),
        (lambda: ts.evaluate(Y, y_score={"A": ts.Runs([A[0], A[1][1:]])}), '`y_score` of "A, run 2" has 59'),
        (lambda: ts.evaluate(Y, Y, ts.Runs(A)), "`y_pred` has 1 run, but `y_score` has 3"),
        (lambda: ts.evaluate(Y, y_score=ts.Runs([A[0], 9 * A[1] - 4])), "same kind of"),
        (lambda: ts.evaluate(Y, y_score=A[0], baseline=ts.Runs(B)), "must be one of the models"),
        (lambda: ts.metrics.roc_auc(Y, ts.Runs(A)), "Runs can only stand for"),
        (lambda: ts.evaluate(Y, y_score=ts.Runs(A), **AUC).choose_threshold(maximize="f1"), "belongs to one fitted"),
        (lambda: ts.evaluate(LABELS, y_score=ts.Runs([LABELS / 2] * 2)).label_thresholds(maximize="f1"), "one fitted"),
        (lambda: ts.choose_threshold(Y, ts.Runs(A), maximize="f1"), "belongs to one fitted model"),
        (lambda: ts.evaluate("y", y_score="A", run="seed", data=LONG[1:]), "run 7 has 59 rows, but run 8 has 60"),
        (lambda: ts.evaluate("y", y_score="A", run="seed", row_id="id", data=LONG[1:]), "run 7 has 0 rows with"),
        (lambda: ts.evaluate("y", y_score="A", run="seed", data=LONG.sort_values("A")), "cannot be paired by"),
        (lambda: ts.evaluate("y", y_score="A", run="seed", data=LONG.sort_values("y")), "sorted by the truth"),
        (lambda: ts.evaluate("y", y_score="A", run="seed", sample_weight="B", data=LONG), "differs between run 7"),
        (lambda: ts.evaluate_items("score", "model", "id", run="seed", data=ITEMS[1:]), '"A, run 7" has 59.*shared_i'),
    ],
)
def test_bad_runs_are_refused(call, message):
    with pytest.raises(ts.InputError, match=message):
        call()


def test_a_missing_value_in_a_later_run_is_located_in_the_long_table():
    table = LONG.assign(A=LONG.A.mask(LONG.index == 130))
    with pytest.raises(ts.InputError, match="position 130"):
        ts.evaluate("y", y_score="A", run="seed", data=table)


def test_copies_get_a_note():
    notes = ts.evaluate(Y, y_score={"A": ts.Runs([A[0], A[1], A[0]])}, **AUC).notes
    assert any(note.startswith('The runs "A, run 1", "A, run 3" are identical in every row.') for note in notes)


@pytest.mark.parametrize("name", ["seed", "run", "run_id", "random_state", "training_seed"])
def test_an_unnamed_column_of_seeds_is_refused(name, tmp_path):
    long, items = (table.rename(columns={"seed": name}) for table in (LONG, ITEMS))
    for table in (long.drop(columns="id"), long.sample(frac=1, random_state=0), saved(long, tmp_path)):
        with pytest.raises(ts.InputError, match=f'`run="{name}"`.*`run=False`'):
            ts.evaluate("y", y_score="A", data=table)
    for table in (items, pl.from_pandas(items).lazy(), saved(items, tmp_path)):
        with pytest.raises(ts.InputError, match=f'`run="{name}"`.*`run=False`'):
            ts.evaluate_items("score", "model", "id", data=table)


def test_innocent_tables_and_samples_are_not_refused():
    for column in (1, np.arange(ROWS) % 3, np.arange(ROWS) // 20, np.arange(ROWS)):
        ts.evaluate("y", y_score="a_0", data=WIDE.assign(run=column), intervals=None, **AUC)
    ordered = WIDE.assign(y=np.arange(ROWS) // 30, run=np.arange(ROWS) % 3)
    ts.evaluate("y", y_score="a_0", data=ordered, intervals=None, **AUC)
    ts.evaluate("y", y_score="A", data=LONG, run=False, intervals=None, **AUC)
    pooled = ts.evaluate_items("score", "model", "id", data=ITEMS, run=False)
    assert figures(ts.evaluate_items("score", "model", "id", data=ITEMS.assign(seed=1))) == figures(pooled)


def test_every_way_to_give_runs_of_items_has_the_same_figures(expected_items, tmp_path):
    local = ITEMS.assign(seed=ITEMS.seed + 10 * (ITEMS.model == "B"))
    files = [saved(part, tmp_path, f"{seed}.csv") for seed, part in ITEMS.groupby("seed")]
    parts = ITEMS.groupby(["model", "seed"])
    folders = [saved(part[["id", "score"]], tmp_path, f"{seed}/{model}.csv") for (model, seed), part in parts]
    for result in (
        ts.evaluate_items("score", "model", "id", run="seed", data=local),
        ts.evaluate_items(["A", "B"], item="id", run="seed", data=LONG),
        command("items", saved(ITEMS, tmp_path), "--run", "seed"),
        command("items", *files, "--run", "seed"),
        command("items", *folders, "--run", "file"),
        command("items", saved(WIDE, tmp_path, "wide.csv"), "--runs", "A=a_", "--runs", "B=b_"),
    ):
        assert figures(result) == figures(expected_items)
    with pytest.raises(ts.InputError, match=r'--run "seed".*--no-run'):
        command("items", *files)


def test_pass_at_k_draws_its_samples_within_a_run():
    result = ts.evaluate_items([1, 1, 0, 0], item=["q"] * 4, run=[1, 1, 2, 2], metrics="pass@2")
    assert result["pass@2"].value == 0.5


def test_seeds_are_averaged_where_data_sets_are_only_ranked():
    table = ITEMS.assign(seed=ITEMS.seed + 10 * ITEMS.id)
    unnamed = ts.evaluate_items("score", "model", "id", metrics="mean_rank", data=table)
    named = ts.evaluate_items("score", "model", "id", metrics="mean_rank", run="seed", data=table)
    both = ts.evaluate_items("score", "model", "id", metrics=["mean", "mean_rank"], run="seed", data=ITEMS)
    assert unnamed["A", "mean_rank"] == named["A", "mean_rank"]
    assert both["A", "mean_rank"].value == named["A", "mean_rank"].value
    assert any('averaged over the values of column "seed"' in note for note in unnamed.notes)


def test_survival_from_a_long_table(tmp_path):
    days = RNG.exponential(size=ROWS)
    table = LONG.assign(days=np.tile(days, 3))
    wide = ts.evaluate_survival(days, Y, risk={0.5: ts.Runs(A)}, metrics="roc_auc@0.5")
    long = ts.evaluate_survival("days", "y", risk={0.5: "A"}, run="seed", data=table, metrics="roc_auc@0.5")
    flags = "--duration", "days", "--event", "y", "--score", "model=A", "--metric", "roc_auc@0.5"
    from_file = command("survival", saved(table, tmp_path), *flags, "--run", "seed", "--row-id", "id")
    assert figures(wide) == figures(long)
    assert figures(from_file)[0][0]["value"] == wide["roc_auc@0.5"].value
    for data in (table, saved(table, tmp_path)):
        with pytest.raises(ts.InputError, match='`run="seed"`'):
            ts.evaluate_survival("days", "y", "A", data=data)


def test_runs_may_stand_inside_the_levels_of_quantiles():
    inside = ts.evaluate(NUMBERS, quantiles={"m": {0.1: ts.Runs([-run for run in A]), 0.9: ts.Runs(A)}})
    outside = ts.evaluate(NUMBERS, quantiles={"m": ts.Runs([{0.1: -run, 0.9: run} for run in A])})
    assert figures(inside) == figures(outside)


def test_a_model_that_was_not_trained_may_have_no_seed(tmp_path):
    table = ITEMS[(ITEMS.model == "A") | (ITEMS.seed == 7)]
    table = table.assign(seed=table.seed.where(table.model == "A"))
    expected = figures(ts.evaluate_items({"A": ts.Runs(A), "B": B[0]}))
    for data in (table, saved(table, tmp_path)):
        assert figures(ts.evaluate_items("score", "model", "id", run="seed", data=data)) == expected
    with pytest.raises(ts.InputError, match='empty at position 3, but other rows of "A" name their run'):
        ts.evaluate_items("score", "model", "id", run="seed", data=table.assign(seed=table.seed.mask(table.index == 3)))


def test_slicing_by_the_seed_does_not_name_the_runs():
    with pytest.raises(ts.InputError, match='`run="seed"`'):
        ts.evaluate_items("score", "model", "id", by="seed", data=ITEMS)
    with pytest.raises(ts.InputError, match="every slice needs all runs"):
        ts.evaluate_items("score", "model", "id", by="seed", run="seed", data=ITEMS)


def test_files_of_one_name_in_two_folders_stay_two_recipes(expected_items, tmp_path):
    files = [saved(part.drop(columns="model"), tmp_path, f"{model}/t.csv") for model, part in ITEMS.groupby("model")]
    values = [record["value"] for record in figures(ts.evaluate_items(data=files, run="seed"))[0]]
    assert values == [record["value"] for record in figures(expected_items)[0]]


def test_one_models_class_columns_are_no_runs(tmp_path):
    path = saved(pd.DataFrame({"y": np.where(Y, "yes", "no"), "p_no": 1 - A[0], "p_yes": A[0]}), tmp_path)
    with pytest.raises(ts.InputError, match="Give that prefix as --proba"):
        command("evaluate", path, "--truth", "y", "--runs", "p_")


@pytest.mark.parametrize(("truth", "argument"), [(LABELS[:, :2], "y_score"), (PAIRS, "y_pred")])
def test_a_prefix_of_runs_with_a_column_for_each_label_or_target(truth, argument, tmp_path):
    matrices = {"t_": truth, "m1_": RNG.random((ROWS, 2)), "m2_": RNG.random((ROWS, 2))}
    table = pd.DataFrame({start + "uv"[at]: values[:, at] for start, values in matrices.items() for at in (0, 1)})
    python = ts.evaluate(truth, **{argument: {"m": ts.Runs([matrices["m1_"], matrices["m2_"]])}})
    assert figures(command("evaluate", saved(table, tmp_path), "--truth-prefix", "t_", "--runs", "m")) == figures(
        python
    )


def test_seeds_of_repeated_folds_are_no_training_runs(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": np.tile(rng.integers(0, 2, 50), 3), "p": rng.random(150), "id": np.tile(range(50), 3)})
    table["fold"] = np.concatenate([rng.permutation(50) % 5 for _ in range(3)])
    evaluate = partial(ts.evaluate, "y", y_score="p", row_id="id", fold="fold", metrics="roc_auc")
    expected = evaluate(data=table)["roc_auc"]
    table["seed"] = np.repeat(range(3), 50)
    for data in table, saved(table, tmp_path):
        result = evaluate(data=data)
        assert result["roc_auc"].low == pytest.approx(expected.low)
        assert 'The folds differ between the values of column "seed"' in " ".join(result.notes)
    with pytest.raises(ts.InputError, match='several values of column "seed"'):
        evaluate(data=table.assign(fold=table["id"] % 5))


@pytest.mark.parametrize(
    "layout",
    [
        "{model}/seed{seed}/preds.csv",
        "{model}_seed={seed}.csv",
        "{model}/{seed}/preds.csv",
        "{model}_{seed}/preds.csv",
        "{model}/{seed}.csv",
    ],
)
def test_files_are_runs_of_the_recipe_that_their_paths_name(layout, expected_items, tmp_path):
    parts = ITEMS.groupby(["model", "seed"])
    files = [saved(part[["id", "score"]], tmp_path, layout.format(model=m, seed=seed)) for (m, seed), part in parts]
    result = command("items", *files, "--run", "file")
    assert figures(result) == figures(expected_items)
    first_run = Path(files[3]).relative_to(tmp_path)
    assert any(note.startswith(f'The runs of "B" are "{first_run}"') for note in result["notes"])


def test_files_that_are_named_by_seed_suggest_runs(tmp_path):
    files = [saved(part.drop(columns="seed"), tmp_path, f"seed{seed}.csv") for seed, part in ITEMS.groupby("seed")]
    assert (
        'The files are named by seed. If they are training runs, set --run "file".' in command("items", *files)["notes"]
    )


def test_files_in_folders_with_times_are_runs_of_the_model_that_names_them(expected_items, tmp_path):
    parts = ITEMS.groupby(["model", "seed"])
    files = [saved(part[["id", "score"]], tmp_path, f"run-{s}-at{s}h{m}/{m}.csv") for (m, s), part in parts]
    assert figures(command("items", *files, "--run", "file")) == figures(expected_items)


@pytest.mark.parametrize("row_id", [None, "id"])
def test_predictions_of_several_models_in_one_column_are_not_one_recipe(row_id):
    table = LONG.melt(["id", "seed", "y"], ["A", "B"], "model", "score")
    with pytest.raises(
        ts.InputError, match=r'several values of column "model".*a column of predictions for each model'
    ):
        ts.evaluate("y", y_score="score", run="seed", row_id=row_id, data=table, **AUC)
    pooled = ts.evaluate("y", y_score="score", row_id=row_id, data=table[table.seed == 7], **AUC)
    assert 'column "model", and were pooled as one model' in " ".join(pooled.to_dict()["notes"])


def test_overall_scores_of_runs_are_refused_with_the_reason():
    table = ITEMS.groupby(["model", "seed"], as_index=False).score.mean()
    with pytest.raises(ts.InputError, match="One overall score for each run is not enough"):
        ts.evaluate_items("score", run="seed", data=table)


def test_more_runs_are_not_advised_where_too_few_items_prevent_a_verdict():
    result = ts.evaluate_items({"a": ts.Runs([[0.9], [0.91], [0.92]]), "b": ts.Runs([[0.8], [0.81], [0.82]])})
    assert "a test needs 10 items, and there is 1. Test on more items to settle it." in " ".join(str(result).split())
