"""Fingerprints of data, models and the user's code. Equal fingerprints must mean equal fits.

Installed libraries count by their version. The user's own code counts by its bytecode and all that it refers to.
"""

import copyreg
import dis
import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from truescore.data.arrays import is_pandas

LIBRARY_FOLDERS = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    )
)
_REACHES_OUTSIDE = {"eval", "exec", "globals", "__import__", "import_module", "urlopen", "connect", "input"}
_CLASS_MACHINERY = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "_abc_impl",
    "__firstlineno__",
    "__slotnames__",
    "__annotations__",
}
_CLASS_MACHINERY |= {
    "__dataclass_fields__",
    "__dataclass_params__",
    "__orig_bases__",
    "__parameters__",
    "__annotate_func__",
}


class Uncacheable(Exception):
    """No fingerprint can vouch for this; the message says why."""


def fingerprint(*values: Any) -> str:
    hasher = _Hasher()
    try:
        hasher.add(values)
    except (RecursionError, TypeError, ValueError, AttributeError, ImportError) as error:
        raise Uncacheable(f"part of it cannot be read ({type(error).__name__})") from error
    if hasher.reads_environment:
        hasher.add({name: os.environ[name] for name in sorted(hasher.words) if name in set(os.environ)})
    return hasher.digest.hexdigest()


@cache
def library_version(module: str) -> str | None:
    """What identifies an installed module's code, or None for the user's own."""
    top = module.partition(".")[0]
    if top in sys.builtin_module_names:
        return sys.version
    loaded = sys.modules.get(top)
    spec = find_spec(top) if loaded is None else None
    file = spec.origin if spec else getattr(loaded, "__file__", None)
    if file is None or top == "__main__" or not os.path.realpath(file).startswith(LIBRARY_FOLDERS):
        return None
    if top == "truescore":
        return sha256(b"".join(path.read_bytes() for path in sorted(Path(file).parent.rglob("*.py")))).hexdigest()
    return str(os.stat(file).st_mtime_ns)


def _version_of(module: str) -> tuple[object, ...]:
    """An edit to the installed file that holds the code counts too."""
    file = getattr(sys.modules.get(module), "__file__", None)
    edited = os.stat(file).st_mtime_ns if file and os.path.exists(file) else None
    return library_version(module), str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")), edited


def environment() -> list[Any]:
    """The libraries under every fit, and scikit-learn's settings."""
    from sklearn import get_config

    return [
        sys.version,
        get_config(),
        *(_version_of(name) for name in ("numpy", "scipy", "sklearn", "polars", "truescore")),
    ]


class _Hasher:
    def __init__(self) -> None:
        self.digest = sha256()
        self.words: set[str] = set()
        self.reads_environment = False
        self._open: list[int] = []
        self._done: dict[int, Any] = {}

    def write(self, text: object) -> None:
        self.digest.update(f"{len(str(text))}:{text}".encode(errors="surrogatepass"))

    def add(self, value: Any) -> None:
        if type(value) in (str, int, float, bool, bytes, complex, type(None), type(...), range, slice):
            self.write(repr(value))
            self.words.update([value] if isinstance(value, str) else [])
        elif id(value) in self._open:
            self.write(f"cycle {self._open.index(id(value))}")
        else:
            self._open.append(id(value))
            self._add_compound(value)
            self._open.pop()

    def _add_compound(self, value: Any) -> None:
        kind = type(value)
        self.write(kind.__name__)
        if kind in (list, tuple, dict):
            self.write(len(value))
            for item in value.items() if kind is dict else value:
                self.add(item)
        elif kind in (set, frozenset):
            self.add(sorted(fingerprint(item) for item in value))
        elif isinstance(value, type | FunctionType | ModuleType):
            self._add_definition(value)
        elif isinstance(value, CodeType):
            self.add(
                [
                    value.co_code,
                    value.co_consts,
                    value.co_names,
                    value.co_varnames,
                    value.co_argcount,
                    value.co_exceptiontable,
                ]
            )
        elif isinstance(value, staticmethod | classmethod | MethodType):
            self.add([value.__func__, getattr(value, "__self__", None)])
        elif isinstance(value, property | cached_property):
            self.add([value.fget, value.fset] if isinstance(value, property) else value.func)
        elif isinstance(value, partial):
            self.add([value.func, value.args, value.keywords])
        elif value is os.environ:
            self.reads_environment = True
        elif not self._add_data(value):
            self._add_object(value)

    def _add_data(self, value: Any) -> bool:
        """By content, so that equal tables laid out differently in memory are equal."""
        if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self.write((value.dtype, value.shape))
            if value.dtype.hasobject or value.dtype.kind == "T":
                self._add_items(value.ravel().tolist())
            else:
                self.digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif sparse.issparse(value):
            rows = value.tocsr()
            self.add([rows.shape, rows.data, rows.indices, rows.indptr])
        elif isinstance(value, pl.Series):
            self.write((value.name, value.dtype))
            self.add([value.is_null().to_numpy(), value.to_numpy()])
        elif isinstance(value, pl.DataFrame):
            self.add(value.get_columns())
        elif is_pandas(value) and value.ndim == 2:
            self.add([value.index.to_numpy(), *(column.reset_index(drop=True) for _, column in value.items())])
        elif is_pandas(value):
            categories = getattr(value.dtype, "categories", None)
            self.write((value.name, value.dtype, _version_of("pandas")))
            self.add([value.index.to_numpy(), value.to_numpy(), None if categories is None else categories.to_numpy()])
        else:
            return False
        return True

    def _add_items(self, items: list[Any]) -> None:
        if set(map(type, items)) <= {str, int, float, bool, type(None)}:
            self.write(repr(items))
        else:
            self.add(items)

    def _add_object(self, value: Any) -> None:
        """Any other object counts by what pickling would keep of it, which also shows `set_output`."""
        if isinstance(value, BuiltinFunctionType | np.ufunc) and isinstance(
            getattr(value, "__self__", None), ModuleType | None
        ):
            self.write((getattr(value, "__module__", ""), value.__name__))
            return
        if hasattr(value, "__wrapped__") and not library_version(getattr(value, "__module__", None) or "builtins"):
            raise Uncacheable(f"{getattr(value, '__name__', 'a function')} is wrapped in something that may hold state")
        try:
            state: Any = copyreg.dispatch_table.get(type(value), lambda _: value.__reduce_ex__(4))(value)
        except Exception:
            raise Uncacheable(f"it refers to a {type(value).__name__}, whose state cannot be read") from None
        if not isinstance(state, str):
            self.add([type(value), *state[:3], *(list(items or []) for items in state[3:5])])
        elif library_version(module := getattr(value, "__module__", None) or "builtins"):
            self.write((module, state, _version_of(module)))
        else:
            raise Uncacheable(f"{state} is compiled code of your own")

    def _add_definition(self, value: Any) -> None:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or "__main__"
        name = getattr(value, "__qualname__", module)
        if isinstance(value, FunctionType):
            # functools.wraps copies another function's module, but the globals tell whose code this is.
            module = value.__globals__.get("__name__", module)
        self.write(name)
        if id(value) in self._done:
            return
        self._done[id(value)] = value
        if library_version(module):
            self.write((module, _version_of(module)))
            self.reads_environment |= name == "getenv"
            if isinstance(value, FunctionType):
                self.add([_closure(value), getattr(value, "__wrapped__", None)])
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, type):
            self.add([value.__bases__, {key: item for key, item in vars(value).items() if key not in _CLASS_MACHINERY}])
        else:
            self.add({key: item for key, item in vars(value).items() if not key.startswith("__")})

    def _add_function(self, function: FunctionType) -> None:
        instructions = [instruction for code in _codes(function.__code__) for instruction in dis.get_instructions(code)]
        names = {str(step.argval) for step in instructions if step.opcode in dis.hasname}
        used = {step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        outside = {name for name in names if name.startswith(("read_", "scan_"))} | (names & _REACHES_OUTSIDE)
        if outside:
            raise Uncacheable(f"{function.__qualname__} calls {min(outside)}, whose result can change unseen")
        for module in (step.argval for step in instructions if step.opname == "IMPORT_NAME"):
            if not module or not library_version(module):
                raise Uncacheable(f"{function.__qualname__} imports {module or 'a module'} only when it runs")
            self.write(library_version(module))
        self.reads_environment |= bool(names & {"environ", "getenv"})
        referred: Mapping[str, Any] = {
            name: function.__globals__[name] for name in sorted(used) if name in function.__globals__
        }
        self.add(
            [
                function.__code__,
                function.__defaults__,
                function.__kwdefaults__,
                _closure(function),
                referred,
                vars(function),
            ]
        )


def _codes(code: CodeType) -> list[CodeType]:
    return [
        code,
        *(inner for constant in code.co_consts if isinstance(constant, CodeType) for inner in _codes(constant)),
    ]


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)[-8:]]
