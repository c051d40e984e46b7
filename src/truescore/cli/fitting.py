"""What the commands that fit models share."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from typing import Any

from truescore.errors import InputError, quote


def named_models(specs: list[str]) -> dict[str, Any]:
    """A built-in model stays its name. `NAME=` before any model names it."""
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


def table_for(models: dict[str, Any], table: Any) -> Any:
    """Users' own pipelines are mostly written for pandas, so they get that where it is installed."""
    if all(isinstance(model, str) for model in models.values()) or not find_spec("pandas"):
        return table
    import pandas

    return pandas.DataFrame({column.name: column.to_numpy(writable=True) for column in table})


@contextmanager
def fitting(scheduler: str | None = None) -> Iterator[None]:
    """Keep models' printing off standard output, shorten their warnings, and treat their failure as bad input."""
    from truescore.report.wording import printable
    from truescore.selection.cross_validation import ALL_FAILED

    sys.stdout.flush()
    with ExitStack() as stack:
        # Compiled libraries and worker processes write to the descriptor, not to sys.stdout.
        stack.callback(os.close, kept := os.dup(1))
        stack.callback(os.dup2, kept, 1)
        os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {printable(message)}", file=sys.stderr)
        if scheduler:
            _connect(stack, scheduler)
        try:
            yield
        except Exception as error:
            if ALL_FAILED not in getattr(error, "__notes__", []) or isinstance(error, InputError):
                raise
            raise InputError(
                "Every fit failed. Check that the model suits this table. "
                f"The first error was {type(error).__name__}: {error}"
            ) from error


def _connect(stack: ExitStack, address: str) -> None:
    if not find_spec("distributed"):
        raise InputError('--scheduler needs Dask. Install truescore with its dask extra: pip install ".[dask]".')
    from distributed import Client
    from joblib import parallel_config

    try:
        client = stack.enter_context(Client(address, timeout=10))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {quote(address)}: {error}. Check the address, and that it runs."
        ) from None
    stack.enter_context(parallel_config(backend="dask", client=client))
