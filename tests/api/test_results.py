import pickle

import numpy as np
import pytest
from samples import binary

import truescore as ts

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
