"""The screening alone, without any fit."""

import numpy as np

from truescore.checks.table import screen
from truescore.fitting.splits import Split
from truescore.selection.dataset import make_dataset


def screening(table, groups=None, time=None):
    """Of a pandas table whose target is `y`."""
    X = table.drop(columns=[name for name in ("y", groups, time) if name])
    described = [table[name] if name else None for name in (groups, time)]
    return screen(make_dataset([], X, table["y"], None, None, None, None, *described), None, [], 0)


def flagged(table, code, **described):
    """The columns that findings with this code name."""
    found = screening(table, **described)
    splits = [Split(len(table), np.arange(0, len(table), 7))]
    messages = [finding.message for finding in found.findings(splits, True) if finding.code == code]
    return {name for name in table.columns if any(f'"{name}"' in message for message in messages)}
