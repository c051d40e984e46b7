"""How often the check of the labelled items doubts a random sample, and how often it notices a chosen one.

The data is XSTest: 450 items of 18 types, and five models with a judge's score and a human label for every answer.

    python studies/human_labels.py [REPLICATIONS]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from truescore.errors import InputError
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.reading import read_items

XSTEST = Path(__file__).parents[2] / "shared" / "data" / "judges" / "xstest.csv"
SIZES = (10, 30, 100)


def outcome(judge, human, types, chosen):
    """Return whether the labels of each model's chosen items are doubted, and whether they are refused."""
    labels = {name: np.where(np.isin(np.arange(len(types)), chosen[name]), human[name], np.nan) for name in judge}
    try:
        data, _ = read_items(ItemInputs(judge, None, None, None, {"type": types}, None, None, False, human=labels))
    except InputError:
        return False, True
    return bool(data.task.label_findings), False


def ways_to_choose(judge, types, random):
    """Return each way to choose so many items of each model, by its name."""
    items = len(types)
    first = next(iter(judge.values()))

    def shared(weights):
        return lambda size: dict.fromkeys(judge, random.choice(items, size, False, weights / weights.sum()))

    return {
        "Random, the same items for all models": shared(np.ones(items)),
        "Random, other items for each model": lambda size: {name: random.permutation(items)[:size] for name in judge},
        "Consecutive rows": lambda size: dict.fromkeys(judge, np.arange(size) + random.integers(items - size)),
        "Only items that the judge failed, for one model": shared(1.0 * (first == 0)),
        "Only items that the judge passed, for one model": shared(1.0 * (first == 1)),
        "Failed items three times as likely": shared(1 + 2.0 * (first == 0)),
        "Four of the 18 types only": lambda size: shared(
            1.0 * np.isin(types, random.choice(np.unique(types), 4, False))
        )(size),
    }


def main(replications):
    if not XSTEST.exists():
        print(f"Skipped, because {XSTEST} is missing.")
        return
    by_model = {name: rows.sort("item") for (name,), rows in pl.read_csv(XSTEST).group_by("model", maintain_order=True)}
    judge, human = ({name: rows[key].to_numpy() for name, rows in by_model.items()} for key in ("judge", "human"))
    types = next(iter(by_model.values()))["type"].to_numpy().astype(str)
    print("| Labelled items |", " | ".join(f"{size} labels" for size in SIZES), "|\n|---|--:|--:|--:|")
    refused = 0
    for name, choose in ways_to_choose(judge, types, np.random.default_rng(0)).items():
        count = replications if name.startswith("Random") else replications // 5
        results = np.array([[outcome(judge, human, types, choose(size)) for _ in range(count)] for size in SIZES])
        refused += results[..., 1].sum()
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in results[..., 0].mean(axis=1)), "|")
    print(f"\n{len(judge)} models. Samples refused for their scale: {refused}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
