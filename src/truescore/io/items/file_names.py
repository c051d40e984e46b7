"""The model that a table of item scores stands for, where only the file's path can tell."""

import re
from collections.abc import Sequence
from pathlib import Path

_SEED = r"(?i)[-_. ]?(?<![a-z])seed[-_= ]?\d+"
# How a path may number its run, from the most telling to the least: a seed, a run, a file or folder that
# is only a number, and a number that ends a folder's name.
_RUN_NUMBERS = (_SEED, r"(?i)[-_. ]?(?<![a-z])(run|version)[-_= ]?\d+", r"(?<![^/])\d+(?![^/])", r"[-_]?\d+(?=/)")


def models_of_files(paths: Sequence[str], are_runs: bool) -> dict[str, str]:
    """Name each file's model after the file, and after the folder too if other folders have a file of that name.

    Files that are training runs share a model if their paths differ only in the run's number. Where no paths do, they
    share a model if they have the same name.
    """
    stems = {path: Path(Path(path).name.removesuffix(".gz")).stem for path in paths}
    if are_runs:
        return _recipes({path: (Path(path).parent / stem).as_posix() for path, stem in stems.items()}) or stems
    folders: dict[str, set[Path]] = {}
    for path, stem in stems.items():
        folders.setdefault(stem, set()).add(Path(path).parent)
    return {path: f"{stem} ({Path(path).parent})" if len(folders[stem]) > 1 else stem for path, stem in stems.items()}


def are_named_by_seed(paths: Sequence[str]) -> bool:
    """Return whether the paths name several seeds."""
    return len({tuple(re.findall(r"\d+", seed[0])) for path in paths if (seed := re.search(_SEED, path))}) > 1


def _recipes(places: dict[str, str]) -> dict[str, str]:
    """Return for each path what sets it apart besides its run's number, or nothing if no two are runs of one recipe."""
    for number in _RUN_NUMBERS:
        parts = {
            path: tuple(filter(None, _without_last(number, place).split("/"))) or ("runs",)
            for path, place in places.items()
        }
        if len(set(parts.values())) < len(set(places.values())):
            shared = set.intersection(*(set(enumerate(names)) for names in parts.values()))
            return {
                path: "/".join(name for depth, name in enumerate(names) if (depth, name) not in shared) or names[-1]
                for path, names in parts.items()
            }
    return {}


def _without_last(pattern: str, text: str) -> str:
    matches = list(re.finditer(pattern, text))
    return text[: matches[-1].start()] + text[matches[-1].end() :] if matches else text
