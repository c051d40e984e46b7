import pickle
import warnings

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import datasets, ensemble
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import truescore as ts

X, Y = datasets.make_classification(60, 5, flip_y=0.2, random_state=0)
WEIGHTS = np.arange(60) % 4 + 0.5


def steps(final):
    return Pipeline([("scale", StandardScaler()), ("pca", PCA()), ("clf", final)])


SEARCHES = [
    (SVC(), {"C": [0.1, 1, 1.0], "gamma": ["scale", 0.5]}),
    (LogisticRegression(), [{"C": [-1, 0.1]}, {"fit_intercept": [False]}]),
    (
        steps(LogisticRegression()),
        {
            "scale": [StandardScaler(), MinMaxScaler(), "passthrough"],
            "pca__n_components": [2, 99],
            "clf__C": [0.1, 1],
        },
    ),
    (
        steps(ensemble.GradientBoostingClassifier(subsample=0.7, random_state=0)),
        {"clf__n_estimators": [4, 0, 2, 6], "clf__max_features": [1, 1.0]},
    ),
    (ensemble.RandomForestClassifier(random_state=0), {"n_estimators": [2, 5, 3]}),
    (ensemble.ExtraTreesClassifier(random_state=0), {"n_estimators": [2, 5]}),
    (
        ensemble.HistGradientBoostingClassifier(
            min_samples_leaf=3, early_stopping=True, n_iter_no_change=2, random_state=0
        ),
        {"max_iter": [1, 3, 30]},
    ),
]


def size_and_hits(model, features, y):
    final = model[-1] if isinstance(model, Pipeline) else model
    return {
        "accuracy": model.score(features, y),
        "trees": len(getattr(final, "estimators_", ())) + getattr(final, "max_iter", 0),
    }


SCORINGS = [
    {},
    {"scoring": "roc_auc"},
    {"scoring": ["f1", "accuracy"], "refit": "f1"},
    {"scoring": size_and_hits, "refit": "accuracy"},
    {"scoring": {"own": make_scorer(accuracy_score)}, "refit": False},
    {"refit": lambda results: int(np.argsort(results["rank_test_score"])[0])},
]


def assert_same(ours, theirs, features=X):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if "param" in key:
            assert repr(ours.cv_results_[key]) == repr(expected)
        elif "time" not in key:
            np.testing.assert_array_equal(ours.cv_results_[key], expected, key)
    public = [name for name in vars(theirs) if name.endswith("_") and name != "refit_time_"]
    assert all(hasattr(ours, name) for name in public)
    if theirs.refit:
        assert ours.best_index_ == theirs.best_index_
        np.testing.assert_array_equal(ours.predict(features.copy()), theirs.predict(features.copy()))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "grid"), SEARCHES)
@given(
    scoring=st.sampled_from(SCORINGS),
    train=st.booleans(),
    error_score=st.sampled_from([np.nan, 0]),
    weigh=st.booleans(),
)
def test_equals_scikit_learn(model, grid, scoring, train, error_score, weigh):
    options = {"cv": 2, "return_train_score": train, "error_score": error_score, **scoring}
    params = {"clf__sample_weight" if isinstance(model, Pipeline) else "sample_weight": WEIGHTS} if weigh else {}
    assert_same(
        *(kind(model, grid, **options).fit(X.copy(), Y, **params) for kind in (ts.GridSearchCV, ms.GridSearchCV))
    )


def test_a_step_that_works_in_place_does_not_spoil_the_shared_input():
    model, grid = (
        Pipeline([("scale", MinMaxScaler(copy=False)), ("clf", Ridge(copy_X=False))]),
        {"clf__alpha": [1, 5], "clf__fit_intercept": [True, False]},
    )
    assert_same(*(kind(model, grid).fit(X.copy(), Y) for kind in (ts.GridSearchCV, ms.GridSearchCV)))


def test_sampling_groups_kernels_and_no_target():
    pair = (ts.RandomizedSearchCV, ms.RandomizedSearchCV)
    options = {"n_iter": 4, "random_state": 1, "cv": ms.GroupKFold(3), "n_jobs": 2}
    assert_same(
        *(
            kind(Ridge(), {"alpha": stats.loguniform(0.1, 99)}, **options).fit(X, Y, groups=np.arange(60) % 7)
            for kind in pair
        )
    )
    pair = (ts.GridSearchCV, ms.GridSearchCV)
    assert_same(*(kind(SVC(kernel="precomputed"), {"C": [0.1, 1]}).fit(X @ X.T, Y) for kind in pair), features=X @ X.T)
    assert_same(*(kind(KMeans(random_state=0), {"n_clusters": [2, 3]}).fit(X) for kind in pair))


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        model = Pipeline(
            [
                ("scale", StandardScaler().set_fit_request(sample_weight=True)),
                ("clf", LogisticRegression().set_fit_request(sample_weight="w")),
            ]
        )
        options = {"scoring": make_scorer(accuracy_score).set_score_request(sample_weight=True), "cv": ms.GroupKFold(3)}
        params = {"sample_weight": WEIGHTS, "w": WEIGHTS[::-1], "groups": np.arange(60) % 7}
        assert_same(
            *(
                kind(model, {"clf__C": [0.01, 1]}, **options).fit(X, Y, **params)
                for kind in (ts.GridSearchCV, ms.GridSearchCV)
            )
        )


def test_errors():
    with pytest.warns(FitFailedWarning, match="5 fits failed"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One or more")
        ts.GridSearchCV(SVC(), {"C": [-1, 1]}).fit(X, Y)
    for grid, options, words in (
        ({"C": [-1, 1]}, {"error_score": "raise"}, "'C' parameter"),
        ({"C": [-1]}, {}, "All the 5 fits"),
        ({"c": [1]}, {}, "Invalid parameter"),
    ):
        with pytest.raises(ValueError, match=words):
            ts.GridSearchCV(SVC(), grid, **options).fit(X, Y)


def test_cloning_pickling_nesting_and_the_cache(tmp_path):
    search = ts.GridSearchCV(SVC(), {"C": [0.1, 1]}, cache=tmp_path)
    assert (
        ms.cross_val_score(search, X, Y).tolist()
        == ms.cross_val_score(ms.GridSearchCV(SVC(), {"C": [0.1, 1]}), X, Y).tolist()
    )
    first = pickle.loads(pickle.dumps(search.fit(X, Y)))
    again = sklearn.clone(first).fit(X, Y)
    assert (again.fits_.run, again.fits_.reused) == (1, 10)
    assert_same(again, first)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "model", "grid"),
    [("GridSearchCV", LogisticRegression(), {"C": [0.1, 1]}), ("RandomizedSearchCV", Ridge(), {"alpha": [0.1, 1]})],
)
def test_passes_every_check_that_scikit_learns_own_passes(name, model, grid):
    ours, theirs = (
        {
            check["check_name"]
            for check in check_estimator(getattr(home, name)(model, grid, cv=2), on_fail=None, on_skip=None)
            if check["status"] == "failed"
        }
        for home in (ts, ms)
    )
    assert ours <= theirs
