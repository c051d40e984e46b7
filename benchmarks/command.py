"""The command's start-up, and the command beside Python: python benchmarks/command.py"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from timing import binary_rows, duration, header, in_process, ranged, row, seconds

RUNS = 3


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(*arguments: object) -> partial[None]:
    return partial(python, "-m", "truescore", *arguments)


def small_files(folder: Path) -> list[partial[None]]:
    """Write small files of several tasks and formats, and return the command for each."""
    rng = np.random.default_rng(0)
    y, p = binary_rows(500)
    pl.DataFrame({"y_true": y, "y_score": p}).write_csv(folder / "binary.csv")
    y, p = binary_rows(4000, seed=1)
    table = {"churn": np.where(y, "yes", "no"), "old": p.round(1), "new": p, "region": rng.choice(list("abc"), len(y))}
    pl.DataFrame(table).write_csv(folder / "two.csv")
    price = rng.lognormal(12, 0.5, 2000)
    pl.DataFrame({"y_true": price, "y_pred": price * rng.lognormal(0, 0.2, 2000)}).write_parquet(folder / "p.parquet")
    flags = ("--truth", "churn", "--score", "old", "--score", "new", "--by", "region")
    return [
        command("evaluate", folder / "binary.csv"),
        command("evaluate", folder / "two.csv", *flags),
        command("evaluate", folder / "p.parquet", "--json"),
    ]


def start_up(folder: Path) -> None:
    commands = small_files(folder)
    peer = partial(python, "-c", "import sklearn.metrics")
    name = "`import sklearn.metrics`"
    pairs = [seconds(ours, peer, rounds=2) for ours in commands for _ in range(RUNS)]
    ranged("The command on a small file", pairs, name, at_most=0.6)
    with_page = command("evaluate", folder / "binary.csv", "--html", folder / "page.html")
    ranged("The same with a page", [seconds(with_page, peer, rounds=2) for _ in range(RUNS)], name, at_most=np.inf)
    fresh = {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    (first,) = seconds(lambda: in_process(*commands[0].args, env=fresh), rounds=1)
    row("Its first run, which compiles", duration(first), "", "", "under 15 s", first < 15)


def large_files(folder: Path) -> None:
    y, p = binary_rows(10_000_000)
    frame = pl.DataFrame({"y_true": y, "y_score": p, "other": p[::-1].round(4)})
    for kind in ("csv", "parquet"):
        path = folder / f"large.{kind}"
        getattr(frame, f"write_{kind}")(path)
        # The peer is a process too, so both pay for starting Python.
        code = f"import polars as pl, truescore as ts; d = pl.read_{kind}('{path}', columns=['y_true', 'y_score'])\n"
        code += "ts.evaluate(d['y_true'], y_score=d['y_score'])"
        pairs = [seconds(command("evaluate", path), partial(python, "-c", code), rounds=1) for _ in range(RUNS)]
        ranged(f"The command on 10 million rows of {kind}", pairs, "polars' read, then `evaluate`,", at_most=2)


if __name__ == "__main__":
    header()
    for benchmark in (start_up, large_files):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
