"""A search's candidates, from one model's space or several models'."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, repeat, zip_longest
from math import inf
from typing import Any

from truescore.fitting.aliases import is_library_name
from truescore.fitting.problem import Candidate
from truescore.selection.spaces import Sizes, Space

# The setting that names the model, where several compete.
MODEL = "model"
# How often a space with ranges is sampled, unless the user says.
_USUAL_SAMPLES = 30


class Grid:
    """The candidates of a search, by index. They are taken from the spaces in turn, and a strategy may add more.

    In a race, a booster's settings stand here once for each size. Those are a family, which users see as one candidate.
    `settings` use the names as given.
    """

    def __init__(self, spaces: Sequence[Space], most: int | None, seed: int) -> None:
        self.spaces = spaces
        self._seed = seed
        self.settings: list[dict[str, Any]] = []
        self.candidates: list[Candidate] = []
        self.space_of: list[Space] = []
        self.families: list[range] = []
        self.family_of: list[int] = []
        limits = [most or int(space.size if space.size < inf else _USUAL_SAMPLES) for space in spaces]
        # There can be at most this many families.
        self.limit = int(min(most or sum(limits), sum(space.size for space in spaces)))
        drawn = (
            zip(repeat(space), islice(space.settings(most or (limit if space.size == inf else None), seed), limit))
            for space, limit in zip(spaces, limits, strict=True)
        )
        self._upcoming = islice(filter(None, chain.from_iterable(zip_longest(*drawn))), self.limit)

    def __len__(self) -> int:
        return len(self.candidates)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the grid without its iterator of further candidates, which a finished search does not need."""
        return vars(self) | {"_upcoming": iter(())}

    def take(self, families: int) -> None:
        """Add the next `families` settings from the spaces, or as many as are left."""
        for space, setting in islice(self._upcoming, families):
            self.add(setting, space)

    def add(self, setting: Mapping[str, Any], space: Space | None = None) -> int:
        """Add a setting as a new family of candidates, one for each size, and return the index of the largest."""
        space = space or self.spaces[0]
        start = len(self)
        params = space.full(setting)
        sizes = next((value for value in setting.values() if isinstance(value, Sizes)), ())
        for count in range(1, len(sizes) + 1) if sizes else [0]:
            member = _at_size(setting, sizes[:count])
            self.settings.append(member if space.name is None else {MODEL: space.name, **member})
            self.candidates.append(Candidate(space.model, _at_size(params, sizes[:count]), self._seed, sizes[:count]))
            self.space_of.append(space)
            self.family_of.append(len(self.families))
        self.families.append(range(start, len(self)))
        return len(self) - 1

    def up_to(self, index: int) -> range:
        """Return the indexes of this candidate and of the smaller ones in its family, which its fit also serves."""
        return range(self.families[self.family_of[index]].start, index + 1)

    def unlisted(self) -> list[str]:
        """Return the searched parameters that a model takes without listing them, and so would take if misspelt."""
        names: dict[str, None] = {}
        for space in self.spaces:
            tried = [candidate.params for candidate in self.candidates if candidate.base is space.model]
            swapped = {name for params in tried for name, value in params.items() if hasattr(value, "fit")}
            known = space.model.get_params(deep=True)
            paths = (path for path in space.paths.values() if path.partition("__")[0] not in swapped)
            for path in paths:
                name = path.rpartition("__")[2]
                if path not in known and not is_library_name(space.owner(path, {}), name):
                    names[name] = None
        return list(names)

    def variants(self) -> Iterator[Any]:
        """Yield one unfitted model for each combination of a base model and the steps that the grid swaps in."""
        by_parts = {
            (id(candidate.base), *(id(part) for part in candidate.params.values() if hasattr(part, "fit"))): candidate
            for candidate in self.candidates
        }
        return (candidate.build() for candidate in by_parts.values())


def _at_size(setting: Mapping[str, Any], sizes: tuple[int, ...]) -> dict[str, Any]:
    """Return the setting with the last of `sizes` in place of all its numbers of trees, if it has several."""
    return {name: sizes[-1] if isinstance(value, Sizes) else value for name, value in setting.items()}
