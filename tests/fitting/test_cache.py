import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import truescore as ts
from truescore.fitting.fingerprint import fingerprint

X, Y = datasets.make_classification(90, 4, random_state=0)
SLOW = """
import os, time
from sklearn.linear_model import LogisticRegression

class Slow(LogisticRegression):
    def fit(self, X, y):
        print("fitting")
        time.sleep(0.05)
        if self.C == 13:
            os._exit(1)
        return super().fit(X, y)
"""


@pytest.fixture
def run(tmp_path):
    def search(model=None, grid=(0.1, 1), features=X, y=Y, **options):
        return ts.search(
            model or LogisticRegression(),
            {"C": list(grid)},
            features,
            y,
            **{"cv": 3, "cache": tmp_path / "cache", **options},
        )

    return search


def counts(found):
    return found.fits.run, found.fits.reused


def test_only_what_is_new_is_fitted(run, tmp_path):
    first, again, uncached = run(), run(), run(cache=None)
    assert (counts(first), counts(again)) == ((13, 0), (1, 12))
    assert first.to_dict()["metrics"] == again.to_dict()["metrics"] == uncached.to_dict()["metrics"]
    assert (counts(run(grid=(0.1, 1, 10))), counts(run(scoring="f1")), counts(run(nested=False))) == (
        (7, 12),
        (1, 12),
        (1, 6),
    )
    assert (tmp_path / "cache/.gitignore").read_text() == "*\n"
    assert not (tmp_path / "cache").stat().st_mode & 0o077
    assert all(np.load(path, allow_pickle=False)["0.0"].dtype != object for path in tmp_path.rglob("*.npz"))


@pytest.mark.parametrize("model", ["linear", "boosting", "forest", "svm"])
@pytest.mark.slow
def test_fresh_workers_store_the_built_in_models_fits(model, tmp_path):
    get_reusable_executor().shutdown()
    table = pd.DataFrame(X).assign(town=["a", "b", "c"] * 30, day=pd.date_range("2024", periods=90, tz="Asia/Seoul"))
    ts.cross_validate(model, table, Y, cv=2, n_jobs=2, cache=tmp_path)
    assert len(list(tmp_path.rglob("*.npz"))) == 2


def test_no_change_reuses_a_stale_fit(run, monkeypatch):
    run()
    changed = X.copy()
    changed[5, 1] += 1e-12
    for options in (
        {"features": changed},
        {"y": Y[::-1]},
        {"random_state": 1},
        {"sample_weight": Y + 1},
        {"model": LogisticRegression(tol=0.1)},
    ):
        assert run(**options).fits.reused == 0
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    assert run().fits.reused == 0


CODE = """
import functools, os
FACTOR, TABLE = 2, {"a": [1]}
def helper(x, power=1): return x ** power + 3
def make(shift): return lambda x: x + shift
closure = make(4)
class Base:
    scale = [5]
    @staticmethod
    def static(): return 6
    @property
    def prop(self): return 7
class Model(Base):
    def fit(self, x):
        x = helper(x) * FACTOR + closure(x) + TABLE["a"][0]
        return sum(v + 8 for v in x) + float(os.environ.get("GAIN", 9))
"""


def print_of(code):
    exec(code, scope := {"__name__": "users_code"})
    return fingerprint(scope["Model"]())


@pytest.mark.parametrize("old", ["= 2", "[1]", "=1)", "+ 3", "(4)", "[5]", "n 6", "n 7", "+ 8"])
def test_any_edit_to_the_users_code_changes_the_fingerprint(old):
    assert print_of(CODE) == print_of("# A comment moves every line.\n" + CODE)
    assert print_of(CODE) != print_of(CODE.replace(old, "".join("0" if c.isdigit() else c for c in old)))


def test_only_library_code_is_proven_by_its_fingerprint():
    assert (print_of(CODE).is_proof, fingerprint(make_pipeline(StandardScaler())).is_proof) == (False, True)


def test_fingerprints_see_set_output_but_not_memory_layout():
    assert fingerprint(StandardScaler()) != fingerprint(StandardScaler().set_output(transform="pandas"))
    assert fingerprint(pd.DataFrame(X)) == fingerprint(
        pd.concat([pd.DataFrame(X[:, :2]), pd.DataFrame(X[:, 2:])], axis=1, ignore_index=True)
    )
    functions = (np.mean, np.median, np.log1p, np.sqrt, abs, sum, str.lower, str.upper, pd.isna, pd.notna)
    assert len(set(map(fingerprint, functions))) == len(functions)


def test_a_model_that_reads_a_file_is_checked(run, tmp_path):
    np.savetxt(path := str(tmp_path / "gain.txt"), [2.0])
    model = make_pipeline(FunctionTransformer(lambda x: x * np.loadtxt(path)), LogisticRegression())
    run(model)
    assert counts(run(model)) == (3, 10)
    np.savetxt(path, [3.0])
    assert counts(found := run(model)) == (13, 0)
    assert "came out differently" in " ".join(found.notes)
    assert counts(run(model)) == (3, 10)


def test_a_damaged_entry_is_refitted(run, tmp_path):
    first = run()
    one, two, three, *_ = tmp_path.rglob("*.npz")
    one.write_bytes(one.read_bytes()[:100])
    two.write_bytes(two.read_bytes()[:900] + b"\xff" * 40 + two.read_bytes()[940:])
    three.write_bytes(b"")
    assert (counts(again := run()), again.expected) == ((4, 9), first.expected)


def test_a_full_disk_does_not_lose_the_result(run, monkeypatch, tmp_path):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    assert (found := run()).expected == run(cache=None).expected
    assert "No space left" in " ".join(found.notes)
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.fixture
def start(tmp_path):
    pl.DataFrame(X).with_columns(y=Y).write_csv(tmp_path / "t.csv")
    (tmp_path / "slow.py").write_text(SLOW)

    def started(grid, *flags):
        command = [
            sys.executable,
            "-m",
            "truescore",
            "search",
            "t.csv",
            "--target=y",
            "--model=slow.py:Slow",
            "--folds=3",
            "--json",
            f"--grid=C={grid}",
            *flags,
        ]
        # A background job inherits an ignored SIGINT.
        return subprocess.Popen(
            command,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return started


def finished(process):
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return json.loads(out)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_search_resumes(start, tmp_path, how):
    grid = "1,2,3,4,5,6,7,8"
    process = start(grid, "--jobs=1")
    while len(list(tmp_path.rglob("*.npz"))) < 5 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(how)
    err = process.communicate()[1]
    assert how == signal.SIGKILL or ("Best so far: C=" in err and "Traceback" not in err and process.returncode == 130)
    stored = len(list(tmp_path.rglob("*.npz")))
    assert 5 <= stored < 48
    # One stored fit of each candidate is repeated.
    checks = min(stored, 8)
    assert finished(start(grid))["search"]["fits"] == {"run": 49 - stored + checks, "reused": stored - checks}


@pytest.mark.slow
def test_two_searches_share_a_cache(start, cli):
    one, two = map(finished, [start("1,2,3"), start("1,2,3")])
    assert one["metrics"] == two["metrics"]
    Path(".truescore/mine.txt").write_text("keep")
    assert cli("cache", "--json").json["fits"] == 18
    assert "Removed 18" in cli("cache", "clear").out
    assert (cli("cache", "--json").json["fits"], os.path.exists(".truescore/mine.txt")) == (0, True)


@pytest.mark.slow
def test_a_dying_worker_costs_only_its_own_fit(start):
    found = finished(start("1,13", "--jobs=2", "--no-nested", "--folds=2"))
    assert [candidate["score"] is None for candidate in found["search"]["candidates"]] == [False, True]
    assert found["findings"][0]["message"].startswith("2 of 4 fits")
