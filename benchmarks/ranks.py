"""CPU time of mean ranks for 100 models on 10,000 items: python benchmarks/ranks.py"""

import time

import numpy as np
from timing import duration, header, row

import truescore as ts

if __name__ == "__main__":
    header()
    rng = np.random.default_rng(0)
    scores = {f"m{number}": rng.normal(number / 100, 1, 10_000) for number in range(100)}
    for metric in ("mean_rank", "mean"):
        times = []
        for _ in range(3):
            start = time.process_time()
            repr(ts.evaluate_items(scores, metrics=metric))
            times.append(time.process_time() - start)
        row(f"`{metric}`, 100 models on 10,000 items", duration(min(times)), "", "")
