"""The search for weak spots, beside one default LightGBM fit and SliceLine.

SliceLine may want other versions of our dependencies, so it gets an environment of its own:

    python -m venv build/sliceline && build/sliceline/bin/pip install sliceline
    python benchmarks/weak_spots.py build/sliceline/bin/python

Without that argument SliceLine is left out. Times are CPU times. truescore's time is that of the whole `evaluate`.
SliceLine is given each row's loss and the columns already cut at their deciles, and looks for up to two conditions.
"""

import resource
import sys
import time

import numpy as np

ROWS, COLUMNS = 1_000_000, 20
MOST_SECONDS = 60


def table(rows, width):
    """Columns of which a quarter have five levels, and a model that is wrong on 5% of the rows."""
    rng = np.random.default_rng(0)
    columns = {f"x{at}": rng.integers(0, 5, rows) if at % 4 == 3 else rng.normal(size=rows) for at in range(width)}
    logit = columns["x0"] + 0.7 * columns["x1"] - 1
    spot = (columns["x2"] > 0.67) & (columns["x3"] == 0)
    return columns, (logit + 1.4 * spot + rng.logistic(size=rows) > 0).astype(int), 1 / (1 + np.exp(-logit))


def truescore(columns, truth, risk):
    import polars as pl

    import truescore as ts

    frame = pl.DataFrame({**columns, "y": truth, "p": risk})
    ts.evaluate("y", y_score="p", data=frame[:5000, [0, 1, 2, 3, -2, -1]], explore=True)
    return lambda: ts.evaluate("y", y_score="p", data=frame, explore=True).weak_spots["rule"][0]


def lightgbm(columns, truth, risk):
    from lightgbm import LGBMClassifier

    matrix = np.column_stack(list(columns.values()))
    # Threads that wait for each other would add to the CPU time on a busy machine.
    return lambda: LGBMClassifier(n_jobs=1, verbose=-1).fit(matrix, truth).n_iter_


def sliceline(columns, truth, risk):
    from sliceline.slicefinder import Slicefinder

    def deciles(values):
        return values if values.dtype.kind == "i" else np.digitize(values, np.quantile(values, np.arange(1, 10) / 10))

    matrix = np.column_stack([deciles(values) for values in columns.values()])
    losses = (truth - risk) ** 2
    Slicefinder(k=3, max_l=2, min_sup=20, verbose=False).fit(matrix[:2000], losses[:2000])
    finder = Slicefinder(k=3, max_l=2, min_sup=len(truth) // 100, verbose=False)
    return lambda: len(finder.fit(matrix, losses).top_slices_)


def measure(tool, rows, width):
    """Print one tool's CPU time, its peak memory beyond what the table and imports took, and its answer."""
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    work = {"truescore": truescore, "lightgbm": lightgbm, "sliceline": sliceline}[tool](*table(rows, width))
    with open("/proc/self/statm") as sizes:
        before = int(sizes.read().split()[1]) * resource.getpagesize()
    start = time.process_time()
    answer = work()
    print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before, answer)


def main():
    from timing import duration, faster, header, in_process, row, within

    def run(tool, rows=ROWS, width=COLUMNS, python=sys.executable):
        printed, _ = in_process(__file__, tool, str(rows), str(width), python=python)
        seconds, memory, answer = printed.splitlines()[-1].split(maxsplit=2)
        return float(seconds), int(memory) / 1e9, answer

    header()
    ours, memory, rule = run("truescore")
    within("A million rows by 20 columns", ours, run("lightgbm")[0], "one LightGBM fit", 1)
    row("The same, memory beyond the table", f"{memory:.2f} GB", "", "", "1 GB", memory <= 1)
    for python in sys.argv[1:]:
        for rows in (ROWS, ROWS // 10):
            try:
                peer = run("sliceline", rows, python=python)[0]
            except RuntimeError:
                row(f"{rows:,} rows by 20 columns", "", f"SliceLine failed, or passed 8 GiB or {MOST_SECONDS} s", "")
            else:
                faster(
                    f"{rows:,} rows by 20 columns",
                    ours if rows == ROWS else run("truescore", rows)[0],
                    peer,
                    "SliceLine",
                    5,
                )
                break
    for rows, width in ((ROWS // 10, COLUMNS), (3 * ROWS, COLUMNS), (ROWS // 10, 500)):
        seconds, memory, _ = run("truescore", rows, width)
        row(f"{rows:,} rows by {width} columns", duration(seconds), "", f"{memory:.2f} GB beyond the table")
    print(f"\nThe first rule on a million rows: {rule}")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        measure(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    else:
        main()
