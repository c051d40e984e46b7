"""What the commands that fit models share."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.errors import InputError, listing, quote

if TYPE_CHECKING:
    from truescore.fitting.schemes import Scheme
    from truescore.io.feature_file import FeatureColumns


@dataclass(frozen=True)
class TargetFlags:
    """The flags that say what to predict: one column, or a duration and an event. --horizon means what suits each."""

    target: str | None
    duration: str | None
    event: str | None
    horizons: list[float] | None
    cause: str | None
    censored: str | None

    def __post_init__(self) -> None:
        from truescore.tasks.inputs import target_of

        target_of(self.target, self.duration, self.event)
        if self.target is not None and len(self.horizons or ()) > 1:
            raise InputError("--horizon is given more than once, and a back-test takes one.")

    @property
    def column(self) -> str:
        """The target's column or, for survival, the duration's."""
        return str(self.duration if self.target is None else self.target)

    @property
    def steps_ahead(self) -> Any:
        """The horizon of a back-test, if there is one. A fraction is left for the back-test to refuse."""
        if self.target is None or not self.horizons:
            return None
        return int(self.horizons[0]) if self.horizons[0].is_integer() else self.horizons[0]

    def holds(self, task: str | None) -> str | None:
        """Return "classes" or "quantities", where the flags say what `column` holds."""
        from truescore.tasks.reading import TRUTH_HOLDS

        implied = "survival" if self.target is None else "forecast" if self.steps_ahead else ""
        return TRUTH_HOLDS.get(task or implied)

    @property
    def survival_options(self) -> dict[str, Any]:
        """The arguments that only survival takes. They are passed on for any target, to be refused for another."""
        horizons = (self.horizons or None) if self.target is None else None
        return {"horizons": horizons, "cause": 1 if self.cause is None else self.cause, "censored": self.censored}


def named_models(specs: list[str]) -> dict[str, Any]:
    """Turn each --model value, `[NAME=]MODEL`, into an entry of {name: model}.

    The user's own models are imported, and a built-in model stays its name.
    """
    from truescore.fitting.models import BUILT_IN
    from truescore.fitting.user_models import load_model

    models = {}
    for spec in specs:
        name, _, source = spec.rpartition("=")
        name = name or (source.rpartition(":")[2] if ":" in source else source.lower())
        if ":" not in source and source.lower() not in BUILT_IN:
            raise InputError(
                f"There is no model {quote(source)}. Choose from {', '.join(BUILT_IN)}, "
                "or give module:object or file.py:object."
            )
        if name in models:
            raise InputError(f"Two models are named {quote(name)}. Name each, as in --model NAME={source}.")
        models[name] = load_model(source) if ":" in source else source.lower()
    return models


def scheme_from_flags(
    kind: str | None, folds: int | None, repeats: int | None, test_size: float | None, gap: int
) -> "Scheme | None":
    """Return the splitting scheme that the flags describe, or None where no flag says how to split."""
    from truescore.fitting.schemes import Scheme

    if (kind, folds, repeats, test_size, gap) == (None, None, None, None, 0):
        return None
    return Scheme(kind, folds, 1 if repeats is None else repeats, test_size, gap)


def source_files() -> list[str]:
    """List the files of the user's own code that has been imported, which no output may overwrite."""
    from truescore.fitting.fingerprint import library_version

    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return [file for name, file in files.items() if isinstance(file, str) and not library_version(name)]


def table_arguments(models: dict[str, Any], loaded: "FeatureColumns") -> dict[str, Any]:
    """Return the loaded table as keyword arguments of `cross_validate` or `search`, in frames that suit the models.

    Users' own pipelines are mostly written for pandas, so they get that where it is installed.
    """
    import polars as pl

    from truescore.api.explore_argument import ExploreRequest
    from truescore.fitting.parser_step import as_pandas

    arguments = dict(loaded.arguments)
    if isinstance(to_search := arguments["explore"], dict):
        # These columns were read from the file, but the user picked each by name.
        arguments["explore"] = ExploreRequest(list(to_search), to_search)
    is_built_in = [isinstance(model, str) for model in models.values()]
    # As text, a built-in model would read these columns afresh, perhaps as numbers.
    categorical_names = [*loaded.categorical, *(loaded.as_text if any(is_built_in) else ())]
    table = loaded.arguments["X"]
    if all(is_built_in) or not find_spec("pandas"):
        return arguments | {"X": table.cast(dict.fromkeys(categorical_names, pl.Categorical) | loaded.categorical)}
    converted = {"X": as_pandas(table, _category_types(loaded, categorical_names))}
    if "y" in loaded.arguments:
        converted["y"] = as_pandas(loaded.arguments["y"].to_frame(), {}).iloc[:, 0]
    return arguments | converted


def _category_types(loaded: "FeatureColumns", names: list[str]) -> dict[str, Any]:
    """Return a pandas categorical type for each named column, with the levels and order that the file declares."""
    import pandas
    import polars as pl

    types = {}
    for name in names:
        declared = loaded.categorical.get(name)
        column = loaded.arguments["X"][name]
        levels = declared.categories if isinstance(declared, pl.Enum) else column.drop_nulls().unique().sort()
        types[name] = pandas.CategoricalDtype(levels.to_list(), ordered=isinstance(declared, pl.Enum))
    for read in (pandas.read_parquet, pandas.read_feather) if loaded.categorical else ():
        # polars drops the order that pandas gave the categories, which a model may go by.
        with suppress(ImportError, OSError, ValueError, KeyError):
            return types | dict(read(Path(loaded.path).expanduser(), columns=list(loaded.categorical)).dtypes)
    return types


def with_file_parsing(model: Any, loaded: "FeatureColumns") -> tuple[Any, list[str]]:
    """Return the fitted model, made to parse a raw table as the command parsed this one, and any note on that."""
    from sklearn.pipeline import Pipeline

    from truescore.fitting.models import reads_tables
    from truescore.fitting.parser_step import TableParser

    if reads_tables(model):
        model[0].adopt_formats(loaded.formats)
        return model, []
    if not loaded.reworded:
        return model, []
    categories = _category_types(loaded, list(loaded.categorical)) if find_spec("pandas") else None
    note = (
        f"The saved model is a pipeline whose first step reads {listing(loaded.reworded, 5)} as this command did. "
        "Loading the model needs truescore installed."
    )
    return Pipeline([("parser", TableParser(loaded.formats, categories)), ("model", model)]), [note]


@contextmanager
def fitting(scheduler: str | None = None) -> Iterator[None]:
    """Run a block that fits or calls models, on the Dask cluster at `scheduler` if one is given.

    The models' printing is kept off standard output, their warnings are shortened, and the failure of every fit is
    treated as bad input.
    """
    from truescore.document.wording import printable
    from truescore.selection.cross_validation import EveryFitFailed

    sys.stdout.flush()
    with ExitStack() as stack:
        # Compiled libraries and worker processes write to the descriptor, not to sys.stdout.
        stack.callback(os.close, saved_stdout := os.dup(1))
        stack.callback(os.dup2, saved_stdout, 1)
        os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {printable(message)}", file=sys.stderr)
        if scheduler:
            _use_dask(stack, scheduler)
        try:
            yield
        except Exception as error:
            is_from_model = any(isinstance(note, EveryFitFailed) for note in getattr(error, "__notes__", []))
            if not is_from_model or isinstance(error, InputError):
                raise
            remedy = "Check that the model suits this table."
            if "could not convert string" in str(error):
                remedy = (
                    "The model cannot read text. Leave out the columns of text, or write "
                    "'model = ts.on_table(estimator)' in a file and give --model file.py:model."
                )
            raise InputError(
                f"Every fit failed. {remedy} The first error was {type(error).__name__}: {error}"
            ) from error


def _use_dask(stack: ExitStack, address: str) -> None:
    """Connect to a Dask scheduler, and send joblib's work to it until the stack closes."""
    from joblib import parallel_config

    from truescore.scan.executor import connected

    stack.enter_context(parallel_config(backend="dask", client=stack.enter_context(connected(address))))
