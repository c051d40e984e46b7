"""Monitoring a year of rows by month, beside evidently.

evidently may want other versions of our dependencies, so it gets an environment of its own:

    python -m venv build/evidently && build/evidently/bin/pip install evidently pyarrow "pandas<3"
    python benchmarks/monitoring.py build/evidently/bin/python

Without that argument only truescore is timed. Each side reads a Parquet file, predicts with a logistic regression, and
gives each month's classification metrics and column drift against 5,000 training rows. Imports and training are not
timed. Each side runs in a process that is killed at the memory cap.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

ROWS, TRAINING_ROWS = 1_000_000, 5000
FEATURES = [f"x{index}" for index in range(10)]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, len(FEATURES))), columns=FEATURES)
    frame["y"] = (frame["x0"] + 0.7 * frame["x1"] - 1 + rng.logistic(size=rows) > 0).astype(int)
    return frame.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 366, rows), "D"))


def truescore_job(training):
    import truescore as ts

    model = ts.cross_validate(LogisticRegression(), training, "y", cv=5).finalize(calibrate=True, threshold=0.5)
    monitor = ts.monitor
    return lambda path: monitor(model, path).summary()


def evidently_job(training):
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationQuality, DataDriftPreset

    model = LogisticRegression().fit(training[FEATURES], training["y"])
    task = BinaryClassification(target="y", prediction_probas="p")
    definition = DataDefinition(numerical_columns=FEATURES, classification=[task])

    def dataset(frame):
        scored = frame[[*FEATURES, "y"]].assign(p=model.predict_proba(frame[FEATURES])[:, 1])
        return Dataset.from_pandas(scored.reset_index(drop=True), data_definition=definition)

    def job(path):
        live, reference = pd.read_parquet(path), dataset(training)
        report = Report([ClassificationQuality(), DataDriftPreset(columns=FEATURES)])
        months = live.groupby(live["date"].dt.to_period("M"))
        return [report.run(dataset(month), reference).dict() for _, month in months]

    return job


def timed(side, path):
    """Print the CPU and wall seconds of one side's job."""
    job = {"truescore": truescore_job, "evidently": evidently_job}[side](table(TRAINING_ROWS, 0).drop(columns="date"))
    cpu, wall = time.process_time(), time.perf_counter()
    job(path)
    print(time.process_time() - cpu, time.perf_counter() - wall)


def compare(peer):
    from timing import duration, faster, header, in_process, row

    def run(side, path, python=sys.executable):
        # This turns off evidently's telemetry.
        output, peak = in_process(__file__, "--side", side, str(path), env={"DO_NOT_TRACK": "1"}, python=python)
        return *map(float, output.split()[-2:]), f"{peak / 2**30:.2f} GiB"

    header()
    with tempfile.TemporaryDirectory() as folder:
        parts = [Path(folder, f"part-{part:02}.parquet") for part in range(12)]
        table(ROWS, 1).to_parquet(parts[0])
        cpu, wall, peak = run("truescore", parts[0])
        if peer:
            peer_cpu, peer_wall, peer_peak = run("evidently", parts[0], peer)
            faster("A million rows by month, CPU time", cpu, peer_cpu, "evidently", 5)
            faster("The same, wall time", wall, peer_wall, "evidently", 5)
            row("The same, peak memory", peak, f"evidently {peer_peak}", "")
        else:
            row("A million rows by month, CPU time", duration(cpu), "", peak)
        for count in (4, len(parts)):
            for part in parts[1:count]:
                if not part.exists():
                    os.link(parts[0], part)
            cpu, _, peak = run("truescore", folder)
            row(f"A folder of {count} million rows, CPU time", duration(cpu), "", peak)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        timed(*sys.argv[2:])
    else:
        compare(sys.argv[1] if len(sys.argv) > 1 else None)
