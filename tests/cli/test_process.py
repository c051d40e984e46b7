"""Outputs, workers, crashes and the console."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import matplotlib
import pandas as pd
import pytest

import truescore as ts

CV, SEARCH = "cv t.csv --target y --model model.py:model", "search t.csv --target y --model model.py:model --grid C=1,2"

EVALUATE = "-m truescore evaluate t.csv --truth y --score p"

MODEL = """import os, pathlib, shutil, signal, time
from sklearn.linear_model import LogisticRegression
class Mine(LogisticRegression):
    def fit(self, X, y):
        {}
        return super().fit(X, y)
model = Mine()
"""

FORK = """import multiprocessing, numpy, truescore as ts
from sklearn.linear_model import LogisticRegression
X = numpy.random.default_rng(0).normal(size=(300, 4))
def score(_):
    try:
        return ts.{}["accuracy"].value
    except ts.InputError:
        return None
right = score(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert right is not None and pool.map_async(score, [0]).get(8)[0] in (right, None)
"""

THREADED = """import joblib, warnings, truescore as ts
from sklearn.datasets import load_iris
from model import model
with joblib.parallel_config(backend="threading"):
    for _ in range(10):
        ts.search(model, {"C": [1, 2]}, *load_iris(return_X_y=True), cv=2, nested=False, n_jobs=2)
warnings.warn("still heard")
"""


@pytest.fixture(autouse=True)
def table(empty_folder, y, p):
    pd.DataFrame({"y": y, "p": p}).to_csv("t.csv", index=False)


def test_an_output_does_not_overwrite_the_models_source(command):
    """It is an input, like the table."""
    Path("model.py").write_text(source := MODEL.format("pass"))
    ran = command(f"{SEARCH} --jobs 1 --save-model model.py")
    assert ran.refused and Path("model.py").read_bytes() == source.encode()


def test_one_failed_save_does_not_cancel_the_others(command):
    """The folder of the first output vanishes during the run."""
    Path("out").mkdir()
    Path("model.py").write_text(MODEL.format("shutil.rmtree('out', ignore_errors=True)"))
    command(f"{CV} --jobs 1 --save-predictions out/p.csv --save-folds folds.csv --html page.html")
    assert Path("folds.csv").exists() and Path("page.html").exists()


def test_a_read_only_folder_is_refused_before_any_fit(python):
    """No work is lost."""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("no folder is read-only to root")
    Path("out").mkdir(0o555)
    Path("model.py").write_text(MODEL.format("pathlib.Path('fitted').touch()"))
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    ran = python(f"-m truescore {CV} --jobs 1 --save-predictions out/p.csv", prefix=as_a_user)
    assert ran.refused, ran.err
    assert not Path("fitted").exists()


@pytest.mark.slow
def test_a_crashing_model_does_not_kill_the_command(python):
    """With the default --jobs too, a segmentation fault is a failed fit."""
    Path("model.py").write_text(MODEL.format("os.kill(os.getpid(), signal.SIGSEGV)"))
    ran = python(f"-m truescore {CV} --model linear --folds 2 --json")
    assert ran.refused or "failed-fits" in [finding["code"] for finding in ran.json["findings"]]


@pytest.mark.slow
def test_workers_end_when_the_command_is_killed(python):
    """The first fit kills the command, and each shows for 30 seconds that its worker is alive."""
    beat = "[(pathlib.Path('alive').touch(), time.sleep(0.1)) for _ in range(300)]"
    kill = "os.path.exists('alive') or (open('alive', 'w'), os.kill(int(os.environ['COMMAND_PID']), signal.SIGKILL))"
    Path("model.py").write_text(MODEL.format(f"{kill}; {beat}"))
    assert python(f"-m truescore {SEARCH} --jobs 2").status == -9
    deadline = time.time() + 8
    while time.time() - Path("alive").stat().st_mtime < 2:
        assert time.time() < deadline, "a worker outlived the command"
        time.sleep(0.2)


@pytest.mark.parametrize(
    "call",
    ["evaluate(['no', 'yes'] * 20, ['no'] * 40)", "cross_validate(LogisticRegression(), X, X[:, 0] > 0)"],
    ids=["evaluate", "cross_validate"],
)
def test_a_forked_child_does_not_hang(python, call):
    """It gives the parent's value, or refuses."""
    Path("fork.py").write_text(FORK.format(call))
    ran = python("fork.py")
    assert ran.status == 0, ran.err[-200:]


@pytest.mark.slow
def test_a_search_in_threads_leaves_warnings_on(python):
    """The caller's own warnings are still shown afterwards."""
    Path("model.py").write_text(MODEL.format("time.sleep(0.01 * self.C)"))
    Path("threads.py").write_text(THREADED)
    ran = python("threads.py")
    assert ran.status == 0, ran.err
    assert "still heard" in ran.err


def test_pages_drawn_in_threads_equal_those_drawn_in_turn(X, y):
    """matplotlib's settings are left alone too."""
    results = [ts.evaluate(y, y_score=X[:, k]) for k in range(2)]
    with matplotlib.rc_context():
        for k in range(2):
            results[k].save_html(f"serial{k}.html")
        before = dict(matplotlib.rcParams)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda k: results[k].save_html(f"thread{k}.html"), range(2)))
        assert dict(matplotlib.rcParams) == before
    assert all(Path(f"serial{k}.html").read_bytes() == Path(f"thread{k}.html").read_bytes() for k in range(2))


def test_one_job_means_one_thread_in_lightgbm(X, y):
    """Also in a subclass."""

    class Mine(lightgbm.LGBMClassifier):
        def fit(self, X, y):
            assert super().fit(X, y).booster_.params["num_threads"] == 1, "it uses every core"
            return self

    assert ts.cross_validate(Mine(n_estimators=5, verbose=-1), X, y, n_jobs=1)["roc_auc"].value > 0.7


def test_a_western_console_gets_no_question_marks(python):
    """Redirected output on Windows is in cp1252, which lacks box lines and the minus sign."""
    ran = python(f"{EVALUATE} --score again=p", PYTHONIOENCODING="cp1252")
    assert ran.status == 0 and "??" not in ran.out and " ? " not in ran.out


def test_a_message_quotes_the_users_text_unchanged(command):
    """A column named `y`, with its backticks, is not a flag."""
    Path("t.csv").write_text("`y`,p\n1,0.5\n0,0.2\n")
    assert "`y`" in command("cv t.csv --target absent").err


def test_an_output_overwrites_no_input_under_another_name(cli):
    Path("helper.py").write_text("C = 1")
    Path("model.py").write_text("import helper\n" + MODEL.format("pass"))
    os.link("t.csv", "same.csv")
    for flags in "--html helper.py", "--html same.csv", "--html kept --cache kept", "--html a --save-folds ./a":
        cli(*f"{CV} --jobs 1 {flags}".split()).refused("would overwrite")


def test_a_page_does_not_overwrite_the_redirected_output(python):
    assert python(f"{EVALUATE} --html stdout").refused


def test_a_model_with_a_cached_helper_reaches_workers_and_its_file(command, python):
    helper = "import functools\n@functools.lru_cache\ndef helper(): return 1\n"
    Path("model.py").write_text(helper + MODEL.format("helper()"))
    assert command(f"{SEARCH} --jobs 1 --save-model m.pkl").status == 0
    Path("load.py").write_text("import pickle; pickle.load(open('m.pkl', 'rb'))")
    assert python("load.py").status == 0


def test_the_command_leaves_the_collector_running_and_numpy_whole(python):
    """Both are held back only while truescore is imported."""
    checks = "assert gc.isenabled(); numpy.testing.assert_equal(1, 1); from numpy.f2py import get_include"
    Path("model.py").write_text("import gc, numpy\n" + MODEL.format(checks))
    ran = python(f"-m truescore {CV} --jobs 1 --folds 2 --json")
    assert ran.status == 0 and "failed-fits" not in [finding["code"] for finding in ran.json["findings"]]
