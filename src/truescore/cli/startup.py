"""Loading what a command needs, as quickly as Python can. Every call of the command waits for this."""

import gc
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any

# SciPy touches every name in NumPy, and so loads these tools although it never uses them.
_UNUSED_BY_SCIPY = ("f2py", "testing")


def loading(module: str, command: Callable[..., None]) -> Callable[..., None]:
    """Return the command, which first imports the module that does its work. Its help needs no such import."""

    @wraps(command)
    def run(**flags: Any) -> None:
        if module not in sys.modules:
            _import_quickly(module)
        command(**flags)

    return run


def _import_quickly(module: str) -> None:
    """Import a module, and keep the garbage collector from walking its many lasting objects again and again."""
    gc.disable()
    try:
        for name in _UNUSED_BY_SCIPY:
            _load_on_first_use(name)
        import_module(module)
    finally:
        gc.freeze()
        # The work itself needs the collector, since cycles hold large arrays.
        gc.enable()


def _load_on_first_use(name: str) -> None:
    """Put off loading a subpackage of NumPy until something in it is used."""
    if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        setattr(sys.modules["numpy"], name, sys.modules[spec.name])
