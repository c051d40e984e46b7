"""The types of the public arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import index
from os import PathLike
from typing import Literal, Protocol, TypeAlias, cast

import polars as pl
from numpy.typing import ArrayLike

from truescore.data.runs import Runs
from truescore.tasks import TaskName as TaskName


class Estimator(Protocol):
    """Any model that works in scikit-learn."""

    @property
    def fit(self) -> Callable[..., object]: ...

    @property
    def get_params(self) -> Callable[..., object]: ...


class Splitter(Protocol):
    @property
    def split(self) -> Callable[..., Iterable[tuple[ArrayLike, ArrayLike]]]: ...


class DaskClient(Protocol):
    @property
    def wait_for_workers(self) -> Callable[..., object]: ...


class Shaped(Protocol):
    """A frame, an array, a sparse matrix or an Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


# One value per row: a list, or a column of NumPy, pandas, polars or Arrow. Scores may have a column for each class.
Column: TypeAlias = ArrayLike | pl.Series | Sequence[object]
ByModel: TypeAlias = Column | Mapping[str, Column | None]
ByRecipe: TypeAlias = Column | Runs | Mapping[str, Column | Runs | None]
# Each level's predicted quantiles, or a frame whose columns are named like q10 or 0.1.
Quantiles: TypeAlias = Mapping[float, Column] | Shaped
Features: TypeAlias = Shaped | pl.LazyFrame | Mapping[str, Column] | Sequence[object]
SliceColumns: TypeAlias = Column | Shaped | Mapping[str, Column]
# True for all unused columns, the names of some, or the columns themselves.
ExploreColumns: TypeAlias = bool | str | Sequence[str] | Shaped | Mapping[str, Column] | None
Model: TypeAlias = Estimator | str
ListedSplits: TypeAlias = Iterable[tuple[ArrayLike, ArrayLike]]
# Each parameter's values, as a list or a SciPy distribution.
ParameterSpace: TypeAlias = Mapping[str, object] | Sequence[Mapping[str, object]]
Rules: TypeAlias = str | Iterable[str] | None
FilePath: TypeAlias = str | PathLike[str]
# A frame of pandas, polars or Dask, or the path of a file, a folder or a glob.
Table: TypeAlias = Shaped | pl.LazyFrame | FilePath
# A scheduler's address, or a client of Dask's.
Scheduler: TypeAlias = str | DaskClient | None
CacheFolder: TypeAlias = FilePath | bool | None
Jobs: TypeAlias = int | Literal["auto"] | None

ScoreType: TypeAlias = Literal["probability", "logit", "margin", "rank"]
LogTarget: TypeAlias = Literal["log", "log1p", "log2", "log10"]
Intervals: TypeAlias = Literal["robust", "classic"] | None
Normalize: TypeAlias = Literal["true", "pred", "all"] | None
Average: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"] | None


def positions_of(rows: int | Iterable[int]) -> list[int]:
    """Return one row's position, or several, as a list."""
    try:
        return [index(cast(int, rows))]
    except TypeError:
        return list(rows) if isinstance(rows, Iterable) else [rows]
