import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path
from textwrap import dedent

# Tests run side by side, and idle OpenMP threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from scipy.special import expit

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Each thread reserves address space, which counts against the memory cap.
THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2", "MALLOC_ARENA_MAX": "1"}
CAPPED = ["sh", "-c", 'ulimit -c 0; ulimit -v 3000000; export COMMAND_PID=$$; exec "$@"', "-", sys.executable]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data is not in this clone: several of its files are GPL")
    return folder


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def value(self, metric, model=None):
        return next(m["value"] for m in self.json["metrics"] if m["metric"] == metric and model in (None, m["model"]))

    def refused(self, *words):
        assert self.status == 2, self.err + self.out
        assert "Traceback" not in self.err
        assert not self.out
        for word in words:
            assert word in self.err


class Answer(Ran):
    """For input that may be ambiguous: it must give the right value, or be refused."""

    @property
    def refused(self):
        return self.status == 2 and "Traceback" not in self.err

    @property
    def json(self):
        assert self.status == 0, f"exit {self.status}: {self.err}"
        return super().json


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "argv", ["truescore"])
    yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process."""
    from truescore.cli.main import main

    def run(*arguments):
        sys.argv = ["truescore", *map(str, arguments)]
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def command(cli):
    """`cli` on the words of `line`, then `more` as they are, then --json."""
    return lambda line, *more: Answer(**vars(cli(*line.split(), *more, "--json")))


@pytest.fixture
def python():
    """Runs Python in a new process with 3 GB and a time limit. What it leaves running ends with the test."""
    started = []

    def run(line, timeout=90, prefix=(), **env):
        command = [*prefix, *CAPPED, *line.split()]
        with open("stdout", "wb") as out, open("stderr", "wb") as err:
            env = os.environ | THREADS | env
            started.append(subprocess.Popen(command, stdout=out, stderr=err, env=env, start_new_session=True))
        return Answer(started[-1].wait(timeout), *(Path(name).read_text("latin-1") for name in ("stdout", "stderr")))

    yield run
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def script(python):
    """Runs code in a new process, for what could crash this one or change its state."""

    def run(code, *arguments, **options):
        Path("job.py").write_text(dedent(code))
        return python(" ".join(["job.py", *arguments]), **options)

    return run


@pytest.fixture
def user_code():
    """Writes files, and imports model.py afresh as a new run would."""

    def load(files):
        for name, text in files.items():
            Path(name).write_text(text)
            sys.modules.pop(name.removesuffix(".py"), None)
        invalidate_caches()
        return import_module("model").model

    return load


@pytest.fixture
def said():
    """A document's notes and findings, in lower case."""
    return lambda doc: " ".join([*doc.get("notes", []), *(f["message"] for f in doc.get("findings", []))]).lower()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def y():
    """300 labels, 0 or 1."""
    return np.random.default_rng(1).integers(0, 2, 300)


@pytest.fixture
def p(y):
    """A good model's probability that `y` is 1."""
    return 1 / (1 + np.exp(1 - 2 * y - np.random.default_rng(2).normal(size=300)))


@pytest.fixture
def X(y):
    """Four features that each say a little about `y`."""
    return np.random.default_rng(3).normal(size=(300, 4)) + 0.8 * y[:, None]


@pytest.fixture
def three():
    """300 labels of three classes, and a good model's probabilities."""
    truth = np.random.default_rng(4).integers(0, 3, 300)
    odds = np.exp(np.random.default_rng(5).normal(size=(300, 3)) + 2 * np.eye(3)[truth])
    return truth, odds / odds.sum(axis=1, keepdims=True)


@pytest.fixture
def tags(rng):
    """120 rows with any number of four labels, and a good model's probabilities."""
    truth = (rng.random((120, 4)) < 0.35).astype(int)
    return truth, 1 / (1 + np.exp(1 - 2 * truth - rng.normal(size=truth.shape)))


@pytest.fixture
def churn():
    """Makes a table of customers: `tenure` from 0 to 72, a `bill` of about 60, and `churn`, 0 or 1."""

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"tenure": rng.uniform(0, 72, rows).round(1), "bill": rng.normal(60, 20, rows)})
        return table.assign(churn=(rng.random(rows) < expit(-0.04 * table.tenure + 0.02 * (table.bill - 60))) * 1)

    return make


@pytest.fixture
def demand():
    """400 days `ds`, with the `sales` that follow from `price` and `visits`."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"ds": pd.date_range("2022-01-01", periods=400)})
    table = table.assign(price=rng.uniform(1, 9, 400), visits=rng.uniform(50, 500, 400))
    return table.assign(sales=table.visits / table.price + rng.normal(0, 20, 400))
