"""Back-tests of simulated series: how often intervals cover, how often findings fire, and how long a run takes."""

from functools import partial
from time import process_time

import numpy as np
import polars as pl
from common import covers, percent, replicate, row, table
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import truescore as ts

HORIZON = 3
WINDOWS = 12
STEPS = 156
MEMORY = 0.6
METRICS = ("mase", "mae", "bias")
# Each case is its number of series, and the share of the variance that all series have in common.
CASES = {"One series": (1, 0.0), "20 independent series": (20, 0.0), "20 series with common shocks": (20, 0.5)}


class Forecaster(LinearRegression):
    """A linear model of the lags and one of two equally useful drivers, whose forecasts are moved by `shift`."""

    def __init__(self, driver="a", shift=0.0):
        super().__init__()
        self.driver = driver
        self.shift = shift

    def fit(self, X, y):
        return super().fit(X.select("lag3", "lag4", self.driver).to_numpy(), y)

    def predict(self, X):
        return super().predict(X.select("lag3", "lag4", self.driver).to_numpy()) + self.shift


def backtest(rng, models, count, shared, **arguments):
    """Back-test stationary series of variance 1, each the sum of three autoregressions of which two are drivers."""
    length = STEPS + 50
    shocks = rng.normal(size=(3, count, length)) * np.sqrt(1 - shared) + rng.normal(size=(3, 1, length)) * shared**0.5
    noise, first, second = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], shocks)
    values = 10 + np.sqrt(0.8) * noise + np.sqrt(0.1) * (first + second)
    columns = {"y": values, "a": first, "b": second, "lag3": values[:, :-3], "lag4": values[:, :-4]}
    frame = pl.DataFrame({name: column[:, -STEPS:].ravel() for name, column in columns.items()})
    steps = np.tile(np.arange(STEPS), count)
    series = np.repeat(np.arange(count), STEPS)
    return ts.cross_validate(
        models, frame, "y", time=steps, series=series, horizon=HORIZON, windows=WINDOWS, **arguments
    )


def run(count, shared, rng, seed):
    """Return each metric's value and bounds, and whether each finding and a verdict between equal models came."""
    models = {"a": Forecaster(), "b": Forecaster("b"), "low": Forecaster(shift=-0.5)}
    study = backtest(rng, models, count, shared, by={}, metrics=METRICS, random_state=seed)
    estimates = [study["a", metric] for metric in METRICS]
    biased = {model for finding in study.findings if finding.code == "biased-forecast" for model in finding.models}
    return [
        *(number for estimate in estimates for number in (estimate.value, estimate.low, estimate.high)),
        study.compare("a", "b")["mase"].p_value < 0.05,
        "a" in biased,
        "low" in biased,
        any(finding.code == "leaky-column" for finding in study.findings),
    ]


if __name__ == "__main__":
    alarms = ("False verdict", "False `biased-forecast`", "Bias of 0.5 found", "False `leaky-column`")
    table("Back-tests", "Series", "MASE covered", "MAE covered", "Bias covered", *alarms)
    for name, case in CASES.items():
        results = replicate(partial(run, *case), 200)
        # The true value of a metric is its mean over all runs.
        coverage = [
            percent(np.array([covers(low, high, values[:, 0].mean()) for _, low, high in values]))
            for values in np.split(results[:, : 3 * len(METRICS)], len(METRICS), axis=1)
        ]
        row(name, *coverage, *map(percent, results[:, 3 * len(METRICS) :].T))
    backtest(np.random.default_rng(0), Forecaster(), 20, 0.5)
    start = process_time()
    backtest(np.random.default_rng(0), Forecaster(), 1000, 0.5)
    print(f"\n1,000 series of {STEPS} steps take {process_time() - start:.1f} s of CPU time.")
