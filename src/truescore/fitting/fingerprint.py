"""Fingerprints of data, models and the user's code.

Installed libraries count by their version, and the user's code by its bytecode and what it refers to. No reading of
code can tell all that it depends on, so a fingerprint also says whether it is proof.
"""

import copyreg
import dis
import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib.util import find_spec
from inspect import getattr_static
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from truescore.data.arrays import is_pandas
from truescore.fitting.imports import IMPORTERS, imports_in, nested_code

_LIBRARY_FOLDERS = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    )
)
# At most this many texts are tried as paths. They are a model's parameters, or the first of its documents.
_MOST_PATHS_TRIED = 20


class Uncacheable(Exception):
    """Raised where no fingerprint can be taken. The message says why."""


@dataclass(frozen=True)
class Fingerprint:
    """A digest of some values, with whether it covers all that a fit of them depends on."""

    digest: str
    # It is proof if equal digests mean equal fits. The user's code, unreadable state or a file's name prevents that.
    is_proof: bool
    # The user's functions import these modules as they run, and the digest does not cover them.
    imports: frozenset[str]

    def joined(self, other: "Fingerprint") -> "Fingerprint":
        """Return the fingerprint of both things together."""
        digest = sha256((self.digest + other.digest).encode()).hexdigest()
        return Fingerprint(digest, self.is_proof and other.is_proof, self.imports | other.imports)


def fingerprint(*values: Any) -> Fingerprint:
    """Hash the values by their content and code, or raise `Uncacheable` if part of them cannot be read."""
    hasher = _Hasher()
    try:
        hasher.add(values)
    except (RecursionError, TypeError, ValueError, AttributeError, ImportError) as error:
        raise Uncacheable(f"part of it cannot be read ({type(error).__name__})") from error
    return Fingerprint(hasher.digest.hexdigest(), hasher.is_proof, frozenset(hasher.imports))


@cache
def is_library_file(file: str) -> bool:
    """Say whether the file belongs to Python or to an installed package."""
    return os.path.realpath(file).startswith(_LIBRARY_FOLDERS)


def library_version(module: str) -> str | None:
    """Return a text that changes with the code of the module's installed package, or None for the user's own module."""
    return _package_version(module.partition(".")[0])


@cache
def _package_version(top: str) -> str | None:
    """Return the `library_version` that all modules of a package share. That of truescore reads all its source."""
    if top in sys.builtin_module_names:
        return sys.version
    loaded = sys.modules.get(top)
    spec = find_spec(top) if loaded is None else None
    file = spec.origin if spec else getattr(loaded, "__file__", None)
    if file is None or top == "__main__" or not is_library_file(file):
        return None
    if top == "truescore":
        return sha256(b"".join(path.read_bytes() for path in sorted(Path(file).parent.rglob("*.py")))).hexdigest()
    return str(os.stat(file).st_mtime_ns)


def version_of(module: str) -> tuple[object, ...]:
    """Return what identifies a module's code: its package's stamp and version, and when its own file was edited."""
    file = getattr(sys.modules.get(module), "__file__", None)
    edited = os.stat(file).st_mtime_ns if file and os.path.exists(file) else None
    return library_version(module), str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")), edited


def environment() -> list[Any]:
    """Return what every fit depends on: the versions of Python and the core libraries, and scikit-learn's settings."""
    from sklearn import get_config

    return [
        sys.version,
        get_config(),
        *(version_of(name) for name in ("numpy", "scipy", "sklearn", "polars", "truescore")),
    ]


class _Hasher:
    """Feeds values of any type into one digest, and tracks whether that digest is proof and what the code imports."""

    def __init__(self) -> None:
        self.digest = sha256()
        self.is_proof = True
        self.imports: set[str] = set()
        self._paths_tried = 0
        self._ancestors: list[int] = []
        # Definitions are numbered as they are met, and kept alive so that their ids are not used again.
        self._definitions: dict[int, tuple[int, Any]] = {}

    def write(self, text: object) -> None:
        """Feed the value's text into the digest, after its length, so that neighbouring texts cannot run together."""
        self.digest.update(f"{len(str(text))}:{text}".encode(errors="surrogatepass"))

    def add(self, value: Any) -> None:
        """Hash any value with all that it holds. One that holds itself is hashed by its depth the second time."""
        if type(value) in (str, int, float, bool, bytes, complex, type(None), type(...), range, slice):
            self.write(repr(value))
            self._notice_file(value)
        elif id(value) in self._ancestors:
            self.write(f"cycle {self._ancestors.index(id(value))}")
        else:
            self._ancestors.append(id(value))
            self._add_compound(value)
            self._ancestors.pop()

    def _notice_file(self, value: object) -> None:
        """Mark the digest as no proof if the value names an existing file.

        A library may read a file that it is given the name of, as a text vectoriser does.
        """
        if isinstance(value, str) and ("." in value or os.sep in value) and self._paths_tried < _MOST_PATHS_TRIED:
            self._paths_tried += 1
            self.is_proof &= not os.path.isfile(value)

    def _add_compound(self, value: Any) -> None:
        """Hash a value that is no plain scalar, in the way that suits its type."""
        value_type = type(value)
        self.write(value_type.__name__)
        if value_type in (list, tuple, dict):
            self.write(len(value))
            for item in value.items() if value_type is dict else value:
                self.add(item)
        elif value_type in (set, frozenset):
            members = [fingerprint(item) for item in value]
            self.write(sorted(member.digest for member in members))
            self.is_proof &= all(member.is_proof for member in members)
            self.imports.update(*(member.imports for member in members))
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
        elif isinstance(value, os.PathLike):
            self.write(os.fspath(value))
            self.is_proof = False
        elif value is os.environ:
            # The environment is not hashed, since it would differ from one shell to the next.
            self.is_proof = False
        elif not self._add_data(value):
            self._add_object(value)

    def _add_data(self, value: Any) -> bool:
        """Hash an array, sparse matrix, series or frame, and return True. Return False for any other value.

        Only the content counts, so that equal tables laid out differently in memory are equal.
        """
        if type(value) in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self.write((value.dtype, value.shape))
            if value.dtype.hasobject or value.dtype.kind in "TU":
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
            self.write((value.name, value.dtype, version_of("pandas")))
            self.add([value.index.to_numpy(), value.to_numpy(), None if categories is None else categories.to_numpy()])
        else:
            return False
        return True

    def _add_items(self, items: list[Any]) -> None:
        """Hash the items of an array of objects or text, in one piece if all are plain scalars."""
        if set(map(type, items)) <= {str, int, float, bool, type(None)}:
            self.write(repr(items))
            self._notice_file(items[0] if items else None)
        else:
            self.add(items)

    def _add_object(self, value: Any) -> None:
        """Hash an object of no special type by what pickling would keep of it, which also shows `set_output`."""
        if isinstance(value, BuiltinFunctionType | np.ufunc) and isinstance(
            getattr(value, "__self__", None), ModuleType | None
        ):
            self.write((getattr(value, "__module__", ""), value.__name__))
            return
        wrapped = getattr_static(value, "__wrapped__", None)
        if isinstance(wrapped, FunctionType) and not _is_library_code(wrapped):
            # A decorator's own state, such as remembered results or compiled code, changes from run to run.
            self.add([type(value), wrapped])
            return
        try:
            state: Any = copyreg.dispatch_table.get(type(value), lambda _: value.__reduce_ex__(4))(value)
        except Exception:
            self.add([type(value), dict(value) if isinstance(value, Mapping) else None])
            self.is_proof = False
            return
        if isinstance(state, str):
            module = getattr(value, "__module__", None) or "builtins"
            self.write((module, state, version_of(module)))
            self.is_proof &= library_version(module) is not None
        else:
            # Pickle's protocol gives how to make it and its attributes, then iterators over its items and its pairs.
            construction = state[:3]
            contents = state[3:5]
            self.add([type(value), *construction, *(list(items or []) for items in contents)])

    def _add_definition(self, value: Any) -> None:
        """Hash a class, function or module: a library's by its version, and the user's by its code and members."""
        if id(value) in self._definitions:
            # A repeat is hashed by its number, since all lambdas have one name.
            self.write(self._definitions[id(value)][0])
            return
        self._definitions[id(value)] = len(self._definitions), value
        module = _module_of(value)
        self.write(getattr(value, "__qualname__", module))
        if library_version(module):
            self._add_library_definition(value, module)
            return
        self.is_proof = False
        if isinstance(value, FunctionType):
            self._add_function(value)
            return
        # Under dunder names, frameworks keep data that holds memory addresses.
        members = {
            name: member
            for name, member in vars(value).items()
            if not name.startswith("__") or isinstance(member, FunctionType | staticmethod | classmethod)
        }
        self.add([getattr(value, "__bases__", None), members])

    def _add_library_definition(self, value: Any, module: str) -> None:
        """Hash a library's class, function or module by its version, its closure and any patched-in methods."""
        self.write((module, version_of(module)))
        self.imports |= IMPORTERS & {module.partition(".")[0]}
        if isinstance(value, FunctionType):
            self.add([_closure_values(value), getattr(value, "__wrapped__", None)])
        elif isinstance(value, type) and hasattr(value, "fit"):
            # The user may have patched a library's estimator.
            methods = [member for base in value.__mro__ for member in vars(base).values()]
            self.add(
                [method for method in methods if isinstance(method, FunctionType) and not _is_library_code(method)]
            )

    def _add_function(self, function: FunctionType) -> None:
        """Hash a function of the user's by its bytecode, defaults, closure, attributes and the globals that it uses."""
        self.imports |= imports_in(function.__code__, function.__globals__.get("__package__"))
        instructions = [step for code in nested_code(function.__code__) for step in dis.get_instructions(code)]
        used = {step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        referred = {name: function.__globals__[name] for name in sorted(used) if name in function.__globals__}
        defaults = [function.__defaults__, function.__kwdefaults__]
        self.add([function.__code__, defaults, _closure_values(function), referred, vars(function)])


def _module_of(definition: Any) -> str:
    """Return the name of the module whose code defines this class, function or module."""
    if isinstance(definition, ModuleType):
        return definition.__name__
    module = definition.__module__ or "__main__"
    # functools.wraps copies another function's module, but the globals tell whose code this is.
    return str(definition.__globals__.get("__name__", module) if isinstance(definition, FunctionType) else module)


def _is_library_code(function: FunctionType) -> bool:
    """Say whether the function belongs to Python or to an installed package, and not to the user."""
    return library_version(_module_of(function)) is not None


def _closure_values(function: FunctionType) -> list[Any]:
    """Return the values that the function has captured from enclosing scopes, apart from any not yet set."""
    return [cell.cell_contents for cell in function.__closure__ or () if "empty" not in repr(cell)[-8:]]
