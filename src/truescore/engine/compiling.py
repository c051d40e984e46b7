"""Kernels: loops that are written in Python, and called as machine code.

numba compiles each kernel once. Later processes load the stored code without importing numba, which would take longer
than all else that a small evaluation does. So a kernel must stand alone: it allocates no array, raises no error, and
returns nothing, a number or a tuple of numbers, as its annotation says.
"""

import ctypes
import logging
import struct
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.ctypeslib import as_ctypes_type

from truescore.engine import machine_code
from truescore.engine.machine_code import Argument, KernelSource

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
_INLINED: list[Callable[..., Any]] = []


def reads(dtype: type, ndim: int = 1) -> Argument:
    """Declare a C-contiguous array that the kernel only reads."""
    return Argument(np.dtype(dtype), ndim)


def writes(dtype: type, ndim: int = 1) -> Argument:
    """Declare a C-contiguous array that the kernel writes to."""
    return Argument(np.dtype(dtype), ndim, is_written=True)


FLOATS = reads(np.float64)
TABLE = reads(np.float64, 2)
DRAWS = reads(np.float32, 2)
CODES = reads(np.int32)
WHOLES = reads(np.int64)
MASK = reads(np.bool_)
INT = Argument(np.dtype(np.int64))
FLOAT = Argument(np.dtype(np.float64))
SEED = Argument(np.dtype(np.uint64))


def inlined(function: Kernel) -> Kernel:
    """Let kernels call this function, which is compiled into each of them."""
    _INLINED.append(function)
    return function


def kernel(*arguments: Argument, may: Literal["contract", "reassoc"] | None = None) -> Callable[[Kernel], Kernel]:
    """Return a decorator that replaces a function with its machine code for these arguments. It releases the GIL.

    The compiler `may` fuse a product with a sum ("contract"), or add several terms at a time ("reassoc"). Either can
    change the last digit.
    """

    def compile_(function: Kernel) -> Kernel:
        source = KernelSource(function, arguments, may, _inlined_in(function))
        code = machine_code.stored(source)
        if code is None:
            _say_compiling()
            from truescore.engine.code_generation import generate

            code, stands_alone = generate(source)
            if stands_alone:
                machine_code.store(source, code)
        return cast(Kernel, wraps(function)(_caller(source, code)))

    return compile_


def _inlined_in(function: Callable[..., Any]) -> tuple[Callable[..., Any], ...]:
    """Return the inlined functions that a function calls by name, and those that they call."""
    names = function.__code__.co_names
    called = [helper for helper in _INLINED if helper.__name__ in names]
    return (*called, *(deeper for helper in called for deeper in _inlined_in(helper)))


@cache
def _say_compiling() -> None:
    """Log that kernels are being compiled, at most once in a process."""
    logging.getLogger("truescore").warning("truescore is compiling its kernels. This takes a few seconds, once.")


def _caller(source: KernelSource, code: bytes) -> Callable[..., Any]:
    """Return a function that runs the code. It checks the arrays first, since the code would misread any other kind."""
    arrays = [(place, *argument) for place, argument in enumerate(source.arguments) if argument.ndim]
    layout = struct.Struct("".join(dtype.char for dtype in source.results))
    buffer_type = ctypes.c_char * layout.size

    @cache
    def loaded() -> Callable[..., None]:
        c_types = (ctypes.py_object if ndim else as_ctypes_type(dtype) for dtype, ndim, _ in source.arguments)
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p, *c_types)(machine_code.address_of(source, code))

    def call(*values: Any) -> Any:
        for place, dtype, ndim, is_written in arrays:
            array = values[place]
            if not (
                isinstance(array, np.ndarray)
                and array.dtype == dtype
                and array.ndim == ndim
                and array.flags.c_contiguous
                and (not is_written or array.flags.writeable)
            ):
                raise TypeError(f"Argument {place} of {source.name} must be a C-contiguous {source.arguments[place]}.")
        buffer = buffer_type()
        loaded()(buffer, *values)
        results = layout.unpack(buffer)
        return results[0] if len(results) == 1 else results or None

    return call


@inlined
def split_mix(seed: int | np.uint64, position: int) -> np.uint64:
    """Return the random number at any position of SplitMix64's stream, without computing those before it."""
    bits = seed + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def prefetch(table: Any, row: Any, column: Any) -> None:
    """In a kernel, start to fetch an entry of a large table into the cache, so that a later use need not wait."""
