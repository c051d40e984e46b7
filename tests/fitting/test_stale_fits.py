"""A fit is reused if, and only if, it would come out the same."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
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
        model = user_code({"model.py": source, "helper.py": helper, "slope.csv": str(k)})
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
