"""One contract for every kind of task. A new kind adds a case."""

import html
import json
import re
from dataclasses import FrozenInstanceError, dataclass, field

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics as sk

import truescore as ts
from truescore.api.loading import DETAILS_BY_TASK
from truescore.tasks.reading import TASK_TYPES

ROWS = 600
RNG = np.random.default_rng(0)
# Both models are worse on these rows, and "old" is worse than "new" everywhere.
HARD = np.arange(ROWS) < 150
NOISE = {"old": np.where(HARD, 6, 1.5), "new": np.where(HARD, 2.5, 0.4)}
TWO, THREE, NUMBERS = RNG.integers(0, 2, ROWS), RNG.integers(0, 3, ROWS), RNG.normal(0, 4, ROWS)
TAGS = np.random.default_rng(1).integers(0, 2, (ROWS, 4))
WORDS = np.array(["cat", "dog"])


def by_model(make):
    return {model: make(noise) for model, noise in NOISE.items()}


@dataclass
class Case:
    task: str
    truth: np.ndarray
    argument: str
    outputs: dict
    # The main metric, and an independent function for it.
    metric: str
    reference: object
    better: str = ">"
    features: np.ndarray = field(default_factory=lambda: RNG.normal(size=(ROWS, 2)))

    def evaluate(self, rows=slice(None), **options):
        outputs = {model: values[rows] for model, values in self.outputs.items()}
        return ts.evaluate(self.truth[rows], **{self.argument: outputs}, **options)


class Forecast(Case):
    def evaluate(self, rows=slice(None), **options):
        outputs = {model: {0.3: values[rows]} for model, values in self.outputs.items()}
        return ts.evaluate(self.truth[rows], quantiles=outputs, **options)


class Items(Case):
    def evaluate(self, rows=slice(None), **options):
        return ts.evaluate_items({model: values[rows] for model, values in self.outputs.items()}, **options)


class Retrieval(Case):
    def evaluate(self, rows=slice(None), **options):
        """An output is the rank of the one relevant document."""
        runs = {
            model: {
                query: {"hit": -rank} | {at: 0.5 - at for at in range(2, rank + 1)}
                for query, rank in enumerate(ranks[rows])
            }
            for model, ranks in self.outputs.items()
        }
        return ts.evaluate_retrieval({query: {"hit": 1} for query in runs["old"]}, runs, "mrr", **options)


class Survival(Case):
    def evaluate(self, rows=slice(None), **options):
        scores = {model: values[rows] for model, values in self.outputs.items()}
        return ts.evaluate_survival(*self.truth[rows].T, scores, **options)


def harrells_c(truth, scores):
    """Count all pairs. A row that is censored at an event's time counts as later."""
    durations, events = truth.T
    is_later = (durations > durations[:, None]) | ((durations == durations[:, None]) & (events == 0))
    return (np.sign(scores[:, None] - scores)[is_later & (events[:, None] == 1)].mean() + 1) / 2


TARGETS = np.column_stack([NUMBERS, NUMBERS[::-1]])
CASES = {
    "binary": Case(
        "binary",
        TWO,
        "y_score",
        by_model(lambda noise: expit(2 * TWO - 1 + noise * RNG.normal(size=ROWS))),
        "roc_auc",
        sk.roc_auc_score,
    ),
    "two labels": Case(
        "binary",
        WORDS[TWO],
        "y_pred",
        by_model(lambda noise: WORDS[(2 * TWO - 1 + noise * RNG.normal(size=ROWS) > 0) * 1]),
        "balanced_accuracy",
        sk.balanced_accuracy_score,
    ),
    "multiclass": Case(
        "multiclass",
        THREE,
        "y_score",
        by_model(lambda noise: softmax(2 * np.eye(3)[THREE] + noise[:, None] * RNG.normal(size=(ROWS, 3)), axis=1)),
        "f1_macro",
        lambda truth, scores, **options: sk.f1_score(truth, scores.argmax(axis=1), average="macro", **options),
    ),
    "regression": Case(
        "regression",
        NUMBERS,
        "y_pred",
        by_model(lambda noise: NUMBERS + noise * RNG.normal(size=ROWS)),
        "rmse",
        sk.root_mean_squared_error,
        better="<",
    ),
    # Its errors have light tails, since on heavy ones even one target's R² has a wider interval than RMSE.
    "multioutput": Case(
        "multioutput",
        TARGETS,
        "y_pred",
        by_model(lambda noise: TARGETS + np.transpose(noise * np.random.default_rng(1).choice([-1, 1], (2, ROWS)))),
        "r2",
        sk.r2_score,
    ),
    "multilabel": Case(
        "multilabel",
        TAGS,
        "y_score",
        by_model(lambda noise: expit(2 * TAGS - 1 + noise[:, None] * RNG.normal(size=TAGS.shape))),
        "f1_macro",
        lambda truth, scores, **options: sk.f1_score(truth, scores >= 0.5, average="macro", **options),
    ),
    "forecast": Forecast(
        "forecast",
        NUMBERS,
        "quantiles",
        by_model(lambda noise: NUMBERS + noise * RNG.normal(size=ROWS)),
        "pinball_loss",
        lambda truth, values, **options: sk.mean_pinball_loss(truth, values, alpha=0.3, **options),
        better="<",
    ),
    "items": Items(
        "items",
        TWO,
        "",
        by_model(lambda noise: expit(2 - noise + RNG.normal(size=ROWS))),
        "mean",
        lambda _, scores: scores.mean(),
    ),
    "retrieval": Retrieval(
        "retrieval", TWO, "", by_model(lambda noise: 1 + RNG.poisson(noise)), "mrr", lambda _, ranks: np.mean(1 / ranks)
    ),
    "survival": Survival(
        "survival",
        np.column_stack([np.exp(-NUMBERS / 4), THREE > 0]),
        "",
        by_model(lambda noise: NUMBERS + noise * RNG.normal(size=ROWS)),
        "c_index",
        harrells_c,
    ),
}
WITH_A_TRUTH = [name for name, case in CASES.items() if case.argument]


@pytest.fixture(scope="module", params=CASES.values(), ids=list(CASES))
def case(request):
    return request.param


@pytest.fixture(scope="module")
def result(case):
    return case.evaluate(by={"hard": HARD}, require=f"{case.metric}{case.better}old")


def test_every_kind_has_a_case():
    tasks = {name for family in TASK_TYPES for name in family.names} - {"classification"}
    assert tasks | {"items", "retrieval"} == DETAILS_BY_TASK.keys() == {case.task for case in CASES.values()}


def test_the_value_is_the_references(case, result):
    assert (result.task, result.frame()["metric"][0]) == (case.task, case.metric)
    assert result["new", case.metric].value == approx(case.reference(case.truth, case.outputs["new"]))


@pytest.mark.parametrize("name", WITH_A_TRUTH)
def test_weights_and_the_baseline(name):
    case, weights = CASES[name], np.arange(ROWS) % 4
    expected = case.reference(case.truth, case.outputs["new"], sample_weight=weights)
    found = case.evaluate(sample_weight=weights)
    assert found["new", case.metric].value == approx(expected)
    assert found.compare("baseline", "new")[case.metric].verdict == "better"


def test_an_interval_is_about_as_wide_as_a_plain_bootstraps(case, result, rng):
    samples = rng.integers(0, ROWS, (150, ROWS))
    error = np.std([case.reference(case.truth[rows], case.outputs["old"][rows]) for rows in samples])
    found = result["old", case.metric]
    # The pseudo-row for the tail widens an interval on heavy errors by up to a half.
    assert 0.85 < (found.high - found.low) / (2 * 1.96 * error) < 1.5


def test_copies_in_one_group_add_no_evidence(case, result):
    rows = np.arange(ROWS).repeat(3)
    found, plain = case.evaluate(rows, groups=rows)["old", case.metric], result["old", case.metric]
    assert (found.low, found.high) == approx((plain.low, plain.high), abs=1e-3)


def test_verdicts_slices_and_rules(case, result):
    verdicts = [result.compare(*pair)[case.metric].verdict for pair in (("old", "new"), ("new", "old"))]
    assert verdicts == ["better", "worse"]
    flagged = result.slices.filter("flagged")
    assert flagged.select("model", "slice").rows() == [("old", "True"), ("new", "True")]
    assert flagged["value"][1] == approx(case.reference(case.truth[HARD], case.outputs["new"][HARD]))
    assert [(rule.model, rule.result) for rule in result.requirements] == [("new", "holds")]
    with pytest.raises(AssertionError, match="fails for old"):
        result.require(f"{case.metric}{case.better}new")


def test_a_loaded_result_is_the_fresh_one(case, result):
    result.save_json("result.json")
    loaded = ts.load("result.json")
    assert type(loaded) is type(result)
    assert loaded == result
    assert (loaded.models, loaded.classes, loaded.positive) == (result.models, result.classes, result.positive)
    assert repr(loaded) == repr(result)
    assert loaded["new", case.metric] == result["new", case.metric]
    assert loaded.compare("new", "old")[case.metric] == result.compare("new", "old")[case.metric]
    reference = "baseline" if case.argument else "old"
    assert repr(loaded.compare(reference, "new")) == repr(result.compare(reference, "new"))
    assert loaded.check(f"{case.metric}{case.better}old") == result.requirements
    for table in ("comparisons", "slices"):
        assert getattr(loaded, table).equals(getattr(result, table))
    with pytest.raises(ts.InputError, match="does not hold the rows"):
        loaded.mistakes("new")


def test_the_json_is_strict_and_the_page_shows_the_result(result):
    json.loads(json.dumps(result.to_dict()), parse_constant=pytest.fail)
    page = result.to_html()
    assert result.summary()["summary"].startswith(html.unescape(re.search("<h1[^>]*>(.*)</h1>", page)[1]))
    assert "<h2>Is the leader ahead for every " in page
    assert re.search(rf"(Row |>){result.mistakes('new')['row'][0]}[:<]", page)


def test_a_result_cannot_be_changed(result):
    for name in ("findings", "task", "anything"):
        with pytest.raises(FrozenInstanceError):
            setattr(result, name, None)
    result.models.clear()
    result.to_dict()["metrics"].clear()
    assert result.models == ["old", "new"]
    assert result.to_dict()["metrics"]


@pytest.mark.parametrize("cv", [None, "holdout"])
@pytest.mark.parametrize("name", [name for name in WITH_A_TRUTH if name != "forecast"])
def test_saved_predictions_give_the_study_again(name, command, cv):
    case = CASES[name]
    study = ts.cross_validate("linear", case.features, case.truth, cv=cv)
    study.save_predictions("p.csv")
    again = command("evaluate p.csv").json["metrics"]
    assert [one["value"] for one in again] == approx([one["value"] for one in study.to_dict()["metrics"]])


def test_sites_are_pooled_and_tabulated_also_after_saving(case):
    fresh = case.evaluate(by={"site": np.arange(ROWS) % 4})
    fresh.save_json("sites.json")
    loaded = ts.load("sites.json")
    assert loaded.across("site").equals(fresh.across("site"))
    row = fresh.across("site").filter(model="new", metric=case.metric).to_dicts()[0]
    assert row["new_low"] < row["low"] < fresh["new", case.metric].value < row["high"] < row["new_high"]
    for format in ("latex", "markdown", "csv"):
        assert loaded.table(format, across="site") == fresh.table(format, across="site")
