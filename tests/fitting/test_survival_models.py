"""Cross-validating, searching and shipping scikit-survival's estimators."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truescore as ts
from truescore.tasks.survival import predicting

# scikit-survival takes only the pinned scikit-learn.
pytestmark = pytest.mark.needs_pinned_scikit_learn
ROWS = 150
SPLITS = list(KFold(3).split(np.arange(ROWS)))
MODEL_FILE = "from sksurv.linear_model import CoxPHSurvivalAnalysis\ncox = CoxPHSurvivalAnalysis()\n"
COLUMNS = "t.csv --duration days --event died --model models.py:cox --folds 3 --jobs 1"


@pytest.fixture(scope="module")
def sk():
    """scikit-survival's estimators, under short names."""
    from sksurv import ensemble, linear_model, meta, metrics, nonparametric, svm

    return SimpleNamespace(
        Cox=linear_model.CoxPHSurvivalAnalysis,
        Coxnet=linear_model.CoxnetSurvivalAnalysis,
        Aft=linear_model.IPCRidge,
        Forest=ensemble.RandomSurvivalForest,
        Boosting=ensemble.GradientBoostingSurvivalAnalysis,
        Componentwise=ensemble.ComponentwiseGradientBoostingSurvivalAnalysis,
        Svm=svm.FastSurvivalSVM,
        NaiveSvm=svm.NaiveSurvivalSVM,
        Stacking=meta.Stacking,
        Scorer=metrics.as_concordance_index_ipcw_scorer,
        kaplan_meier=nonparametric.kaplan_meier_estimator,
    )


def cohort(rows=ROWS, seed=0):
    """A table in which `age` raises the hazard and `dose` lowers it, with tied `days` and a third censored."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["age", "dose", "noise"])
    event_time = rng.exponential(100 * np.exp(0.5 * table.dose - table.age))
    censoring = rng.uniform(20, 400, rows)
    return table.assign(days=np.ceil(np.minimum(event_time, censoring)), died=(event_time <= censoring) * 1)


def split(table):
    """The features, and the structured array."""
    y = np.rec.fromarrays([table.died == 1, table.days], names="died,days").view(np.ndarray)
    return table.drop(columns=["days", "died"]), y


X, y = split(cohort())


def fitted_by_fold(model):
    return [(clone(model).fit(X.iloc[train], y[train]), test) for train, test in SPLITS]


def notes(result):
    return result.to_dict().get("notes", [])


def findings(result):
    return {finding["code"]: finding["message"] for finding in result.to_dict()["findings"]}


def test_each_fold_has_scikit_survivals_own_score_and_times_are_negated(sk):
    scores = {
        "cox": make_pipeline(StandardScaler(), sk.Cox()),
        "coxnet": sk.Coxnet(alphas=[0.01]),
        "forest": sk.Forest(3, random_state=0),
        "boosting": sk.Boosting(n_estimators=3, random_state=0),
        "ranking svm": sk.Svm(random_state=0),
        "naive svm": sk.NaiveSvm(random_state=0),
    }
    times = {
        "aft": make_pipeline(StandardScaler(), sk.Aft()),
        "svm": sk.Svm(rank_ratio=0.5, fit_intercept=True, random_state=0),
        "squared": sk.Boosting(loss="squared", n_estimators=3, random_state=0),
        "ipcwls": sk.Componentwise(loss="ipcwls", n_estimators=5, random_state=0),
        "tuned": GridSearchCV(sk.Aft(), {"alpha": [1]}, cv=2),
    }
    study = ts.cross_validate(scores | times, X, y, cv=SPLITS)
    for name, model in (scores | times).items():
        expected = [fit.score(X.iloc[test], y[test]) for fit, test in fitted_by_fold(model)]
        assert study.folds.filter(model=name)["c_index"].to_list() == pytest.approx(expected, abs=1e-12), name
    assert notes(study) == [
        f'Model "{name}" declares that it predicts a time, so its score is minus that time. A higher score then means '
        "an earlier event."
        for name in times
    ]


def test_wrappers_that_hide_the_declaration_are_looked_into(sk):
    models = {"aft": sk.Aft(), "scorer": sk.Scorer(sk.Aft()), "stack": sk.Stacking(sk.Aft(), [("cox", sk.Cox())])}
    scores = ts.cross_validate(models, X, y, cv=SPLITS).predictions
    assert scores["score_scorer"].equals(scores["score_aft"])
    assert np.corrcoef(scores["score_stack"], X["age"])[0, 1] > 0.3


def test_the_level_of_each_folds_scores_moves_no_interval_or_slice(sk):
    """Cox's score has no intercept, so a column such as the year shifts it by a different amount in each fold."""
    plain, shifted = (
        ts.cross_validate(sk.Cox(), table, y, cv=SPLITS, by={"half": np.arange(ROWS) % 2}) for table in (X, X + 100)
    )
    for figure in ("value", "low", "high"):
        assert getattr(shifted["c_index"], figure) == pytest.approx(getattr(plain["c_index"], figure), abs=1e-3)
    assert shifted.slices["value"].to_list() == pytest.approx(plain.slices["value"].to_list(), abs=1e-3, nan_ok=True)


class Backwards(BaseEstimator):
    def fit(self, X, y):
        assert y.dtype.names == ("died", "days")
        return self

    def predict(self, X):
        return -X["age"]


def test_a_reversed_score_that_is_not_declared_stays_reversed():
    assert ts.cross_validate(Backwards(), X, y, cv=3)["c_index"].value < 0.35


def test_risks_come_from_the_survival_function_at_every_horizon_that_is_named(sk, monkeypatch):
    monkeypatch.setattr(predicting, "_STEPS_AT_A_TIME", 1000)
    tie = float(np.sort(y["days"][y["died"]])[40])
    models = {
        "cox": make_pipeline(StandardScaler(), sk.Cox()),
        "forest": sk.Forest(3, random_state=0),
        "tuned": GridSearchCV(sk.Cox(), {"alpha": [1]}, cv=2),
    }
    options = {"horizons": tie, "metrics": ["c_index", "brier@60.5"], "require": "roc_auc@150>0.5"}
    table = ts.cross_validate(models, X, y, cv=SPLITS, **options).predictions
    for name, model in models.items():
        fits = [(getattr(fit, "best_estimator_", fit), test) for fit, test in fitted_by_fold(model)]
        curves = [curve for fit, test in fits for curve in fit.predict_survival_function(X.iloc[test])]
        for horizon in (tie, 60.5, 150):
            expected = [1 - curve(horizon) for curve in curves]
            assert table[f"risk_{name}_{horizon:g}"].to_list() == pytest.approx(expected, abs=1e-12)


def test_horizons_outside_a_folds_training_times(sk):
    order = np.argsort(y["days"], kind="stable")
    train, test = order[20:-20], np.r_[order[:20], order[-20:]]
    early, late = y["days"][train].min() - 0.5, y["days"].max()
    study = ts.cross_validate(sk.Cox(), X, y, cv=[(train, test)], horizons=[early, late])
    curves = sk.Cox().fit(X.iloc[train], y[train]).predict_survival_function(X.iloc[test])
    assert (study.predictions[f"risk_{early:g}"] == 0).all()
    assert study.predictions[f"risk_{late:g}"].to_list() == pytest.approx([1 - curve.y[-1] for curve in curves])
    assert (
        f"The model was trained on rows whose follow-up ends before the horizon {late:g}. Its last risk was carried "
        "forward, and may be too low."
    ) in notes(study)


def test_models_whose_settings_give_no_risks_are_still_ranked(sk):
    models = {
        "coxnet": sk.Coxnet(alphas=[0.01]),
        "forest": sk.Forest(2, low_memory=True),
        "boosting": sk.Boosting(loss="squared", n_estimators=2),
    }
    study = ts.cross_validate(models, X, y, cv=3, horizons=100)
    assert study.folds["error"].null_count() == 9
    assert study.folds["roc_auc@100"].min() > 0.5
    assert sum("has no survival function with its settings" in note for note in notes(study)) == 3
    with pytest.raises(ts.InputError, match="brier_score@100 needs risks, and no model has a survival function"):
        ts.cross_validate(models, X, y, metrics="brier_score@100")


def test_folds_are_stratified_by_event_and_respect_groups_and_time(sk):
    study = ts.cross_validate(Backwards(), X, y, cv=5)
    assert study.description == "Split into 5 shuffled folds, stratified by event."
    assert np.ptp(study.predictions.to_pandas().groupby("fold").event.sum()) <= 1
    given = ts.cross_validate(Backwards(), X, y, cv=StratifiedKFold(5))
    assert np.ptp(given.predictions.to_pandas().groupby("fold").event.sum()) <= 1
    grouped = ts.cross_validate(Backwards(), X, y, cv=5, groups=np.arange(ROWS) // 3)
    assert grouped.description == "Split into 5 shuffled folds, stratified by event, with each group kept in one fold."
    assert grouped.predictions.to_pandas().groupby("groups").fold.nunique().max() == 1
    assert "forward in time" in ts.cross_validate(Backwards(), X, y, time=np.arange(ROWS)).description


def test_the_baseline_is_the_training_rows_kaplan_meier_risk(sk):
    train, test = SPLITS[0]
    times, survival = sk.kaplan_meier(y["died"][train], y["days"][train])
    risk = np.full(len(test), 1 - survival[times <= 100][-1])
    expected = ts.evaluate_survival(y["days"][test], y["died"][test], risk={100: risk})["brier_score@100"].value
    study = ts.cross_validate(sk.Cox(), X, y, cv=SPLITS[:1], metrics="brier_score@100")
    assert study["baseline", "brier_score@100"].value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("column", "part"),
    [
        (lambda table: table.days, "the duration"),
        (lambda table: (table.days / 30.4).round(1), "the duration"),
        (lambda table: table.died.map({0: "alive", 1: "dead"}), "the event"),
        (lambda table: table.days.where(table.died == 1), "the duration or the event"),
    ],
)
def test_an_outcome_among_the_features_is_a_leak(column, part):
    table = cohort(300)
    features, target = split(table.assign(months=column(table)))
    message = findings(ts.cross_validate(Backwards(), features, target, cv=2))["leaky-column"]
    assert message.startswith(f'Column "months" predicts {part} ')


def test_the_date_of_entry_is_neither_a_leak_nor_a_drift_though_it_fixes_the_censoring():
    rng = np.random.default_rng(0)
    table = cohort(2000)
    followed = rng.integers(1, 1000, 2000)
    event_time = np.ceil(rng.exponential(8000 * np.exp(-table.age)))
    table = table.assign(days=np.minimum(event_time, followed), died=(event_time <= followed) * 1, left=followed)
    table["entered"] = pd.Timestamp("2020-01-01") - pd.to_timedelta(followed, "D")
    codes = findings(ts.cross_validate(Backwards(), *split(table), cv=2))
    assert not {"leaky-column", "time-ordered"} & set(codes)


@pytest.mark.parametrize("options", [{"cv": ts.Scheme(folds=2, repeats=2)}, {"time": np.arange(ROWS), "cv": 2}])
@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_saved_predictions_give_the_studys_figures(sk, options, name):
    models = {"cox_1": sk.Cox(), "cox": sk.Aft()}
    study = ts.cross_validate(models, X, y, horizons=[50, 99.5], metrics=["c_index", "brier_score@50"], **options)
    study.save_predictions(name)
    again = ts.evaluate(data=name, metrics=["c_index", "brier_score@50"])
    assert again.to_dict()["metrics"] == study.to_dict()["metrics"]
    chosen = ts.evaluate_survival("duration", "event", score={"cox": "score_cox"}, data=name, metrics="c_index")
    assert chosen["c_index"] == study["cox", "c_index"]


def test_saved_scores_keep_their_horizons_and_refuse_other_tasks_options(sk):
    study = ts.cross_validate(sk.Aft(), X, y, cv=ts.Scheme(folds=2, repeats=2), horizons=50)
    study.save_predictions("p.csv")
    assert ts.evaluate(data="p.csv").to_dict()["metrics"] == study.to_dict()["metrics"]
    assert ts.evaluate_survival("duration", "event", "score", data=study.predictions)["c_index"] == study["c_index"]
    with pytest.raises(ts.InputError, match="`threshold` does not apply to saved predictions of survival"):
        ts.evaluate(data="p.csv", threshold=0.5)


def test_a_search_chooses_as_scikit_learn_does_and_is_cached(sk):
    grid = {"rank_ratio": [0.5, 1.0], "alpha": [0.001, 1]}
    model = sk.Svm(random_state=0, max_iter=3)
    expected = GridSearchCV(model, grid, cv=SPLITS).fit(X, y)
    search = ts.search(model, grid, X, y, cv=SPLITS, cache="fits")
    assert (search.best_params, search.tuning_score) == (expected.best_params_, pytest.approx(expected.best_score_))
    assert search.importances is None
    again = ts.search(model, grid, X, y, cv=SPLITS, cache="fits")
    assert again.expected == search.expected
    assert again.fits.reused > again.fits.run
    search.save_json("search.json")
    assert str(ts.load("search.json")) == str(search)


def test_a_cached_fit_is_not_reused_for_other_horizons_or_events(sk):
    def risks(target, horizon, **options):
        return ts.cross_validate(sk.Cox(), X, target, cv=SPLITS, horizons=horizon, **options).predictions

    other = y.copy()
    other["died"][:20] ^= True
    for target, horizon in ((y, 50), (y, 100), (other, 100)):
        assert risks(target, horizon, cache="fits").equals(risks(target, horizon))


@pytest.mark.parametrize("options", [{"race": True}, {"nested": False}, {"test_size": 0.3}])
def test_other_searches_on_the_brier_score(sk, options):
    search = ts.search(sk.Cox(), {"alpha": [1e5, 1, 1e4]}, X, y, cv=3, scoring="brier_score@100", **options)
    assert search.best_params == {"alpha": 1}
    assert search.expected.low < search.expected.value < search.expected.high < 0.3
    assert search.importances["column"].to_list()[:2] == ["age", "dose"]


class Fickle(Backwards):
    """Ranks well only if it trains on more rows than the folds inside an outer fold have."""

    def fit(self, X, y):
        self.sign_ = 1 if len(X) > ROWS / 2 else -1
        return self

    def predict(self, X):
        return self.sign_ * (X["age"] - 0.5 * X["dose"])


def test_a_winner_without_risks_is_not_credited_with_those_of_the_outer_folds_winners(sk):
    def searched(**options):
        return ts.search({"fickle": Fickle(), "cox": sk.Cox()}, None, X, y, cv=SPLITS, horizons=100, **options)

    search = searched()
    assert (search.best_params, set(search.outer_folds["model"])) == ({"model": "fickle"}, {"cox"})
    assert {record["metric"] for record in search.to_dict()["metrics"]} == {"c_index", "roc_auc@100", "c_index_uno@100"}
    assert (
        "The chosen model states no risks. The metrics of risks describe the outer folds' winners, which do."
        in notes(searched(scoring=["c_index", "brier_score@100"]))
    )


def test_coefficients_are_those_that_predict(sk):
    for model in (sk.Coxnet(n_alphas=3), sk.Componentwise(n_estimators=20)):
        search = ts.search(model, {}, X, y, cv=2, nested=False)
        coefficients = dict(search.importances.select("column", "coefficient").iter_rows())
        shift = search.best_estimator.predict(X.assign(age=X.age + 1)) - search.best_estimator.predict(X)
        assert coefficients["age"] == pytest.approx(shift[0])
    assert ts.search(sk.Forest(2), {}, X, y, cv=2, nested=False).importances is None


@pytest.mark.parametrize("metric", ["c_index", "brier_score@100"])
def test_permutation_importances(sk, metric):
    study = ts.cross_validate(make_pipeline(StandardScaler(), sk.Cox()), X, y, cv=3, metrics=metric)
    first = study.importances().row(0, named=True)
    assert first["column"] == "age"
    assert first["low"] > 0


@pytest.mark.slow
def test_workers_give_the_same_predictions(sk):
    serial, parallel = (ts.cross_validate(sk.Cox(), X, y, cv=2, horizons=100, n_jobs=jobs) for jobs in (1, 2))
    assert parallel.predictions.equals(serial.predictions)


def test_columns_by_name_in_any_coding(sk):
    expected = ts.cross_validate(sk.Cox(), X, y, cv=2)["c_index"]
    table = cohort()
    by_name = {"duration": "days", "event": "died", "cv": 2}
    assert ts.cross_validate(sk.Cox(), table, **by_name)["c_index"] == expected
    assert ts.cross_validate(sk.Cox(), table.assign(died=table.died + 1), censored=1, **by_name)["c_index"] == expected
    for target in (y[["days", "died"]], y.astype([("a", int), ("b", int)])):
        assert ts.cross_validate(sk.Cox(), X, target, cv=2)["c_index"] == expected


def test_the_final_model_gives_scores_and_risks(sk):
    final = ts.cross_validate(sk.Cox(), X, y, cv=2, horizons=100).finalize()
    final.save("model.pkl")
    loaded = pickle.loads(Path("model.pkl").read_bytes())
    cox = sk.Cox().fit(X, y)
    assert loaded.predict(cohort()[["noise", "days", "dose", "age"]]) == pytest.approx(cox.predict(X))
    assert loaded.score(X, y) == pytest.approx(cox.score(X, y))
    assert loaded.predict_risk(X) == {
        100: pytest.approx([1 - curve(100) for curve in cox.predict_survival_function(X)])
    }
    with pytest.raises(ts.InputError, match="The horizon 1000 is beyond the follow-up of the training rows"):
        loaded.predict_risk(X, 1000)
    with pytest.raises(ts.InputError, match="A survival model cannot be monitored"):
        ts.monitor(loaded, cohort())


def test_the_final_model_of_times_gives_the_score_that_was_promised(sk):
    final = ts.cross_validate(sk.Aft(), X, y, cv=2).finalize()
    assert final.predict(X) == pytest.approx(-final.estimator.predict(X))
    assert final.description.endswith("The estimator predicts a time, so its risk score is minus that time.")
    with pytest.raises(ts.InputError, match="estimated only for c_index"):
        final.expected["brier_score@100"]
    with pytest.raises(ts.InputError, match="no survival function"):
        final.predict_risk(X, 100)


def test_options_of_other_final_models_are_refused(sk):
    study = ts.cross_validate(sk.Aft(), X, y, cv=2)
    for options, words in [
        ({"calibrate": True}, "risks cannot be calibrated"),
        ({"threshold": 0.2}, "gets no threshold"),
        ({"share": 0.2}, "gets no threshold"),
        ({"interval": 0.9}, "gets no prediction interval"),
    ]:
        with pytest.raises(ts.InputError, match=words):
            study.finalize(**options)


def test_refusals_name_the_cause(sk):
    competing = cohort().assign(died=np.arange(ROWS) % 3)
    for model, arguments, words in [
        ("linear", {"y": y}, 'No built-in model, such as "linear", predicts survival'),
        (Ridge(), {"y": y}, "is for regression. Give a survival model"),
        ([Ridge(), sk.Aft()], {"y": y}, "mix survival models and other models"),
        (sk.Aft(), {"y": y["days"]}, "A survival model needs each row's duration and event"),
        (sk.Cox(), {"X": competing, "duration": "days", "event": "died"}, "has 50 competing events"),
        (sk.Cox(), {"y": y, "horizon": 100}, "To score risks by a time, set `horizons`"),
        (sk.Cox(), {"y": y, "metrics": "roc_auc@1000"}, "The horizon 1000 is beyond the follow-up"),
        (sk.Cox(), {"y": y, "time": y["days"]}, "`time` is the duration"),
        (sk.Cox(), {"X": competing, "duration": "days", "event": "died", "time": "days"}, "`time` is the duration"),
        (sk.Cox(), {"y": y, "pos_label": 1}, "`pos_label` is for classes"),
        (sk.Cox(), {"duration": y["days"]}, "Add `event`"),
        (sk.Cox(), {"y": y, "event": y["died"]}, "take the place of `y`"),
        (sk.Cox(), {}, "Give the target as `y`"),
        (Ridge(), {"y": y["days"], "horizons": 100}, "`horizons` is for survival"),
    ]:
        with pytest.raises(ts.InputError, match=words):
            ts.cross_validate(model, **{"X": X} | arguments)


@pytest.fixture
def files():
    Path("models.py").write_text(MODEL_FILE)
    cohort().to_csv("t.csv", index=False)


def test_the_command_equals_python(sk, cli, files):
    ran = cli(*f"cv {COLUMNS} --horizon 50 --horizon 99.5 --save-predictions p.csv --html p.html --json".split())
    study = ts.cross_validate({"cox": sk.Cox()}, X, y, cv=3, horizons=[50, 99.5])
    for metric in ("c_index", "brier_score@50", "roc_auc@99.5"):
        assert ran.value(metric, "cox") == pytest.approx(study[metric].value)
    assert cli("evaluate", "p.csv", "--json").json["metrics"] == ran.json["metrics"]
    cli("cv", "t.csv", "--duration", "days", "--event", "died").refused("No built-in model", "--model sksurv.")
    cli("cv", "t.csv", "--duration", "days", "--event", "days").refused("both the duration and the event")
    cli("cv", "t.csv").refused("Give the target as --target or, for survival, as --duration and --event.")
    cli(*f"search {COLUMNS} --grid alpha=1,2 --calibrate".split()).refused("Leave out --calibrate")


@pytest.mark.parametrize("metric", ["c_index", "brier_score@100"])
def test_the_command_ships_a_model_whose_promise_is_checked(sk, cli, files, metric):
    search = f"search {COLUMNS} --grid alpha=1,1e4 --horizon 100 --metric {metric} --save-model m.pkl --json"
    assert cli(*search.split()).json["search"]["best_params"] == {"alpha": 1}
    new = cohort(400, seed=1)
    outcomes = {}
    for name, table in {"same": new, "changed": new.assign(age=-new.age), "open": new.drop(columns="died")}.items():
        table.to_csv("new.csv", index=False)
        outcomes[name] = cli("predict", "m.pkl", "new.csv", "--output", "out.csv", "--json").json["outcome"]
    assert outcomes == {"same": "kept", "changed": "broken", "open": "unchecked"}
    curves = sk.Cox(alpha=1).fit(X, y).predict_survival_function(new[X.columns])
    assert pd.read_csv("out.csv").risk_100.tolist() == pytest.approx([1 - curve(100) for curve in curves])


def test_net_benefit_must_beat_the_better_default_of_the_test_rows(sk):
    table = cohort(600)
    table.loc[300:, "days"] /= 10
    splits = [(np.arange(300), np.arange(300, 600))]
    name = "net_benefit_25@15"
    study = ts.cross_validate(sk.Cox(), *split(table), cv=splits, metrics=name)
    treat_all = study.decision_curve().filter(threshold=0.25)["treat_all"].item()
    assert study["baseline", name].value == pytest.approx(treat_all)
    assert study.compare("baseline", "model")[name].verdict == "worse"


@pytest.mark.parametrize("metric", ["calibration_slope@100", "oe_ratio@100", "ici@100"])
def test_the_bias_correction_does_not_take_noise_in_calibration_for_optimism(sk, metric):
    options = {"scoring": metric, "cv": SPLITS, "nested": False}
    # The candidates predict alike, so choosing between them flatters neither.
    searched = ts.search(sk.Cox(), {"alpha": [1e-9, 1e-8]}, *split(cohort()), **options)
    assert searched.expected.value == pytest.approx(searched.tuning_score, abs=1e-3)
    assert "Do not rely" not in " ".join(str(searched).split())


def test_repeated_folds_count_each_event_once(sk):
    table = cohort()
    study = ts.cross_validate(sk.Cox(), *split(table), cv=SPLITS + list(KFold(2).split(table)))
    assert f"on {ROWS} rows, with {table.died.sum()} events" in study.table()


def test_the_command_says_what_to_do_about_text(cli):
    rows = "".join(f"{day},{day % 2},{'ab'[day % 3 > 0]}\n" for day in range(1, 61))
    Path("text.csv").write_text(f"days,event,cell\n{rows}")
    ran = cli(
        *[
            "cv",
            "text.csv",
            "--duration",
            "days",
            "--event",
            "event",
            "--model",
            "sksurv.linear_model:CoxPHSurvivalAnalysis",
        ]
    )
    assert "The model cannot read text. Leave out the columns of text, or write" in ran.err
