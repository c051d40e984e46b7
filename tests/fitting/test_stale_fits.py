"""A fit is reused if, and only if, it would come out the same."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import truescore as ts

MODEL = """import functools, json, os, sys, types
from concurrent import futures
from sklearn.base import BaseEstimator, RegressorMixin
{setup}
class Mine(RegressorMixin, BaseEstimator):
    def __init__(self, shift=0):
        self.shift = shift
    def fit(self, X, y):
        self.slope_ = float({slope})
        return self
    def predict(self, X):
        return X[:, 0] * self.slope_ + self.shift
    {member}
model = Mine()
"""

HELPER = "import pandas\nSLOPE = 2\ndef load(path): return pandas.read_csv(path)\ndef slope(): return 2"

# The slope's expression, and the code above the class. What they read changes between two runs; the source does not.
CHANGING = {
    "built variable name": ("os.environ[f'APP_{NAME}']", "NAME = 'SLOPE'"),
    "argv": ("sys.argv[-1]", ""),
    "lazy frame": ("TABLE.collect().item()", "import polars\nTABLE = polars.scan_csv('slope.csv', has_header=False)"),
    "parquet file": ("pq.ParquetFile('slope.parquet').read()[0][0].as_py()", "import pyarrow.parquet as pq"),
    "file in a thread": ("futures.ThreadPoolExecutor().submit(lambda: json.load(open('slope.csv'))).result()", ""),
    "folder": ("len(os.listdir('parts'))", ""),
    "patched library": ("Ridge().slope()", "import helper\nfrom sklearn.linear_model import Ridge"),
    "module __getattr__": ("helper.k", "import helper"),
    "dunder global": ("helper.__slope__", "import helper"),
    "sys.modules": ("sys.modules['helper'].SLOPE", "import helper"),
    "frame attrs": ("T.attrs['k']", "import pandas\nT = pandas.DataFrame()\nT.attrs['k'] = sys.argv[-1]"),
    "dropped state": ("c.k", "class C:\n    def __getstate__(self): return {}\nc = C()\nc.k = sys.argv[-1]"),
}

# Likewise, with a member of the class. Nothing changes.
HARMLESS = {
    "pydantic": ("config.k", "import pydantic\nclass C(pydantic.BaseModel):\n    k: int = 2\nconfig = C()", ""),
    "unrelated loader": ("helper.slope()", "import helper", ""),
    "eval method": ("self.eval()", "", "def eval(self): return 2"),
    "read_depth": ("self.read_depth", "", "read_depth = 2"),
    "available_if": ("self.k()", "from sklearn.utils.metaestimators import *", "k = available_if(bool)(lambda _: 2)"),
    "lru_cache": ("k()", "@functools.lru_cache\ndef k(): return 2", ""),
    "numba": ("k()", "import numba\n@numba.njit\ndef k(): return 2", ""),
    "attribute dict": ("config.k", "class Config(dict):\n    __getattr__ = dict.get\nconfig = Config(k=2)", ""),
    "mapping proxy": ("config['k']", "config = types.MappingProxyType({'k': 2})", ""),
}


def test_pipelines_of_the_same_lambdas_in_another_order_differ(p):
    """Steps (f, g, f) are not steps (f, g, g)."""
    f, g, X = lambda x: x**2, lambda x: np.log1p(x), 3 * p[:, None]
    for steps in (f, g, f), (f, g, g):
        model = make_pipeline(*map(FunctionTransformer, steps), LinearRegression())
        right = cross_val_score(model, X, p, cv=KFold(5)).mean()
        assert ts.cross_validate(model, X, p, cv=KFold(5), cache="cache")["r2"].value == pytest.approx(right)


@pytest.mark.parametrize("kind", CHANGING)
def test_a_changed_outside_input_is_not_served_stale(user_code, monkeypatch, tmp_path, X, kind):
    """With a slope of k and a truth of x, MAE is (k - 1) times the mean of |x|."""
    source = MODEL.format(slope=CHANGING[kind][0], setup=CHANGING[kind][1], member="")
    monkeypatch.setattr(Ridge, "slope", None, raising=False)
    for k in 2, 3:
        monkeypatch.setenv("APP_SLOPE", str(k))
        monkeypatch.setattr("sys.argv", ["train.py", str(k)])
        pd.DataFrame({"k": [k]}).to_parquet("slope.parquet")
        for part in range(k):
            (tmp_path / "parts" / str(part)).mkdir(parents=True, exist_ok=True)
        helper = {
            "patched library": f"from sklearn.linear_model import Ridge\nRidge.slope = lambda self: {k}",
            "module __getattr__": f"def __getattr__(name):\n    if name == 'k': return {k}\n    raise AttributeError",
            "dunder global": f"__slope__ = {k}",
        }.get(kind, f"SLOPE = {k}")
        model = user_code({"model.py": source, "helper.py": helper, "slope.csv": f"{k}\n"})
        study = ts.cross_validate(model, X, X[:, 0], cache="cache")
        assert study["mae"].value == pytest.approx((k - 1) * np.abs(X[:, 0]).mean()), k


@pytest.mark.parametrize("kind", HARMLESS)
def test_a_harmless_model_is_cached(user_code, X, kind):
    """Of 12 fits, a rerun may repeat one a candidate as a check. The final refit always runs."""
    if kind == "pydantic":
        pytest.importorskip("pydantic")
    slope, setup, member = HARMLESS[kind]
    for _ in range(2):
        model = user_code({"model.py": MODEL.format(slope=slope, setup=setup, member=member), "helper.py": HELPER})
        found = ts.search(model, {"shift": [0, 1, 2, 3]}, X, X[:, 0], cv=3, nested=False, cache="cache")
    assert found.fits.run <= 5 and found.fits.reused >= 8


def test_an_outside_input_of_one_losing_candidate_is_not_served_stale(user_code, monkeypatch, X):
    """Only the third candidate reads the variable, and on the second run it is the best."""
    slope, setup = "os.environ[f'APP_{NAME}'] if self.shift == 0.02 else 2", "NAME = 'SLOPE'"
    for k in 3, 1:
        monkeypatch.setenv("APP_SLOPE", str(k))
        model = user_code({"model.py": MODEL.format(slope=slope, setup=setup, member="")})
        found = ts.search(model, {"shift": [0, 0.01, 0.02, 0.03]}, X, X[:, 0], cv=3, nested=False, cache="cache")
    assert found.best_params == {"shift": 0.02}


def test_a_check_vouches_only_for_fits_of_the_same_run(user_code, monkeypatch, X):
    """The second run stores other folds after a change. One of those being right says nothing of the first run's."""
    model = user_code({"model.py": MODEL.format(slope="os.environ['APP_SLOPE']", setup="", member="")})
    splits = list(KFold(4).split(X))
    for k, cv in (2, splits[2:]), (3, splits[:2]), (3, splits):
        monkeypatch.setenv("APP_SLOPE", str(k))
        study = ts.cross_validate(model, X, X[:, 0], cv=cv, cache="cache")
    assert study["mae"].value == approx(2 * np.abs(X[:, 0]).mean())
    assert "dropped" in " ".join(study.notes)


def test_an_equal_score_does_not_vouch_for_the_drop_ins_other_folds(user_code, monkeypatch, X):
    """In the first fold, every slope has the same sign of error."""
    model = user_code({"model.py": MODEL.format(slope="os.environ['APP_SLOPE']", setup="", member="")})
    target = np.where(np.arange(300) < 100, 100, 2.5 * X[:, 0])
    scoring = make_scorer(lambda truth, predicted: np.mean(predicted < truth))
    for k in 2, 3:
        monkeypatch.setenv("APP_SLOPE", str(k))
        found = ts.GridSearchCV(model, {"shift": [0]}, cv=KFold(3), scoring=scoring, cache="cache").fit(X, target)
    assert found.best_score_ == approx(np.mean(3 * X[:, 0] < target))


def test_documents_that_a_library_reads_from_files_are_not_served_stale(tmp_path, y):
    paths = [str(tmp_path / f"{row}.txt") for row in range(40)]
    model = make_pipeline(CountVectorizer(input="filename"), LogisticRegression())
    for words, right in (["good", "bad"], 1), (["same", "same"], 0.5):
        for path, label in zip(paths, y, strict=False):
            Path(path).write_text(words[label])
        assert ts.cross_validate(model, paths, y[:40], cv=2, cache="cache")["roc_auc"].value == right


def test_a_patched_library_estimator_is_not_served_stale(monkeypatch, X):
    ts.cross_validate(Ridge(), X, X[:, 0], cache="cache")
    monkeypatch.setattr(Ridge, "predict", lambda self, X: X[:, 0] + 1, raising=False)
    assert ts.cross_validate(Ridge(), X, X[:, 0], cache="cache")["mae"].value == approx(1)


LOOKS_UP = """import numpy as np
from sklearn import linear_model, pipeline, preprocessing
def look_up(ids): return np.load("side.npy")[ids[:, 0].astype(int), None]
model = pipeline.make_pipeline(preprocessing.FunctionTransformer(look_up), linear_model.Ridge())
"""


@pytest.mark.parametrize("held_out", [False, True])
def test_a_change_in_rows_that_the_first_fit_never_sees_is_noticed(user_code, rng, held_out):
    model, side, time = user_code({"model.py": LOOKS_UP}), rng.normal(size=300), np.arange(300)
    ids, target = time[:, None].astype(float), side + rng.normal(size=300) / 10

    def rmse(cache):
        if held_out:
            return ts.search(model, {"alpha": [1]}, ids, target, time=time, test_size=0.2, cache=cache).expected.value
        return ts.cross_validate(model, ids, target, time=time, cache=cache)["rmse"].value

    np.save("side.npy", side)
    before = rmse("cache")
    np.save("side.npy", np.where(time < 260, side, 0))
    assert rmse("cache") == rmse(None) > 2 * before
