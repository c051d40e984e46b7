"""Every kind of model gets the score that scikit-learn's own cross-validation gives it."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as ResamplingPipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingRegressor
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

import truescore as ts

pytestmark = pytest.mark.filterwarnings("ignore")

FOLDS, RNG = ms.KFold(2, shuffle=True, random_state=0), np.random.default_rng(0)
CLASSES = np.arange(80) % 2
X = RNG.integers(0, 3, (80, 3)) + CLASSES[:, None] + RNG.random((80, 3)) / 2
NUMBERS = X @ [1, 2, 0.5] + RNG.random(80)
TABLE = pd.DataFrame(X, columns=list("abc")).assign(band=pd.Categorical.from_codes(X[:, 0].astype(int), list("zyxw")))
QUICK = {"n_estimators": 5, "max_iter": 30, "max_subpopulation": 100, "n_components": 1, "radius": 3.0}
# One target as a column, for the models of several targets.
COLUMN_TARGET = ("MultiTask", "MultiOutput", "RegressorChain")
# These model several labels a row, which is not a task here.
MULTILABEL = ("ClassifierChain", "MultiOutputClassifier")


def instance(name, kind):
    inner = Ridge() if "Regressor" in name else LogisticRegression()
    if name.startswith(("Stacking", "Voting")):
        model = kind([("a", inner), ("b", clone(inner))])
    else:
        try:
            model = kind(inner) if name.startswith("SelfTraining") else kind()
        except TypeError:
            model = kind(inner)
    settings = model.get_params()
    seeds = {key: 1 for key in settings if key.endswith("random_state")}
    quick = {key: value for key, value in QUICK.items() if settings.get(key) is not None}
    return model.set_params(**quick, **seeds)


def assert_same_score(model, X, y):
    metric = "accuracy" if is_classifier(model) else "r2"
    right = ms.cross_val_score(model, X, y, cv=FOLDS, scoring=metric, error_score="raise").mean()
    assert ts.cross_validate(model, X, y, cv=FOLDS, metrics=metric)[metric].value == approx(right)


@pytest.mark.parametrize(
    ("name", "kind"), [found for found in all_estimators(["classifier", "regressor"]) if found[0] not in MULTILABEL]
)
def test_every_estimator(name, kind):
    model = instance(name, kind)
    y = np.array(["no", "yes"])[CLASSES] if is_classifier(model) and "Self" not in name else CLASSES
    y = y if is_classifier(model) else NUMBERS
    features = {"IsotonicRegression": X[:, :1].clip(1, 2), "CategoricalNB": X.astype(int)}.get(name, X)
    assert_same_score(model, features, y[:, None] if name.startswith(COLUMN_TARGET) else y)


CAT = {"iterations": 5, "verbose": 0, "thread_count": 1, "random_seed": 1, "allow_writing_files": False}
LIGHT = {"n_estimators": 5, "min_child_samples": 3, "verbose": -1, "n_jobs": 1, "random_state": 1}
EXTREME = {"n_estimators": 5, "enable_categorical": True, "n_jobs": 1, "random_state": 1}
ON_A_TABLE = {
    "lightgbm classes": LGBMClassifier(**LIGHT),
    "lightgbm numbers": LGBMRegressor(**LIGHT),
    "xgboost classes": XGBClassifier(**EXTREME),
    "xgboost numbers": XGBRegressor(**EXTREME),
    "catboost classes": CatBoostClassifier(cat_features=("band",), **CAT),
    "catboost numbers": CatBoostRegressor(cat_features=("band",), **CAT),
    "columns by name": make_pipeline(make_column_transformer((OneHotEncoder(), ["band"])), Ridge()),
}


@pytest.mark.parametrize("kind", ON_A_TABLE)
def test_models_of_a_table_with_categories(kind):
    assert_same_score(ON_A_TABLE[kind], TABLE, pd.Series(CLASSES if "classes" in kind else NUMBERS))


WRAPPERS = {
    "selection": make_pipeline(StandardScaler(), SelectKBest(k=2), LogisticRegression()),
    "elimination": RFE(LogisticRegression()),
    "search": ms.GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, cv=2),
    "resampling": ResamplingPipeline([("smote", SMOTE(random_state=1)), ("model", LogisticRegression())]),
    "stack": StackingClassifier([("tree", DecisionTreeClassifier(random_state=1))], cv=2),
    "frozen": CalibratedClassifierCV(FrozenEstimator(DecisionTreeClassifier(max_depth=1).fit(X, CLASSES)), cv=2),
}


@pytest.mark.parametrize("kind", WRAPPERS)
@pytest.mark.parametrize("y", [CLASSES == 1, CLASSES.astype("f4"), pd.Series(pd.Categorical(CLASSES))])
def test_wrappers_and_types_of_target(kind, y):
    assert_same_score(WRAPPERS[kind], X, y)


class TakesAnything(Ridge):
    def fit(self, X, y, **options):
        return super().fit(X, y, **options)


@pytest.mark.parametrize(
    ("model", "keyword"),
    [
        (TakesAnything(), "sample_weight"),
        (TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge())), "ridge__sample_weight"),
        (VotingRegressor([("a", Ridge()), ("b", "drop")]), "sample_weight"),
        (VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]), None),
    ],
)
def test_weights_reach_a_fit_that_takes_them_and_the_output_says_where_not(model, keyword):
    weights = np.where(X[:, 0] > 2, 50.0, 0.01)
    scores = []
    for train, test in FOLDS.split(X):
        fitted = clone(model).fit(X[train], NUMBERS[train], **({keyword: weights[train]} if keyword else {}))
        scores.append(r2_score(NUMBERS[test], fitted.predict(X[test]), sample_weight=weights[test]))
    study = ts.cross_validate(model, X, NUMBERS, cv=FOLDS, sample_weight=weights)
    assert study["r2"].value == approx(np.mean(scores))
    assert ("used only to score it" in " ".join(study.notes)) == (keyword is None)


def test_a_frozen_part_is_left_alone():
    tree = DecisionTreeClassifier(max_depth=1).fit(X, CLASSES)
    ts.cross_validate(CalibratedClassifierCV(FrozenEstimator(tree), cv=2), X, CLASSES, cv=FOLDS, n_jobs=1)
    assert tree.random_state is None


def test_parts_that_a_grid_swaps_in_get_different_seeds():
    tree = DecisionTreeClassifier()
    stack = StackingClassifier([("a", "drop"), ("b", "drop")], cv=2)
    found = ts.search(stack, {"a": [tree], "b": [tree]}, X, CLASSES, cv=FOLDS, nested=False, scoring="accuracy")
    assert len({member.random_state for member in found.best_estimator.estimators_} - {None}) == 2
    assert tree.random_state is None


def test_a_boosters_unlisted_parameter_is_tuned_and_a_misspelt_one_refused():
    model, grid = make_pipeline(LGBMRegressor(**LIGHT)), {"max_bin": [2, 50]}
    plain = ms.GridSearchCV(LGBMRegressor(**LIGHT), grid, cv=FOLDS).fit(X, NUMBERS)
    assert ts.search(model, grid, X, NUMBERS, cv=FOLDS, scoring="r2").tuning_score == approx(plain.best_score_)
    with pytest.raises(ts.InputError, match='Did you mean "learning_rate"'):
        ts.search(model, {"learning_rat": [0.1]}, X, NUMBERS)


def test_a_splitter_gets_the_groups_own_values():
    class LastYear:
        def get_n_splits(self, X=None, y=None, groups=None):
            return 1

        def split(self, X, y=None, groups=None):
            yield np.flatnonzero(groups < 2023), np.flatnonzero(groups == 2023)

    years = 2020 + np.arange(80) % 4
    right = ms.cross_val_score(Ridge(), X, NUMBERS, groups=years, cv=LastYear())[0]
    assert ts.cross_validate(Ridge(), X, NUMBERS, groups=years, cv=LastYear())["r2"].value == approx(right)
