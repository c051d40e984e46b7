"""Racing: who is dropped, what is shared, and that no outer fold steers its own choice."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import truescore as ts
from truescore.fitting.stopping import Lead, Readings

X, Y = make_classification(400, 8, flip_y=0.2, random_state=0)
NUMBERS = make_regression(200, 4, noise=60, random_state=0)
FOLDS = list(KFold(5, shuffle=True, random_state=0).split(X))
LIGHT = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)
SPACE = {
    "n_estimators": ts.Range(3, 200, log=True),
    "learning_rate": ts.Range(0.05, 1.0, log=True),
    "max_depth": [1, 2, 4],
}


class Slow(ClassifierMixin, BaseEstimator):
    """Its fit takes `pause` seconds, on a clock that the test moves."""

    clock, fitted = 0.0, frozenset()

    def __init__(self, C=1.0, pause=1.0):
        self.C, self.pause = C, pause

    def fit(self, X, y):
        Slow.clock += self.pause * len(y) / 320
        Slow.fitted |= {self.C}
        self.classes_, self.weights_ = np.unique(y), np.random.default_rng(int(1e6 * self.C)).normal(size=X.shape[1])
        if not self.C:
            # A sure loser.
            self.weights_ = X[y == 0].mean(axis=0) - X[y == 1].mean(axis=0)
        return self

    def decision_function(self, X):
        return X @ self.weights_

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0) * 1]


@pytest.fixture
def clock(monkeypatch):
    Slow.clock, Slow.fitted = 0.0, frozenset()
    for name in ("api.search.monotonic", "selection.budget.monotonic", "fitting.fit.perf_counter"):
        module, function = f"truescore.{name}".rsplit(".", 1)
        monkeypatch.setattr(__import__(module, fromlist=["_"]), function, lambda: Slow.clock)


def test_a_race_finds_the_clear_winner_with_few_fits():
    grid = {"alpha": np.logspace(-1, 6, 30)}
    raced, whole = (
        ts.search(Ridge(), grid, *make_regression(300, 20, noise=1, random_state=0), race=race) for race in (True, None)
    )
    assert (raced.best_params, raced.tuning_score) == (whole.best_params, whole.tuning_score)
    assert raced.expected == whole.expected
    assert raced.fits.run <= 6 * raced.n_iter == 180 and whole.fits.run == 15 * 30 + 1
    assert raced.candidates["score"].is_not_nan().sum() == 4 and "race" not in whole.candidates.columns


def test_ranges_are_sampled_thirty_times_and_alike_with_or_without_a_race():
    space = {"C": stats.loguniform(1e-3, 10)}
    raced, whole = (ts.search(LogisticRegression(), space, X, Y, race=race, nested=False) for race in (True, False))
    assert raced.candidates["C"].to_list() == whole.candidates["C"].to_list() and raced.n_iter == 30
    assert raced.fits.run == 30 + 6 + 2 * 3 + 1


@pytest.mark.parametrize("model", [LIGHT, XGBClassifier(n_jobs=1, random_state=0)], ids=["lightgbm", "xgboost"])
def test_a_raced_boosters_scores_are_those_of_plain_fits(model):
    found = ts.search(model, SPACE, X, Y, cv=FOLDS, race=True, n_iter=8, scoring="log_loss")

    def plain(params):
        settings = {name: params[name] for name in SPACE}
        return -cross_val_score(clone(model).set_params(**settings), X, Y, cv=FOLDS, scoring="neg_log_loss")

    for finalist in found.candidates.drop_nulls("rank").iter_rows(named=True):
        assert finalist["folds"] == approx(plain(finalist), rel=1e-5)
    for outer in found.outer_folds.iter_rows(named=True):
        assert outer["score"] == approx(plain(outer)[outer["fold"] - 1], rel=1e-5)
    assert found.best_estimator.n_estimators == found.best_params["n_estimators"] and found.n_iter == 8


@pytest.mark.parametrize("fold", range(5))
def test_an_outer_folds_labels_do_not_steer_its_own_choice(fold):
    changed = Y.copy()
    changed[FOLDS[fold][1]] ^= 1
    before, after = (
        ts.search(LIGHT, SPACE, X, y, cv=FOLDS, race=True, n_iter=12).outer_folds.select(*SPACE).rows()
        for y in (Y, changed)
    )
    assert before[fold] == after[fold] and before != after


class ByValue:
    def of_part(self, rows):
        return lambda arrays: np.array(arrays["merit"], float)


def test_a_part_keeps_nothing_beyond_its_own_stop():
    readings = Readings([[0], [1]], ByValue(), {0: Lead(), 1: Lead()})
    stops = [readings.add(size, [{"merit": [-size]}, {"merit": [min(size, 80)]}], {}) for size in (10, 50, 80, 200)]
    assert stops == [False, False, False, True]
    assert [bool(one) for one in readings.arrays[::3]] == [True, True, False, False]


@pytest.mark.parametrize(
    ("lead", "stops"),
    [
        # At 60 trees the first metric has 60, and gains 1 a tree. So 40 more trees would bring it to 100.
        (Lead((101, 1), 0), True),
        (Lead((99, 1), 0), False),
        # The lead took 200 trees, so 100 more are allowed.
        (Lead((161, 1), 200), True),
        (Lead((159, 1), 200), False),
        (Lead((101, 0), 0), False),
        (Lead((101, np.nan), 0), True),
        (Lead((np.nan, np.nan), 0), False),
    ],
)
def test_a_booster_stops_if_the_lead_is_out_of_reach_on_every_metric(lead, stops):
    # The second part gains too, but no race has asked for it.
    readings = Readings([range(100), range(100)], ByValue(), {0: lead})
    assert [readings.add(size, [{"merit": [size, 0]}] * 2, {}) for size in (10, 20, 60)] == [False, False, stops]


def test_hopeless_boosters_stop_early_and_slow_ones_do_not_where_all_are_slow():
    table, target = make_regression(200, 2, noise=1, random_state=0)
    model = LGBMRegressor(n_jobs=1, verbose=-1, num_leaves=4, min_child_samples=3)

    def trees_by_rate(rates):
        # A grid is shuffled alike whatever its values, so the same places make the first heat.
        space = {"n_estimators": [20, 30, 100, 300], "learning_rate": rates}
        found = ts.search(model, space, table, target, race=True, nested=False)
        return found.candidates.select("learning_rate", "n_estimators").rows()

    order, trees = zip(*trees_by_rate([0.011, 0.012, 0.013, 0.014, 0.015]), strict=True)
    assert set(trees) == {300}
    # The first heat now learns a hundred times as fast as the last candidate.
    rates = [0.5 if rate in order[:3] else rate / 3 for rate in sorted(order)]
    assert [trees for _, trees in trees_by_rate(rates)[3:]] == [30, 30]


def test_a_fit_that_stopped_under_one_lead_is_not_read_from_the_cache_under_another():
    table, target = make_regression(200, 2, noise=1, random_state=0)
    model = LGBMRegressor(n_jobs=1, verbose=-1, num_leaves=4, min_child_samples=3)

    def candidates(rates, **options):
        space = {"n_estimators": [20, 30, 100], "learning_rate": rates}
        return ts.search(model, space, table, target, race=True, nested=False, **options).candidates

    slow = [0.011, 0.012, 0.013, 0.014]
    last = candidates(slow)["learning_rate"][-1]
    behind_fast_ones = candidates([rate if rate == last else 0.5 for rate in slow], cache="cache")
    among_slow_ones = candidates(slow, cache="cache")
    assert (behind_fast_ones["n_estimators"][-1], among_slow_ones["n_estimators"][-1]) == (30, 100)


def test_boosters_that_raced_under_a_budget_race_alike_without_it():
    found = ts.search(LIGHT, SPACE, X, Y, budget=10**6, n_iter=8, cv=3)
    again = ts.search(LIGHT, SPACE, X, Y, race=True, n_iter=8, cv=3)
    assert again.candidates.equals(found.candidates) and again.expected == found.expected


@pytest.mark.parametrize(("values", "counts"), [([1], None), ([1, 2], None), ([1, 2, 3], "from 3 to 2 candidates")])
def test_a_note_counts_only_the_rounds_that_dropped_candidates(values, counts):
    notes = " ".join(ts.search(Ridge(), {"alpha": values}, *NUMBERS, race=True).notes)
    assert counts in notes if counts else "race" not in notes


@pytest.mark.parametrize(
    "model", [LGBMRegressor(n_jobs=1, verbose=-1), GradientBoostingRegressor()], ids=["watched", "refitted"]
)
def test_a_booster_stops_when_more_trees_no_longer_help(model):
    # Growing the largest would take hours.
    found = ts.search(model, {"n_estimators": ts.Range(5, 10**8, log=True)}, *NUMBERS, race=True, nested=False)
    assert found.n_iter == 1 and 5 < found.best_params["n_estimators"] < 200


def test_without_nesting_a_race_on_noise_expects_chance():
    expected = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        noise, y = rng.normal(size=(200, 8)), np.arange(200) % 2
        expected.append(ts.search(Slow(), {"C": ts.Range(0.0, 1.0)}, noise, y, race=True, nested=False).expected.value)
    assert np.mean(expected) == approx(0.5, abs=0.02)


def test_a_race_resumes_from_the_cache_and_is_the_same_on_workers():
    def search(**options):
        return ts.search(LIGHT, SPACE, X, Y, race=True, n_iter=6, **options)

    first, again, apart = search(cache="cache"), search(cache="cache"), search(n_jobs=2)
    assert again.fits.run == 1 and again.fits.reused == first.fits.run - 1
    assert first.candidates.equals(again.candidates) and first.candidates.equals(apart.candidates)
    assert first.expected == again.expected == apart.expected


@pytest.mark.parametrize(
    "options",
    [
        {"cv": LeaveOneOut()},
        {"cv": 2},
        {"cv": 10},
        {"test_size": 0.3},
        {"time": np.arange(60)},
        {"groups": np.arange(60) // 3},
        {"rule": "one_se"},
    ],
    ids=["leave-one-out", "two", "ten", "held out", "time", "groups", "one_se"],
)
def test_a_race_runs_under_any_splits(options):
    if isinstance(options.get("cv"), LeaveOneOut):
        options = options | {"nested": False}
    space = {"n_estimators": [2, 4, 8], "min_child_samples": [2, 5, 10, 40]}
    found = ts.search(LIGHT, space, X[:60], Y[:60], race=True, **options)
    assert found.n_iter == 4 and found.best_params["min_child_samples"] < 40 and found.expected.high > 0.6


def test_several_models_compete_and_the_expected_score_covers_the_choice():
    models = {"tree": DecisionTreeClassifier(), "linear": LogisticRegression(), "broken": LogisticRegression(C=-1)}
    found = ts.search(models, {"tree": {"max_depth": [20, None]}, "linear": {"C": [1]}}, X, Y, cv=FOLDS)
    assert found.best_params == {"model": "linear", "C": 1}
    assert found.candidates["model"].to_list() == ["tree", "linear", "broken", "tree"]
    assert found.expected.value == approx(cross_val_score(models["linear"], X, Y, cv=FOLDS, scoring="roc_auc").mean())
    assert found.outer_folds["model"].to_list() == ["linear"] * 5


def test_one_space_goes_to_the_models_that_list_its_parameters():
    found = ts.search(["linear", "tree"], {"C": [1], "tree.max_depth": [1, 2]}, X, Y, nested=False)
    assert found.candidates.select("model", "C", "max_depth").rows() == [
        ("linear", 1, None),
        ("tree", None, 1),
        ("tree", None, 2),
    ]
    for space in ({"depth": [1]}, {"forest": {"max_depth": [1]}}, [{"C": [1]}]):
        with pytest.raises(ts.InputError) as refused:
            ts.search(["linear", "tree"], space, X, Y)
        assert refused.value.argument == "param_grid"


@pytest.mark.parametrize(("budget", "nested"), [(25, True), (200, True), (700, True), (150, False)])
def test_a_budget_is_kept_and_its_search_can_be_repeated(clock, budget, nested):
    space = {"C": ts.Range(0.0, 1.0), "pause": ts.Range(0.5, 1.5)}
    found = ts.search(Slow(), space, X, Y, budget=budget, nested=nested)
    assert 0.8 * budget <= Slow.clock <= 1.2 * budget or (found.n_iter == 1 and Slow.clock <= budget)
    again = ts.search(Slow(), space, X, Y, n_iter=found.n_iter, race=True, nested=nested)
    assert again.candidates.equals(found.candidates) and again.expected == found.expected


def test_a_budget_ends_early_once_a_grid_is_used_up(clock):
    assert ts.search(Slow(), {"C": [0.1, 0.2, 0.3]}, X, Y, budget=10**6).n_iter == 3


def test_a_budget_that_no_candidate_fits_is_refused_at_once(clock):
    with pytest.raises(ts.InputError, match="Even one candidate"):
        ts.search(Slow(), {"C": [1]}, X, Y, budget=5)
    assert Slow.clock < 1
    # One fit on this table would take the whole budget, so samples of it have to tell.
    Slow.clock, rows = 0.0, np.tile(np.arange(400), 200)
    with pytest.raises(ts.InputError, match="Even one candidate"):
        ts.search(Slow(), {"C": [1]}, X[rows, :1], Y[rows], budget=150)
    assert Slow.clock < 40


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": "60"}, {"budget": 5, "race": False}, {"race": "yes"}])
def test_a_wrong_budget_or_race_is_refused(options):
    with pytest.raises(ts.InputError) as refused:
        ts.search("linear", None, X, Y, **options)
    assert refused.value.argument in options


def test_a_range_gives_whole_numbers_or_fractions_within_its_ends():
    state = np.random.RandomState(0)
    whole, fractions, decades = (
        [ts.Range(*ends).rvs(state) for _ in range(2000)] for ends in ((2, 5), (0, 1), (0.001, 10, True))
    )
    assert set(whole) == {2, 3, 4, 5} and stats.kstest(fractions, "uniform").pvalue > 0.01
    assert stats.kstest(decades, stats.loguniform(0.001, 10).cdf).pvalue > 0.01
    for ends in ((5, 2), (0, 1, True), ("a", 1)):
        with pytest.raises(ts.InputError):
            ts.Range(*ends)


@pytest.mark.parametrize("options", [{}, {"cv": "holdout", "test_size": 0.2}], ids=["nested", "one round"])
def test_an_overrun_does_not_discard_the_candidates_that_ran(clock, options):
    found = ts.search(
        Slow(),
        [{"pause": [900], "C": [0]}, {"C": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]}],
        X,
        X[:, 0] > 0,
        budget=200,
        **options,
    )
    assert Slow.clock > 200
    kept = [one["params"] for one in found.to_dict()["search"]["candidates"]]
    assert {one["C"] for one in kept} == Slow.fitted


def test_a_race_that_would_leave_no_honest_rows_is_refused():
    with pytest.raises(ts.InputError, match="several times"):
        ts.search("linear", None, X, Y, race=True, nested=False, cv=ts.Scheme(repeats=2))


class Copier(RegressorMixin, BaseEstimator):
    """It predicts one of the columns."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, self.column]


@pytest.mark.parametrize(
    ("options", "folds", "dropping"),
    [({"cv": KFold(5)}, 5, 2), ({"cv": KFold(10)}, 10, 4), ({"cv": KFold(3)}, 3, 1), ({"time": np.arange(300)}, 5, 2)],
    ids=["five", "ten", "three", "time"],
)
def test_without_nesting_a_race_is_scored_only_on_the_folds_that_dropped_nobody(options, folds, dropping):
    # Candidate 0 is the best on every row, so no correction applies, and its error differs from fold to fold.
    y = np.arange(300) + 0.5
    errors = 1 + (np.arange(300)[:, None] / 100) ** 2 + 20 * np.arange(30)
    options = options | {"scoring": "mae", "race": True, "nested": False}
    search = ts.search(Copier(), {"column": range(30)}, y[:, None] + errors, y, **options)
    scores = np.array(search.candidates["folds"].to_list(), float)
    entrants = np.isfinite(scores).sum(axis=0)
    dropped_nobody = entrants == entrants.min()
    assert search.best_params == {"column": 0} and dropped_nobody.sum() == folds - dropping
    honest = scores[0, dropped_nobody]
    assert search.expected.value == approx(honest.mean(), rel=0.002)
    assert f"only the {folds - dropping} folds that played no part in dropping candidates" in " ".join(search.notes)


def test_without_nesting_the_folds_that_dropped_candidates_do_not_move_the_expected_score_or_its_interval(rng):
    y = rng.normal(size=300)
    errors = rng.normal(size=(300, 30))

    def expected(shrunk_rows):
        # Shrinking all errors of a fold by a hair leaves the race as it was.
        table = y[:, None] + errors * np.where(np.isin(np.arange(300), shrunk_rows), 0.999, 1)[:, None]
        return ts.search(Copier(), {"column": range(30)}, table, y, cv=KFold(5), race=True, nested=False).expected

    unchanged = expected([])
    moved = [expected(test) != unchanged for _, test in KFold(5).split(y)]
    assert moved == [False, False, True, True, True]
