"""The model, its target and its columns are used as given."""

import time
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.tree import ExtraTreeClassifier

import truescore as ts
from truescore.fitting.fingerprint import library_version

FOLDS, LINEAR = ms.KFold(3, shuffle=True, random_state=0), LogisticRegression()


class NeedsFloatTarget(LogisticRegression):
    def fit(self, X, y):
        assert y.dtype == np.float32, f"the loss needs float32, and got {y.dtype}"
        return super().fit(X, y)


class NeedsArguments(LogisticRegression):
    def fit(self, X, y, offset, scale):
        return super().fit(X * scale + offset[:, None], y)


class ListsOnlyWhatWasSet(LogisticRegression):
    def get_params(self, deep=True):
        return {} if self.C == 1 else {"C": self.C}

    def set_params(self, **settings):
        vars(self).update(settings)
        return self


def test_members_of_an_ensemble_get_different_seeds(X, y):
    """A vote of 25 random trees scores as with 25 seeds, far above one tree."""
    vote, seeded = (
        VotingClassifier([(f"t{k}", ExtraTreeClassifier(random_state=seed)) for k, seed in enumerate(s)], voting="soft")
        for s in ([None] * 25, range(25))
    )
    right = ms.cross_val_score(seeded, X, y, cv=FOLDS, scoring="roc_auc").mean()
    assert ts.cross_validate(vote, X, y, cv=FOLDS)["roc_auc"].value == approx(right, abs=0.05)


def test_a_target_encoder_is_seeded(rng, y):
    """It shuffles, though its random_state is not None."""
    model, codes = make_pipeline(TargetEncoder(), LINEAR), rng.integers(0, 40, (300, 1))
    assert len({ts.cross_validate(model, codes, y, cv=FOLDS)["log_loss"].value for _ in range(2)}) == 1


def test_the_seed_reaches_catboost(X, y):
    """Its get_params lists no unset random_state."""
    model = pytest.importorskip("catboost").CatBoostClassifier(iterations=5, thread_count=1, verbose=0)
    assert len({ts.cross_validate(model, X, y, cv=FOLDS, random_state=seed)["log_loss"].value for seed in (1, 2)}) == 2


@pytest.mark.parametrize("kind", ["float target", "frozen", "outlier label"])
def test_a_model_that_scikit_learn_scores_gets_the_same_score(X, y, kind):
    """It gets the target's own dtype, may delegate its methods, and may predict a label of its own."""
    model, target = {
        "float target": (NeedsFloatTarget(), y.astype(np.float32)),
        "frozen": (FrozenEstimator(clone(LINEAR).fit(X, y)), y),
        "outlier label": (RadiusNeighborsClassifier(outlier_label=-1), y),
    }[kind]
    right = ms.cross_val_score(model, X, target, cv=FOLDS).mean()
    assert ts.cross_validate(model, X, target, cv=FOLDS, metrics="accuracy")["accuracy"].value == approx(right)


def test_weights_named_like_a_feature_leave_it_in(rng):
    """1 / table["income"] is named "income", and is not that column."""
    table = pd.DataFrame({"income": rng.uniform(1, 2, 300), "z": rng.normal(size=300)})
    target = 10 * table["income"].to_numpy() + rng.normal(0, 0.3, 300)
    assert ts.cross_validate("linear", table, target, sample_weight=1 / table["income"])["r2"].value > 0.95


def test_a_pipeline_that_names_the_time_column_gets_it(p):
    """Or the refusal says that `time` took it out."""
    table = pd.DataFrame({"day": np.arange(300), "x": p})
    model = make_pipeline(make_column_transformer((FunctionTransformer(lambda d: d % 7), ["day"])), Ridge())
    right = ms.cross_val_score(model, table, p + table["day"] % 7, cv=ms.TimeSeriesSplit()).mean()
    try:
        assert ts.cross_validate(model, table, p + table["day"] % 7, time="day")["r2"].value == approx(right, abs=0.01)
    except ts.InputError as error:
        assert "time" in str(error)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_an_inner_search(X, y, routing):
    """Or the refusal points to ts.search or fit_params."""
    model, groups = ms.GridSearchCV(LINEAR, {"C": [0.001, 1]}, cv=ms.GroupKFold(3)), np.arange(300) // 6
    right = ms.cross_val_score(model, X, y, groups=groups, cv=ms.GroupKFold(3), params={"groups": groups}).mean()
    try:
        with sklearn.config_context(enable_metadata_routing=routing):
            assert ts.cross_validate(model, X, y, groups=groups, cv=ms.GroupKFold(3))["accuracy"].value == approx(right)
    except ts.InputError as error:
        assert "search" in str(error) or "fit_params" in str(error)


def test_fit_params_reach_the_fit(X, y, p):
    """As scikit-learn's `params`: one value a row is cut to the fold, and anything else is passed whole."""
    model, params = NeedsArguments(), {"offset": p, "scale": 2}
    right = approx(ms.cross_val_score(model, X, y, cv=FOLDS, params=params).mean())
    assert ts.cross_validate(model, X, y, cv=FOLDS, fit_params=params)["accuracy"].value == right
    assert ts.search(model, {"C": [1]}, X, y, cv=FOLDS, scoring="accuracy", fit_params=params).tuning_score == right


def test_a_parameter_that_get_params_omits_can_be_tuned(X, y):
    """CatBoost lists only the parameters that were set."""
    plain = ms.GridSearchCV(ListsOnlyWhatWasSet(), {"C": [1e-4, 2]}, cv=FOLDS).fit(X, y)
    found = ts.search(ListsOnlyWhatWasSet(), {"C": [1e-4, 2]}, X, y, cv=FOLDS, scoring="accuracy")
    assert (found.best_params, found.tuning_score) == (plain.best_params_, approx(plain.best_score_))


WRAPPERS = {
    "one-vs-rest": lambda: OneVsRestClassifier(LINEAR),
    "rfecv": lambda: RFECV(LINEAR, cv=2),
    "tuned threshold": lambda: ms.TunedThresholdClassifierCV(LINEAR, cv=2, thresholds=10),
    "fixed threshold": lambda: ms.FixedThresholdClassifier(LINEAR),
    "search": lambda: ms.GridSearchCV(make_pipeline(LINEAR), {"logisticregression__C": [1]}, cv=2),
    "vote": lambda: VotingClassifier([("a", LINEAR), ("b", KNeighborsClassifier())], voting="soft"),
    "target": lambda: TransformedTargetRegressor(KNeighborsRegressor()),
    "smote": lambda: (imb := pytest.importorskip("imblearn")).pipeline.make_pipeline(imb.over_sampling.SMOTE(), LINEAR),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_weights_do_not_break_a_wrapped_model(rng, X, y, kind):
    """They reach the score, and the fit if it takes them. Either is close to an unweighted fit here."""
    model, w = WRAPPERS[kind](), rng.uniform(0.9, 1.1, 300)
    target, name, score = (X.sum(axis=1), "r2", r2_score) if kind == "target" else (y, "accuracy", accuracy_score)
    right = score(target, ms.cross_val_predict(model, X, target, cv=FOLDS), sample_weight=w)
    assert ts.cross_validate(model, X, target, cv=FOLDS, sample_weight=w)[name].value == approx(right, abs=0.04)


@pytest.mark.parametrize("model", ["linear", "knn"])
def test_built_in_models_take_weights_under_metadata_routing(X, y, p, model):
    """scikit-learn's setting changes nothing."""
    right = ts.cross_validate(model, X, y, sample_weight=p)["roc_auc"].value
    with sklearn.config_context(enable_metadata_routing=True):
        assert ts.cross_validate(model, X, y, sample_weight=p)["roc_auc"].value == approx(right)


def test_cut_down_boosting_equals_a_plain_fit(X, y):
    """Also where it stops early on a scorer of its own."""
    model = HistGradientBoostingClassifier(scoring="roc_auc", early_stopping=True, random_state=0)
    plain = ms.GridSearchCV(model, {"max_iter": [1, 5, 20]}, cv=FOLDS, scoring="neg_log_loss").fit(X, y)
    found = ts.search(model, {"max_iter": [1, 5, 20]}, X, y, cv=FOLDS, scoring="log_loss", nested=False)
    assert (found.best_params, found.tuning_score) == (plain.best_params_, approx(-plain.best_score_))


@pytest.mark.parametrize("kind", ["generator step", "deque with weights", "continuous target"])
def test_the_drop_in_scores_as_scikit_learn_does(X, y, p, kind):
    """An undefined score is NaN in both."""
    words = make_pipeline(FunctionTransformer(lambda rows: (row for row in rows)), CountVectorizer(), LINEAR)
    model, grid, rows, target, params = {
        "generator step": (words, {"logisticregression__C": [1, 2]}, [f"w{v:.0f}x" for v in X[:, 0]], y, {}),
        "deque with weights": (LINEAR, {"C": [1, 2]}, deque(X), y, {"sample_weight": p}),
        "continuous target": (DummyClassifier(), {"strategy": ["prior"]}, X, p, {}),
    }[kind]
    searches = [library.GridSearchCV(model, grid, cv=FOLDS, scoring="accuracy") for library in (ts, ms)]
    ours, theirs = (search.fit(rows, target, **params).best_score_ for search in searches)
    assert ours == approx(theirs, nan_ok=True)


def test_the_drop_in_obeys_a_subclass(X, p):
    """scikit-learn documents `_run_search` as the method to override."""
    mine = type("Mine", (ts.GridSearchCV,), {"_run_search": lambda self, evaluate: evaluate([{"alpha": 7}])})
    assert mine(Ridge(), {"alpha": [1]}).fit(X, p).best_params_ == {"alpha": 7}


def test_a_boosters_misspelt_parameter_is_refused_or_pointed_out(X, y):
    model = pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, n_estimators=3)
    with pytest.raises(ts.InputError, match="max_depth"):
        ts.search(model, {"max_detph": [1, 5]}, X, y)
    assert '"num_leafs"' in " ".join(ts.search(model, {"num_leafs": [2, 5]}, X, y, nested=False).notes)


FORK_SERVER = """
import os, sys, time
import numpy as np, truescore as ts
from joblib.externals.loky.backend.context import set_start_method
from sklearn.linear_model import LogisticRegression

class Slow(LogisticRegression):
    def fit(self, X, y):
        open(f"worker-{os.getpid()}", "w").close()
        time.sleep(0.7)
        return super().fit(X, y)

if __name__ == "__main__":
    set_start_method("forkserver")
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    search = ts.GridSearchCV(Slow(), {"C": [1]}, cv=2, n_jobs=2, refit=False, error_score="raise").fit(X, y)
    print(search.best_score_, flush=True)
    os._exit(0)
"""


def test_a_fork_servers_workers_live_as_long_as_their_caller(script):
    ran = script(FORK_SERVER)
    assert ran.status == 0 and 0 < float(ran.out) < 1, ran.err[-300:]
    workers = [Path("/proc", path.name.removeprefix("worker-")) for path in Path().glob("worker-*")]
    deadline = time.monotonic() + 10
    while any(map(Path.exists, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert workers and not any(map(Path.exists, workers))


def test_the_source_of_truescore_is_hashed_once_for_all_its_modules():
    assert library_version("truescore.api") is library_version("truescore.cli") is not None
