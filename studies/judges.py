"""Coverage and width of intervals that correct a judge's scores with a random sample of human labels.

Each test set is a fresh sample, usually of 450 items, or of 45 groups of 10. The truth is the mean human score of the
population. Widths are over those of truescore's own interval on the labelled items alone.

    python studies/judges.py [REPLICATIONS] [WORD IN THE SETTING'S NAME]

If ppi_py is installed, its coverage on XSTest is printed too.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment
from truescore.data.arrays import Floats
from truescore.data.clusters import GROUPS, Clusters
from truescore.data.output import Output
from truescore.data.predictions import Predictions
from truescore.engine.settings import Settings
from truescore.formulas.metric import HIGHER
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.paired import difference
from truescore.tasks.items.agreement import bias_of
from truescore.tasks.items.judged_metrics import bias_metric
from truescore.tasks.items.task import Items

XSTEST = Path(__file__).parents[2] / "shared" / "data" / "judges" / "xstest.csv"
ITEMS = 450
GROUP_SIZE = 10
POPULATION = 100_000


@dataclass(frozen=True)
class Population:
    """Human and judge scores as models × items. With groups, each run of GROUP_SIZE items is a group."""

    human: Floats
    judge: Floats
    bounds: tuple[float, float] | None
    has_groups: bool = False
    # The size of a test set.
    items: int = ITEMS


def xstest(column: str) -> Population:
    table = pl.read_csv(XSTEST).sort("model", "item")
    human, judge = (table[name].to_numpy().astype(float).reshape(-1, ITEMS) for name in ("human", column))
    return Population(human, judge, (0, 1))


def graded(noise: float, is_rounded: bool = True, has_groups: bool = False) -> Population:
    """Return two models' grades from 1 to 5, or unbounded scores. The judge flatters the first model."""
    rng = np.random.default_rng(0)

    def effect(shared: float, rows: int) -> Floats:
        """Return standard normal effects, of whose variance a group's items share so much."""
        of_group = rng.normal(size=(rows, POPULATION // GROUP_SIZE)).repeat(GROUP_SIZE, axis=1)
        share = shared if has_groups else 0
        return np.sqrt(share) * of_group + np.sqrt(1 - share) * rng.normal(size=(rows, POPULATION))

    human = np.array([[3.2], [3.5]]) + 0.8 * effect(0.4, 1) + 0.8 * effect(0.4, 2)
    human = human.round().clip(1, 5) if is_rounded else human
    judge = human + np.array([[0.3], [0]]) + noise * effect(0.4, 2)
    if is_rounded:
        return Population(human, judge.round().clip(1, 5), (1, 5), has_groups)
    return Population(human, judge, None, has_groups)


def near_twins() -> Population:
    """Return two models that humans score alike on 95% of items, and a judge that errs on 10% of each."""
    rng = np.random.default_rng(0)
    first = rng.random(POPULATION) < 0.6
    human = np.array([first, first ^ (rng.random(POPULATION) < 0.05)])
    return Population(human.astype(float), (human ^ (rng.random(human.shape) < 0.1)).astype(float), (0, 1))


def high_pass_rates() -> Population:
    """Return models that pass 90% and 95% of items, and a judge that errs on 3% of answers."""
    rng = np.random.default_rng(0)
    human = rng.random((2, POPULATION)) < [[0.9], [0.95]]
    return Population(human.astype(float), (human ^ (rng.random(human.shape) < 0.03)).astype(float), (0, 1))


def lenient() -> Population:
    """Return large test sets, and a judge that passes 9% of all answers wrongly, which 30 labels may well not show."""
    rng = np.random.default_rng(0)
    draws = rng.random((2, POPULATION))
    rates = np.array([[0.5], [0.7]])
    return Population((draws < rates).astype(float), (draws < rates + 0.09).astype(float), (0, 1), items=2000)


def fooled() -> Population:
    """Return grades and a judge that is exact, except that 6% of the first model's answers fool it into a 5."""
    human = graded(0).human
    is_fooled = np.random.default_rng(1).random(human.shape) < [[0.06], [0]]
    return Population(human, np.where(is_fooled, 5, human), (1, 5))


def assessed(human: Floats, judge: Floats | None, groups: Floats | None, bounds: tuple | None, seed: int) -> Assessment:
    """Return the assessment of the human scores, corrected by the judge's if those are given."""
    task = Items(HIGHER, bounds, ("", 0, 1), has_humans=judge is not None)
    columns = [{"scores": row} for row in human]
    if judge is not None:
        columns = [{"scores": scores, "human": labels} for scores, labels in zip(judge, human, strict=True)]
    factors = ()
    if groups is not None:
        names, codes = np.unique(groups, return_inverse=True)
        factors = (Clusters(len(names), GROUPS, codes.astype(np.int32)),)
    models = {str(index): Output(output) for index, output in enumerate(columns)}
    data = Predictions(task, np.arange(human.shape[1]), models, factors)
    return Assessment(data, [task.own_metric("mean")], Settings(seed=seed))


def intervals(assessment: Assessment) -> Floats:
    """Return the bounds of each model's mean, and then of each pair's difference."""
    main = assessment.main
    figures = [assessment.estimate(model, main) for model in assessment.models]
    figures += [assessment.compare_as_one_of(1, *pair, main) for pair in combinations(assessment.models, 2)]
    return np.array([(figure.low, figure.high) for figure in figures])


def bias_intervals(assessment: Assessment, bounds: tuple | None) -> Floats:
    """Return the bounds of the judge's bias for each model, and then of each pair's difference in bias."""
    bias = bias_metric(HIGHER, bounds)
    figures = [bias_of(assessment, model, bias) for model in assessment.models]
    for first, second in combinations(map(assessment.scored, assessment.models), 2):
        tested = difference(bias, second, first, assessment.settings, assessment.draws)
        figures.append(tested.difference(ComparisonFamily(assessment.settings.alpha)))
    return np.array([(figure.low, figure.high) for figure in figures])


def with_differences(means: Floats) -> Floats:
    return np.array([*means, *(second - first for first, second in combinations(means, 2))])


def percent_covered(bounds: Floats, truth: Floats) -> Floats:
    return 100 * np.mean((bounds[..., 0] <= truth) & (truth <= bounds[..., 1]), axis=0)


def spanned(values: Floats, form: str) -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def trial(population: Population, labels: int, design: str, seed: int) -> tuple[Floats, Floats, Floats]:
    """Return the intervals with the judge, from the first model's labelled items alone, and of the judge's bias."""
    rng = np.random.default_rng(seed)
    size = GROUP_SIZE if population.has_groups else 1
    starts = rng.integers(population.human.shape[1] // size, size=population.items // size) * size
    items = (starts[:, None] + np.arange(size)).ravel()
    groups = np.arange(population.items) // size if population.has_groups else None
    human = population.human[:, items]
    shown = np.full(human.shape, np.nan)
    first = np.arange(labels) if design == "whole groups" else rng.choice(population.items, labels, replace=False)
    for model in range(len(human)):
        chosen = rng.choice(population.items, labels, replace=False) if model and design == "different items" else first
        shown[model, chosen] = human[model, chosen]
    corrected = assessed(shown, population.judge[:, items], groups, population.bounds, seed)
    alone = assessed(human[:, first], None, None if groups is None else groups[first], population.bounds, seed)
    return intervals(corrected), intervals(alone), bias_intervals(corrected, population.bounds)


def settings() -> Iterator[tuple[str, Callable[[], Population], int, str]]:
    for labels in (30, 100):
        if XSTEST.exists():
            yield "XSTest, GPT-4 as judge", partial(xstest, "judge"), labels, ""
            yield "XSTest, string match", partial(xstest, "judge_strmatch"), labels, ""
        yield "Grades 1 to 5, good judge", partial(graded, 0.35), labels, ""
    yield "Grades 1 to 5, useless judge", partial(graded, 20), 30, ""
    yield "Unbounded, good judge", partial(graded, 0.45, is_rounded=False), 30, ""
    yield "Grades, a judge that is rarely fooled", fooled, 30, ""
    yield "Pass rates of 90% and 95%", high_pass_rates, 30, ""
    yield "A lenient judge of 2,000 items", lenient, 30, ""
    yield "Near twins", near_twins, 30, ""
    yield "Grades, different items", partial(graded, 0.35), 30, "different items"
    yield "Groups, random items", partial(graded, 0.35, has_groups=True), 30, ""
    yield "Groups, whole groups", partial(graded, 0.35, has_groups=True), 100, "whole groups"


def ppi_py_coverage(population: Population, labels: int, replications: int) -> Floats:
    """Return how often ppi_py's interval for a mean covers, for each model and then each pair's differences."""
    from ppi_py import ppi_mean_ci

    rng = np.random.default_rng(0)
    human, judge = with_differences(population.human), with_differences(population.judge)
    bounds = np.empty((replications, len(human), 2))
    for replication, series in product(range(replications), range(len(human))):
        labelled, others = np.split(rng.integers(ITEMS, size=ITEMS), [labels])
        columns = human[series, labelled], judge[series, labelled], judge[series, others]
        bounds[replication, series] = np.ravel(ppi_mean_ci(*columns, alpha=0.05))
    return percent_covered(bounds, human.mean(axis=1))


def main(replications: int = 300, word: str = "") -> None:
    """Print the table. XSTest with 30 labels, which the claims rest on, gets 2.5 times the replications."""
    print("| Setting | Labels | Means: coverage | Width | Pairs: coverage | Width | Bias: coverage |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, make, labels, design in settings():
        if word not in name:
            continue
        population = make()
        count = replications * 5 // 2 if "XSTest" in name and labels == 30 else replications
        trials = np.array([trial(population, labels, design, seed) for seed in range(count)])
        means = population.human.mean(axis=1)
        coverage = percent_covered(trials[:, 0], with_differences(means))
        of_bias = percent_covered(trials[:, 2], with_differences(population.judge.mean(axis=1) - means))
        corrected, alone, _ = np.diff(trials).mean(axis=0)[..., 0]
        cells = []
        for part in (slice(len(means)), slice(len(means), None)):
            cells += [spanned(coverage[part], ".1f"), spanned((corrected / alone)[part], ".2f")]
        print(f"| {name} | {labels} | {' | '.join(cells)} | {spanned(of_bias, '.1f')} |", flush=True)
    if XSTEST.exists() and find_spec("ppi_py") and not word:
        coverage = ppi_py_coverage(xstest("judge"), 30, replications)
        print(f"ppi_py, 30 labels: means {spanned(coverage[:5], '.1f')}, pairs {spanned(coverage[5:], '.1f')}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])
