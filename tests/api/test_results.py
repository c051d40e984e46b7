import json
import pickle

import numpy as np
import pytest
from samples import binary
from sklearn import metrics as sk
from sklearn.svm import SVC

import truescore as ts
from truescore.formulas.registry import METRICS

Y, P = binary(200)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ts.evaluate(Y, y_score=P, fold=np.arange(200) % 4, by={"p": P}, metrics=["f3", "roc_auc"]),
        lambda: ts.choose_threshold(Y, P, costs={"fp": 1, "fn": 2}),
        lambda: ts.cross_validate("linear", P[:, None], Y),
        lambda: ts.search("linear", None, P[:, None], Y),
    ],
)
def test_results_pickle(make):
    result = make()
    again = pickle.loads(pickle.dumps(result))
    assert (again.to_dict(), again["npv"]) == (result.to_dict(), result["npv"])


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(_, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    found = ts.search("linear", {"C": [1]}, P[:, None], Y)
    (tmp_path / "model.pkl").write_text("old")
    monkeypatch.setattr("cloudpickle.dump", fail)
    with pytest.raises(ts.InputError, match="No space left"):
        found.save_model(tmp_path / "model.pkl")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def reloaded(result):
    result.save_json("result.json")
    return ts.load("result.json")


def test_a_loaded_threshold_study_and_search_have_their_own_attributes():
    cut = ts.choose_threshold(Y, P, maximize="f1")
    assert (reloaded(cut).value, reloaded(cut).expected) == (cut.value, cut.expected)
    study = ts.cross_validate("linear", P[:, None], Y, learning_curve=True)
    assert reloaded(study).learning_curve.equals(study.learning_curve)
    found = ts.search("linear", {"C": [0.01, 1]}, P[:, None], Y)
    loaded = reloaded(found)
    assert (loaded.best_params, loaded.expected, loaded["f1"]) == (found.best_params, found.expected, found["f1"])
    assert loaded.candidates.equals(found.candidates)
    assert loaded.importances.equals(found.importances)
    assert loaded.check("roc_auc>0.6") == found.check("roc_auc>0.6")


def test_a_loaded_result_refuses_what_it_does_not_hold():
    loaded = reloaded(ts.evaluate(Y, y_score={"a": P, "b": P**2, "c": P**3}, metrics="accuracy"))
    with pytest.raises(ts.InputError, match="only accuracy"):
        loaded["a", "f1"]
    many = reloaded(ts.evaluate(Y, y_score={f"m{power}": P**power for power in range(1, 12)}, metrics="brier_score"))
    with pytest.raises(ts.InputError, match="does not hold this comparison"):
        many.compare("m10", "m11")["brier_score"]
    unnested = reloaded(ts.search("linear", {"C": [1]}, P[:, None], Y, nested=False))
    with pytest.raises(ts.InputError, match="nested=False"):
        unnested.require("roc_auc>0.5")


def test_a_loaded_results_gate_stays_closed():
    leaky = reloaded(ts.cross_validate("linear", np.column_stack([Y, P]), Y))
    assert [leaky.check("roc_auc>0.9", accept=accept)[0].result for accept in (None, "leaky-column")] == [
        "not shown",
        "holds",
    ]
    failed = reloaded(ts.cross_validate({"good": SVC(), "bad": SVC(C=-1)}, P[:, None], Y))
    assert failed.check("accuracy>0.5")[0].result == "not shown"


def test_an_infinite_bound_is_loaded_as_infinite():
    weights = [1] * 11 + [9]
    ev = ts.evaluate(np.arange(12.5, 24), np.zeros(12), sample_weight=weights, metrics="median_absolute_error")
    assert reloaded(ev)["median_absolute_error"].high == ev["median_absolute_error"].high == np.inf


def test_a_models_error_in_a_released_document_stays_off_the_page(tmp_path):
    document = ts.cross_validate({"good": SVC(), "bad": SVC(C=-1)}, P[:, None], Y).to_dict()
    del document["findings"][0]["private"]
    (tmp_path / "old.json").write_text(json.dumps(document))
    assert "InvalidParameterError" in repr(ts.load("old.json"))
    assert "InvalidParameterError" not in ts.load("old.json").to_html()


def test_the_tables_that_a_result_hands_out_are_copies():
    study = ts.cross_validate("linear", P[:, None], Y, cv=2)
    study.predictions.drop_in_place("y_true")
    assert "y_true" in study.predictions.columns


def test_a_loaded_result_checks_a_rule_on_a_custom_metric_that_is_no_longer_known(monkeypatch):
    own = ts.metrics.custom(sk.accuracy_score, needs="labels", best="higher", name="hits")
    assert ts.metrics.hits(Y, y_pred=Y) == 1
    loaded = reloaded(ts.evaluate(Y[:30], Y[:30], metrics=[own], intervals=None))
    monkeypatch.delitem(METRICS, "hits")
    assert loaded.check("hits>0.5")[0].value == 1


def test_classes_that_differ_only_in_case_are_named():
    labels = np.array(["cat", "dog", "Dog "])[np.arange(200) % 3]
    for result in (ts.evaluate(labels, labels), ts.cross_validate("linear", P[:, None], labels, cv=2)):
        assert "differ only in case or padding" in result.notes[0]
