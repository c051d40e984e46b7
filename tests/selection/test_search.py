from typing import ClassVar

import numpy as np
import pytest
from pytest import approx
from samples import codes
from scipy import stats
from sklearn import datasets
from sklearn import model_selection as ms
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import truescore as ts

IRIS = datasets.load_iris(return_X_y=True)
V = [0.001, 0.01, 0.1, 1, 10, 100]
X, Y = datasets.make_classification(150, 8, flip_y=0.2, random_state=0)
FIVE = ms.StratifiedKFold(5)


@pytest.mark.parametrize(
    ("grid", "count"),
    [({"C": V, "gamma": V}, 36), ([{"kernel": ["rbf"], "C": V, "gamma": V}, {"kernel": ["linear"], "C": V}], 42)],
)
def test_textbook(grid, count):
    X_train, X_test, y_train, y_test = ms.train_test_split(*IRIS, random_state=0)
    found = ts.search(SVC(), grid, X_train, y_train, scoring="accuracy", cv=FIVE, nested=False)
    assert (found.best_params["C"], found.best_params["gamma"], len(found.candidates), found.fits.run) == (
        10,
        0.1,
        count,
        5 * count + 1,
    )
    assert (found.tuning_score, found.best_estimator.score(X_test, y_test)) == approx((0.973122529644, 0.973684210526))
    assert found.expected.value < found.tuning_score
    assert found.expected.method == "bootstrap bias correction"


def test_textbook_nested():
    found = ts.search(SVC(), {"C": V, "gamma": V}, *IRIS, scoring="accuracy", cv=FIVE, nested=FIVE)
    assert found.outer_folds["score"].to_list() == approx([0.9667, 1, 0.9667, 0.9667, 1], abs=1e-4)
    assert found.expected.value == approx(0.98)


def test_reused_folds_equal_the_plain_nested_loop():
    grid, tests = {"n_neighbors": [1, 5, 15, 31]}, [test for _, test in FIVE.split(X, Y)]
    found = ts.search(KNeighborsClassifier(), grid, X, Y, cv=FIVE)
    for fold, (train, test) in enumerate(FIVE.split(X, Y)):
        inner = ms.PredefinedSplit(
            np.concatenate([np.full(len(t), at) for at, t in enumerate(tests)])[np.argsort(np.concatenate(tests))][
                train
            ]
        )
        plain = ms.GridSearchCV(KNeighborsClassifier(), grid, scoring="roc_auc", cv=inner).fit(X[train], Y[train])
        assert found.outer_folds.row(fold) == approx(
            (plain.best_params_["n_neighbors"], fold + 1, plain.score(X[test], Y[test]))
        )
    assert found.fits.run == 4 * 15 + 1


@pytest.mark.parametrize("nested", [True, ms.KFold(4)])
def test_no_outer_folds_rows_influence_its_choice(nested):
    def winners(features, y):
        found = ts.search(
            DecisionTreeClassifier(),
            {"max_depth": [1, 2, 3, 5], "max_features": [1, 2, 4]},
            features,
            y,
            cv=ms.KFold(4),
            nested=nested,
        )
        return found.outer_folds["max_depth", "max_features"].rows()

    before, moved = winners(X, Y), 0
    for fold, (_, test) in enumerate(ms.KFold(4).split(X)):
        features, y = X.copy(), Y.copy()
        features[test], y[test] = -3 * X[test], 1 - Y[test]
        after = winners(features, y)
        assert after[fold] == before[fold]
        moved += after != before
    assert moved


class Spy(LogisticRegression):
    """Its first feature is the row's number."""

    seen: ClassVar = []

    def fit(self, features, y):
        self.rows_ = features[:, 0].astype(int)
        self.seen.append((self.rows_, None))
        return super().fit(features[:, 1:], y)

    def predict(self, features):
        return super().predict(features[:, 1:])

    def decision_function(self, features):
        return super().decision_function(features[:, -8:])

    def predict_proba(self, features):
        rows = features[:, 0].astype(int)
        if not np.isin(rows, self.rows_).all():
            self.seen.append((self.rows_, rows))
        return super().predict_proba(features)


def spied(**options):
    Spy.seen.clear()
    found = ts.search(Spy(), {"C": [0.1, 1]}, np.column_stack([np.arange(150), X]), Y, **options)
    return found, [(train, test) for train, test in Spy.seen if test is not None]


def test_groups_and_time_reach_both_loops():
    _, pairs = spied(groups=np.arange(150) % 25)
    assert len(pairs) == 2 * 25
    assert not any(set(train % 25) & set(test % 25) for train, test in pairs)
    _, pairs = spied(time=np.arange(150), cv=3)
    assert len(pairs) == 2 * 12
    assert all(train.max() < test.min() for train, test in pairs)


def test_a_held_out_part_is_scored_once_after_the_choice():
    found, pairs = spied(test_size=0.2, cv=ms.StratifiedShuffleSplit(1, test_size=0.25, random_state=0))
    *tuning, (train, held_out) = pairs
    assert (len(tuning), len(train), len(held_out)) == (2, 120, 30)
    assert not any(np.isin(np.concatenate(pair), held_out).any() for pair in tuning)
    assert found.expected.value == approx(
        ts.metrics.roc_auc(
            Y[held_out], LogisticRegression(**found.best_params).fit(X[train], Y[train]).decision_function(X[held_out])
        )
    )
    assert len(found.best_estimator.rows_) == 150


def test_leave_one_out_pools_r2():
    x = np.arange(12.0)[:, None]
    found = ts.search(Ridge(), {"alpha": [1000, 1, 0.001]}, x, 2 * x[:, 0] + 1, scoring="r2", cv=ms.LeaveOneOut())
    assert (found.best_params, found.expected.value) == ({"alpha": 0.001}, approx(1))


def test_a_failed_or_undefined_candidate_never_wins():
    found = ts.search(LogisticRegression(), {"C": [-1, 1]}, X, Y)
    assert (found.best_params, codes(found)) == ({"C": 1}, ["failed-fits"])
    found = ts.search(LogisticRegression(), {"class_weight": [{0: 1e6, 1: 1}, None]}, X, Y, scoring="precision")
    assert (found.best_params, found.candidates["rank"].to_list()) == ({"class_weight": None}, [None, 1])


def test_one_standard_error_prefers_the_simpler():
    model, grid = KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15, 25, 45, 90]}
    data = datasets.load_breast_cancer(return_X_y=True)
    plain = ms.GridSearchCV(model, grid, cv=FIVE).fit(*data)
    means, error = plain.cv_results_["mean_test_score"], plain.cv_results_["std_test_score"][plain.best_index_] / 2
    simplest = max(k for k, mean in zip(grid["n_neighbors"], means, strict=True) if mean >= means.max() - error)
    found = ts.search(model, grid, *data, scoring="accuracy", cv=FIVE, rule="one_se", nested=False)
    assert found.best_params["n_neighbors"] == simplest > plain.best_params_["n_neighbors"]
    assert found.candidates.filter("chosen")["tied_with_best"].item()


@pytest.mark.parametrize(
    ("model", "grid", "code"),
    [
        (LogisticRegression(), {"C": [0.001, 0.01, 0.1]}, "grid-edge"),
        (SVC(), {"cache_size": [100, 200, 300]}, "flat-grid"),
        (DecisionTreeClassifier(), {"min_samples_leaf": [1, 50, 70]}, None),
        (SVC(), {"C": [0.001, 1, 1e6]}, None),
    ],
)
def test_grid_findings(model, grid, code):
    found = ts.search(model, grid, *IRIS, nested=False)
    assert codes(found) == [code] * bool(code)
    assert code != "grid-edge" or "Add 1 and 10" in found.findings[0].message


@pytest.mark.parametrize(
    ("grid", "options", "words"),
    [
        ({"svc__gama": [1]}, {}, 'Did you mean "svc__gamma"'),
        ({"C": 1}, {}, "list"),
        ({"C": stats.loguniform(1, 9)}, {"n_iter": 0}, "n_iter"),
        ({"C": range(1, 1001), "gamma": range(1000)}, {}, "15,000,000 fits"),
        ({"C": [1]}, {"scoring": "log_loss"}, "needs probabilities"),
    ],
)
def test_refused_before_any_fit(grid, options, words, monkeypatch):
    monkeypatch.setattr(SVC, "fit", lambda *_: pytest.fail("fitted"))
    with pytest.raises(ts.InputError, match=words):
        ts.search(make_pipeline(StandardScaler(), SVC()), grid, X, Y, **options)


def test_sampling_and_swapped_steps():
    grid = [
        {"clf": [LogisticRegression()], "clf__C": stats.loguniform(0.01, 10)},
        {"clf": [KNeighborsClassifier()], "clf__n_neighbors": [3, 9]},
    ]
    first, second = (
        ts.search(Pipeline([("scale", StandardScaler()), ("clf", SVC())]), grid, X, Y, n_iter=6, nested=False)
        for _ in range(2)
    )
    assert (len(first.candidates), first.to_dict()) == (6, second.to_dict())


def test_folds_won_by_different_kinds_of_model_keep_their_scores():
    found = ts.search(Pipeline([("clf", SVC())]), {"clf": [SVC(kernel="linear"), LogisticRegression()]}, X, Y)
    assert found.outer_folds["clf"].n_unique() == 2
    own = [found.candidates.filter(clf=name)["folds"][0][fold - 1] for name, fold, _ in found.outer_folds.rows()]
    assert found.expected.value == approx(np.mean(own))


def test_shared_steps_and_stages_are_fitted_once(monkeypatch):
    calls = []
    for kind in (StandardScaler, GradientBoostingClassifier):
        monkeypatch.setattr(
            kind, "fit", lambda self, *data, _fit=kind.fit: calls.append(type(self)) or _fit(self, *data)
        )
    found = ts.search(
        make_pipeline(StandardScaler(), GradientBoostingClassifier()),
        {"n_estimators": [2, 4, 6], "max_depth": [1, 2]},
        X,
        Y,
    )
    assert (calls.count(StandardScaler), calls.count(GradientBoostingClassifier), found.fits.run) == (
        15 + 1,
        2 * 15 + 1,
        6 * 15 + 1,
    )
    assert found.importances["importance"].to_list() == sorted(
        found.best_estimator[-1].feature_importances_, reverse=True
    )
