"""What a saved model carries, and what `predict` checks of it."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import KFold

import truescore as ts
from truescore.api.calibration_check import calibration_verdict
from truescore.api.promise import Expected, Promise
from truescore.api.verdicts import Outcome, Verdict, answer
from truescore.data.rows import RowInputs
from truescore.formulas.registry import find_metric
from truescore.tasks.inputs import PredictionInputs, TaskOptions
from truescore.tasks.reading import read_predictions

SEARCH = "search t.csv --target y --model linear --grid C=1,2 --folds 3 --jobs 1 --no-cache --save-model m.pkl"


@pytest.fixture
def predict(cli):
    def run(table):
        table.to_csv("new.csv", index=False)
        ran = cli("predict", "m.pkl", "new.csv", "--output", "out.csv")
        assert ran.status == 0, ran.err
        return ran.out

    return run


@pytest.fixture
def shipped(churn):
    model = ts.cross_validate("linear", churn(2000, 0), "churn", cv=5).finalize(
        calibrate=True, costs={"fp": 1, "fn": 5}
    )
    model.save("m.pkl")
    return model


@pytest.fixture
def leaking(rng, X, y):
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y, late=y + rng.normal(size=300) / 100)
    table.to_csv("t.csv", index=False)
    return table


def line_of(out, start):
    (line,) = (line for line in out.splitlines() if line.strip().startswith(start))
    return line


def promise_in_file():
    with open("m.pkl", "rb") as file:
        model = pickle.load(file)
        return model.promise if isinstance(model, ts.FinalModel) else pickle.load(file)


@pytest.mark.parametrize("way", ["save_model", "finalize", "not nested", "command"])
def test_a_plain_models_promise_covers_that_model(cli, predict, rng, way):
    def table():
        y = (rng.random(30_000) < 0.3).astype(int)
        return pd.DataFrame(rng.normal(size=(30_000, 3)) + y[:, None], columns=list("abc")).assign(y=y)

    if way == "command":
        table().to_csv("t.csv", index=False)
        model = "--model=sklearn.linear_model:LogisticRegression"
        cli("search", "t.csv", "--target=y", model, "--grid=C=0.0001", "--metric=recall", "--save-model=m.pkl")
    else:
        nested = way != "not nested"
        search = ts.search(LogisticRegression(), {"C": [1e-4]}, table(), "y", scoring="recall", nested=nested)
        search.finalize().save("m.pkl") if way == "finalize" else search.save_model("m.pkl")
    new = table()
    out = predict(new)
    recall = recall_score(new["y"], pl.read_csv("out.csv")["prediction"])
    low, high = re.search(r"agrees with the promised \S+ \((\S+) to (\S+)\)", out).groups()
    assert float(low) - 0.01 <= recall <= float(high) + 0.01


class Tempered(ClassifierMixin, BaseEstimator):
    """Each column ranks about as well as the other, but the second gives timid probabilities."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return expit(np.outer(X[:, self.column] * [2, 0.01][self.column], [-1, 1]))

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def test_the_promise_is_of_the_winner_where_outer_folds_chose_others():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 2, 22_000)
        X = rng.normal(size=(22_000, 2)) + 2 * y[:, None] - 1
        search = ts.search(Tempered(), {"column": [0, 1]}, X[:2000], y[:2000], cv=KFold(5))
        if 2 <= search.outer_folds["column"].sum() <= 3:
            break
    model = search.finalize()
    loss = log_loss(y[2000:], model.predict_proba(X[2000:]))
    assert search["log_loss"].value != approx(loss, abs=0.1)
    assert model.expected["log_loss"].value == approx(loss, abs=0.03)
    assert model.expected["log_loss"].low < loss < model.expected["log_loss"].high
    assert model.expected["roc_auc"].value == search.expected.value


@pytest.mark.parametrize("flags", ["--require roc_auc>=0.9", "--no-nested", "--calibrate", "--no-nested --share 0.2"])
def test_a_leaking_model_says_so_however_the_command_saved_it(cli, predict, leaking, flags):
    assert cli(*SEARCH.split(), *flags.split()).status == int("require" in flags)
    assert predict(leaking).startswith('Do not rely on this model\'s promise: column "late" seems to leak y')


def test_a_leaking_model_says_so_in_python_and_an_accepted_leak_is_still_named(predict, leaking, recwarn):
    search = ts.search("linear", {"C": [1]}, leaking, "y", cv=3)
    with pytest.warns(UserWarning, match="leak"):
        search.save_model("m.pkl")
    assert "Do not rely" in predict(leaking)
    model = pickle.loads(pickle.dumps(search.evaluation.finalize()))
    with pytest.warns(UserWarning, match='Do not rely .* "late"'):
        model.predict(leaking)
    recwarn.clear()
    accepted = search.finalize(accept="leaky-column")
    accepted.predict(leaking)
    accepted.save("m.pkl")
    assert not recwarn and predict(leaking).splitlines()[1].startswith(
        'The column "late" seems to leak y. That was accepted'
    )


def test_a_leak_that_an_earlier_file_holds_only_in_its_description_is_named():
    caveat = "Do not rely on this model's promise: a column seems to leak the target. Drop it."
    assert ts.FinalModel(None, description=f"{caveat} Expect ROC AUC 1 of the final model.").caveats == (caveat,)


class Fragile(LogisticRegression):
    def fit(self, X, y):
        if 0 not in X.index or self.C == 2:
            raise ValueError("no")
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_failed_fits_travel_with_the_model_that_had_them(predict, leaking):
    table = leaking.drop(columns="late")
    study = ts.cross_validate({"fragile": Fragile(), "sound": LogisticRegression()}, table, "y", cv=3)
    study.finalize("fragile").save("m.pkl")
    assert "Do not rely on this model's promise: some of its fits failed" in predict(table)
    assert study.finalize("sound").caveats == ()
    ts.search(LogisticRegression(), {"C": [1, -1]}, table, "y", cv=3).save_model("m.pkl")
    assert "Some fits failed during the search" in predict(table)


def test_a_searchs_headline_names_the_model_that_was_saved(command, rng):
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    table["y"] = (rng.random(300) < expit(table.a + 0.6 * table.b * table.c)) * 1
    table.to_csv("t.csv", index=False)
    search = "search t.csv --target y --model linear --model knn --grid linear.C=1.0 --grid knn.n_neighbors=40"
    names = {"KNeighborsClassifier": "knn with n_neighbors=40", "LogisticRegression": "linear with C=1"}
    for seed in range(12):
        document = command(
            f"{search} --calibrate --share 0.3 --save-model m.pkl --seed {seed} --jobs 1 --no-cache"
        ).json
        saved = names[type(pickle.loads(Path("m.pkl").read_bytes()).estimator[-1]).__name__]
        is_another = not saved.startswith(document["search"]["best_params"]["model"])
        assert f"The final model is {saved}" in document["summary"]
        assert ("not the search's winner" in document["final_model"]["summary"]) == is_another
        assert ("which the search preferred to" in document["summary"]) != is_another
        if is_another:
            return
    pytest.fail("No seed saved another model than the winner.")


def test_the_output_of_a_plain_save_shows_the_promise_in_the_file(command, leaking):
    document = command(f"{SEARCH} --drop late").json
    shown = {row["metric"]: (row["low"], row["high"]) for row in document["final_model"]["expected"]}
    assert shown == {name: (promised.low, promised.high) for name, promised in promise_in_file().expected.items()}
    assert f"The final model is linear with C={document['search']['best_params']['C']}." in document["summary"]


def test_predict_names_an_unseen_level_in_a_single_row(cli, predict, rng):
    grade = rng.choice(["fair", "good", "ideal"], 300)
    size = rng.normal(size=300)
    pl.DataFrame({"grade": grade, "size": size, "y": size + 3 * (grade == "ideal") + rng.normal(size=300)}).write_csv(
        "t.csv"
    )
    assert cli(*SEARCH.replace("C=", "alpha=").split()).status == 0
    usual, odd = (predict(pd.DataFrame({"grade": [level], "size": [0.2]})) for level in ("good", "qwerty"))
    assert 'Column "grade" has a level that training never had in 1 row, on line 2: "qwerty".' in odd
    assert "grade" not in usual and "No column has moved" not in odd


@pytest.mark.parametrize(("column", "value", "step"), [("bill", 6e7, 100), ("tenure", -999, 12), ("tenure", -1, 600)])
def test_predict_names_a_column_with_absurd_or_sentinel_values(predict, churn, shipped, column, value, step):
    new = churn(600, 3).drop(columns="churn")
    assert column not in predict(new)
    new.loc[::step, column] = value
    assert f'Column "{column}" has an implausible value in {600 // step} row' in predict(new)


def test_predict_checks_the_promised_cost_and_calibration(predict, churn, shipped):
    for seed in range(2, 6):
        new = churn(2400 * (seed - 1), seed)
        out = predict(new)
        assert "falls short" not in out and "agrees with" in line_of(out, "Calibration")
    flagged = shipped.predict(new)
    cost = np.mean(flagged * (1 - new.churn) + 5 * (1 - flagged) * new.churn)
    assert float(line_of(out, "Cost per row is").split()[4]) == approx(cost, abs=0.005)
    assert "falls short" in line_of(predict(new.assign(churn=new.churn.to_numpy()[::-1])), "Cost per row is")


@pytest.mark.parametrize(
    ("slope", "shift", "words"), [(1, 0.7, "average"), (1, -0.9, "average"), (0.2, -1, "too extreme")]
)
def test_predict_notices_probabilities_that_no_longer_hold(predict, churn, shipped, rng, slope, shift, words):
    new = churn(2400, 2)
    risk = expit(slope * logit(shipped.predict_proba(new)[:, 1]) + shift)
    line = line_of(predict(new.assign(churn=(rng.random(2400) < risk) * 1)), "Calibration")
    assert "falls short" in line and words in line


def test_the_calibration_of_several_classes_is_checked(predict, rng):
    def table(rows, offsets):
        X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
        chances = softmax(X.to_numpy() + offsets, axis=1)
        return X.assign(y=np.array(["p", "q", "r"])[(rng.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)])

    ts.cross_validate("linear", table(2000, 0), "y", cv=5).finalize(calibrate=True).save("m.pkl")
    assert "agrees" in line_of(predict(table(3000, 0)), "Calibration")
    assert 'falls short of the promise: probabilities of "q"' in predict(table(3000, [0, 1, 0]))


def test_copies_of_a_few_rows_in_groups_or_in_time_are_no_evidence_against_the_promise(predict, churn):
    for role in ("groups", "time"):
        study = ts.cross_validate("linear", churn(2000, 0).assign(unit=np.arange(2000)), "churn", **{role: "unit"})
        study.finalize(calibrate=True).save("m.pkl")
        few = churn(40, 3).assign(unit=np.arange(40))
        few["churn"] = few["churn"] | (few["unit"] % 6 == 0)
        copies = few.loc[few.index.repeat(100)]
        assert "falls short" not in line_of(predict(copies), "Calibration")
        assert "falls short" in line_of(predict(copies.drop(columns="unit")), "Calibration")


def test_the_metrics_share_one_error_rate_but_intervals_apart_never_agree():
    def falls_short(count, now):
        metrics = [find_metric(name) for name in ("recall", "precision", "f1", "accuracy", "roc_auc")[:count]]
        expected = Expected({metric.name: ts.Estimate(0.8, 0.75, 0.85) for metric in metrics})
        promise = Promise("binary", "y", 1, expected, (), 0.95, None)
        return "falls short" in next(promise.verdicts(dict.fromkeys(metrics, now), metrics)).sentence

    # The gap is 2.2 standard errors, and five metrics need 2.58.
    assert falls_short(1, ts.Estimate(0.72, 0.67, 0.77)) and not falls_short(5, ts.Estimate(0.72, 0.67, 0.77))
    assert falls_short(5, ts.Estimate(0.745, 0.744, 0.746))


def test_a_tuned_metric_is_checked(predict, churn):
    ts.cross_validate("linear", churn(2000, 0), "churn", cv=5).finalize(maximize="mcc").save("m.pkl")
    assert "agrees" in line_of(predict(churn(2000, 1)), "MCC")


def test_the_calibration_check_allows_for_groups_also_beside_time(rng):
    patients, visits = np.arange(100).repeat(20), np.tile(np.arange(20), 100)
    alarms = 0
    for _ in range(30):
        risks = rng.uniform(0.2, 0.8, 100)[patients]
        truth = rng.random(100)[patients] < risks
        data = read_predictions(
            truth, PredictionInputs(y_score=risks), TaskOptions(), RowInputs(groups=patients, time=visits)
        )
        alarms += "falls short" in calibration_verdict(data, 2000).sentence
    assert alarms <= 1


def test_predict_answers_first(predict, churn, shipped):
    def first_line(table):
        return predict(table).splitlines()[0]

    new = churn(2400, 2)
    assert first_line(new) == "The model keeps its promise, as far as 2,400 rows can show."
    assert first_line(new.assign(churn=new.churn.to_numpy()[::-1])).startswith(
        "The model does not keep its promise on 2,400 rows. It fails on: Cost per row, ROC AUC"
    )
    assert first_line(new.drop(columns="churn")).endswith('was not checked, since the table has no column "churn".')


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ((Outcome.UNCHECKED, Outcome.UNCHECKED), "The promise could not be checked on 90 rows."),
        ((Outcome.KEPT, Outcome.UNCHECKED), "The model keeps its promise, as far as 90 rows can show. Not checked: b."),
        (
            (Outcome.KEPT, Outcome.CHANGED),
            "The model scores as promised, as far as 90 rows can show, but this has changed: b.",
        ),
        ((Outcome.BROKEN, Outcome.UNCHECKED), "The model does not keep its promise on 90 rows. It fails on: a."),
    ],
)
def test_the_answer_claims_no_more_than_was_checked(outcomes, expected):
    assert answer([Verdict(name, outcome, "") for name, outcome in zip("ab", outcomes, strict=True)], 90) == expected


def test_a_handful_of_rows_does_not_show_that_the_promise_is_kept():
    kept = [Verdict("Recall", Outcome.KEPT, "")]
    assert answer(kept, 3) == "Nothing contradicts the model's promise, but 3 rows can show very little."


def test_a_promised_range_at_a_stricter_level_is_not_given_the_plain_level(predict, churn):
    study = ts.cross_validate("linear", churn(2000, 0), "churn", cv=5, confidence=0.9)
    study.finalize(maximize="mcc").save("m.pkl")
    key = line_of(predict(churn(2000, 1)), "Brackets")
    assert key == "Brackets hold 90% intervals, but a promised range may be wider to allow for tuning or refitting."


def test_predict_fits_one_screen_however_many_columns_moved(cli, predict, rng):
    table = pd.DataFrame(rng.normal(size=(300, 40))).add_prefix("x")
    table["y"] = (table.x0 > 0) * 1
    ts.cross_validate("linear", table, "y", cv=3).finalize().save("m.pkl")
    out = predict((table + 3).assign(y=table.y))
    everything = cli("predict", "m.pkl", "new.csv", "--output", "out.csv", "--details").out
    assert len(out.splitlines()) <= 30 and everything.count("has moved") == 40
    assert f"Add --details for {everything.count('Column ') - out.count('Column ')} more warnings" in out


def predicted_json(cli, table):
    table.to_csv("new.csv", index=False)
    ran = cli("predict", "m.pkl", "new.csv", "--output", "out.csv", "--json")
    assert ran.status == 0, ran.err
    return json.loads(ran.out, parse_constant=pytest.fail)


def test_predict_as_json_gives_the_figures_of_the_text(cli, predict, shipped, churn):
    table = churn(1500, 1)
    text = predict(table)
    data = predicted_json(cli, table)
    flagged = shipped.predict(table) == shipped.positive
    is_positive = (table.churn == shipped.positive).to_numpy()
    assert (data["rows"], data["checked_rows"], data["flagged"]) == (1500, 1500, flagged.sum())
    assert (data["flagged_share"], data["threshold"]) == (approx(flagged.mean()), shipped.threshold)
    assert (data["outcome"], data["summary"], data["moved"]) == ("kept", text.splitlines()[0], [])
    cost, *_, calibration = data["checks"]
    assert all(check["sentence"] in text for check in data["checks"])
    assert cost["observed"]["value"] == approx(np.mean((flagged & ~is_positive) + 5 * (~flagged & is_positive)))
    assert (cost["metric"], cost["promised"]) == ("cost", vars(shipped.expected["cost"]))
    assert calibration["observed"]["value"] == approx(is_positive.mean())
    assert '"Agrees with" means that the gap could be chance, since both figures are estimates.' in text


def test_predict_as_json_names_what_went_wrong(cli, rng):
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]).assign(y=lambda rows: 2 * rows.a + rows.b)
    ts.cross_validate("linear", table.assign(y=table.y + rng.normal(size=300)), "y", cv=3).finalize().save("m.pkl")
    table.loc[0, "b"] = -9999
    data = predicted_json(cli, table.assign(a=table.a + 3))
    assert (data["outcome"], data["flagged"], [move["column"] for move in data["moved"]]) == ("broken", None, ["a"])
    assert any(oddity.startswith('Column "b" has an implausible value') for oddity in data["oddities"])
    data = predicted_json(cli, table.drop(columns="y"))
    assert (data["outcome"], data["checks"], data["checked_rows"]) == ("unchecked", [], 0)
