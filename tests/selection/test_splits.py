"""Any valid splitter serves, and none flatters unnoticed."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import truescore as ts

TIMES = {
    "quarters": pd.period_range("1950Q1", periods=300, freq="Q"),
    "weeks": pd.period_range("2000-01-03", periods=300, freq="W"),
    "durations": pd.to_timedelta(np.arange(300), "h"),
    "ordered categories": pd.Categorical.from_codes(range(300), [f"wave {k}" for k in range(300)], ordered=True),
}


def test_a_time_splitter_does_not_train_on_the_future_unnoticed(rng, said):
    """Rows sorted by shop and then by day are put in time order, refused or warned of."""
    day = np.tile(np.arange(100), 6)
    sales, model = 0.3 * day + rng.normal(0, 0.3, 600), DecisionTreeRegressor()
    with suppress(ts.InputError):
        study = ts.cross_validate(model, day[:, None], sales, time=day, cv=ms.TimeSeriesSplit(4))
        assert study["rmse"].value > 2 or any(word in said(study.to_dict()) for word in ("future", "later"))


@pytest.mark.parametrize("kind", TIMES)
def test_ordered_types_serve_as_time(rng, X, p, kind):
    """They give the folds of their ranks."""
    rank = rng.permutation(300)
    right = ts.cross_validate(Ridge(), X, p, time=rank)["rmse"].value
    assert ts.cross_validate(Ridge(), X, p, time=pd.Series(TIMES[kind][rank]))["rmse"].value == approx(right)


def test_a_search_takes_a_predefined_split(X, y):
    """It chooses as GridSearchCV does."""
    fixed, grid = ms.PredefinedSplit([-1] * 220 + [0] * 80), {"C": [0.01, 1, 100]}
    plain = ms.GridSearchCV(SVC(), grid, cv=fixed).fit(X, y)
    found = ts.search(SVC(), grid, X, y, cv=fixed, scoring="accuracy")
    assert (found.best_params, found.tuning_score) == (plain.best_params_, approx(plain.best_score_))


def test_a_search_takes_as_many_folds_as_groups(X, p):
    """Or the refusal names nesting, which leaves fewer groups."""
    folds, grid, groups = ms.GroupKFold(12), {"alpha": [1, 1000]}, np.arange(300) % 12
    right = ms.GridSearchCV(Ridge(), grid, cv=folds).fit(X, p, groups=groups).best_score_
    try:
        assert ts.search(Ridge(), grid, X, p, cv=folds, groups=groups, scoring="r2").tuning_score == approx(right)
    except ts.InputError as error:
        assert "nest" in str(error).lower()


def test_a_three_way_search_does_not_choose_on_its_test_part(X, p):
    """The winner comes from the validation part, so its own score is not its test score."""
    found = ts.search(Ridge(), {"alpha": [1, 1e6]}, X, p, cv="train-validation-test")
    assert found.tuning_score != approx(found.expected.value)


def test_a_cheap_search_goes_on_to_a_threshold_or_says_why_not(X, y):
    """Without nesting there are no outer folds."""
    found = ts.search("linear", {"C": [1, 2]}, X, y, nested=False)
    with suppress(ts.InputError):
        assert 0 < found.evaluation.choose_threshold(maximize="f1").value < 1


def test_leave_one_out_on_noise_is_not_perfect_without_a_warning(rng, said):
    """Balanced class weights give away the held-out label."""
    model = SVC(class_weight="balanced", C=1e-4)
    study = ts.cross_validate(model, rng.normal(size=(40, 5)), np.arange(40) % 2, cv=ms.LeaveOneOut())
    assert study["accuracy"].low <= 0.5 or "leave-one-out" in said(study.to_dict())


def test_splits_that_train_on_the_future_are_a_finding(X, p):
    time = np.arange(300) // 3
    for cv, raised in (ms.KFold(3), True), ("shuffled", True), (ms.TimeSeriesSplit(3), False), (None, False):
        study = ts.cross_validate(Ridge(), X, p, time=time, cv=cv)
        assert ("future-in-training" in [finding.code for finding in study.findings]) == raised


def test_a_three_way_search_is_the_same_in_python_and_the_command(command, X, p):
    pd.DataFrame(X).assign(y=p).to_csv("t.csv", index=False)
    found = ts.search("linear", {"alpha": [1, 1e6]}, X, p, cv="train-validation-test")
    ran = command("search t.csv --target y --model linear --grid alpha=1,1e6 --cv train-validation-test")
    assert (ran.value("rmse"), ran.json["rows"]) == (approx(found.expected.value), 60)


def test_a_panel_can_be_split_by_group_and_time_inside_its_outer_folds(rng):
    X = rng.normal(size=(48 * 17, 2))
    panel = {"groups": np.arange(48).repeat(17), "time": np.tile(np.arange(17), 48)}
    result = ts.search("linear", {"alpha": [1, 10]}, X, X[:, 0] + rng.normal(size=len(X)), cache=None, **panel)
    assert 0.8 < result["rmse"].value < 1.3


@pytest.mark.parametrize(
    ("cv", "has_groups", "why"),
    [
        (None, True, ", since each fold tests only some of the groups in one period."),
        ("holdout", True, ", since only some of the groups are tested."),
        (None, False, ", since the earliest rows serve only for training."),
        (ms.TimeSeriesSplit(3), False, "."),
    ],
    ids=["groups and time", "held out", "time", "splitter"],
)
def test_the_description_says_when_only_part_of_the_rows_is_tested(rng, cv, has_groups, why):
    day, store = np.divmod(np.arange(600), 20)
    X = rng.normal(size=(600, 2))
    study = ts.cross_validate(
        Ridge(), X, X[:, 0] + rng.normal(size=600), cv=cv, time=day, groups=store if has_groups else None
    )
    document = study.to_dict()
    assert document["rows"] < 600
    assert document["cross_validation"]["description"].endswith(
        f" Testing covers only {document['rows']} of the 600 rows{why}"
    )


def test_repeats_are_explained_beside_the_counts(rng):
    X = rng.normal(size=(178, 2))
    study = ts.cross_validate(SVC(), X, X[:, 0] > 0)
    assert "Each row was tested 4 times, so counts such as true positives are out of 712 predictions." in study.notes
    assert "Testing covers" not in study.to_dict()["cross_validation"]["description"]
