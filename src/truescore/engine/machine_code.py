"""A kernel's machine code: where it is stored, when a stored copy is still valid, and how it is loaded."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple, get_args

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from truescore.data.atomic import replacing

_FOLDER = Path(__file__).parent
# Besides a kernel's own source, these files decide what its code is and how it is called.
_TOOLCHAIN = tuple(str(_FOLDER / name) for name in ("code_generation.py", "compiling.py", "machine_code.py"))
# Loaded code lives as long as its linker.
_LINKERS: list[Any] = []


class Argument(NamedTuple):
    """The type of a kernel's argument: an array, or with no dimensions a number."""

    dtype: np.dtype[Any]
    ndim: int = 0
    is_written: bool = False


class KernelSource(NamedTuple):
    """All that a kernel is compiled from."""

    function: Callable[..., Any]
    arguments: tuple[Argument, ...]
    # The liberty that the compiler may take with floating-point arithmetic.
    may: str | None
    inlined: tuple[Callable[..., Any], ...]

    @property
    def name(self) -> str:
        return f"{self.function.__module__}.{self.function.__name__}"

    @property
    def results(self) -> tuple[np.dtype[Any], ...]:
        """The types of the numbers that the function returns, by its annotation. Each takes eight bytes."""
        returned = self.function.__annotations__["return"]
        return () if returned is None else tuple(map(np.dtype, get_args(returned) or [returned]))


@cache
def _processor() -> tuple[str, str, str]:
    """Return LLVM's names for this platform, this processor and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform. The processor's name then implies them.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    """Return LLVM's description of this machine, for code that is loaded into the running process."""
    triple, cpu, features = _processor()
    target = llvm.Target.from_triple(triple)
    # numba compiles for the same models of relocation.
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


def address_of(source: KernelSource, code: bytes) -> int:
    """Load a kernel's code for the life of this process, and return the address to call."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    _LINKERS.append(linker)
    return int(linker.get_function_address(source.name))


def _paths(source: KernelSource) -> Iterator[Path]:
    """Yield the places for a kernel's code, best first. Machines that share a folder each keep their own copy."""
    machine = sha256(repr((_processor(), object.__basicsize__, _FOLDER)).encode())
    name = f"{source.name}-{machine.hexdigest()[:16]}.kernel"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, name)
        if _can_write(Path(chosen)):
            return
    yield _FOLDER / "__pycache__" / name
    with suppress(RuntimeError):  # The user has no home folder.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "truescore", name)


def _can_write(folder: Path) -> bool:
    """Say whether files can be written in this folder, which is made if need be."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


@cache
def _file_digest(path: str) -> str:
    return sha256(Path(path).read_bytes()).hexdigest()


def _seal(source: KernelSource, code: bytes) -> bytes:
    """Return a checksum of the code and of all that it was made from, so that stale or damaged code is never run."""
    made_from: list[object] = [source.name, source.arguments, llvmlite.__version__, *map(_file_digest, _TOOLCHAIN)]
    for function in (source.function, *source.inlined):
        made_from.append(_file_digest(function.__code__.co_filename))
        # numba compiles constants in, and they may have been imported from another file.
        used = map(function.__globals__.get, function.__code__.co_names)
        made_from += [value for value in used if isinstance(value, Number)]
    return sha256(repr(made_from).encode() + code).hexdigest().encode()


def stored(source: KernelSource) -> bytes | None:
    """Return the kernel's stored code, or None if there is no valid copy."""
    for path in _paths(source):
        with suppress(OSError):
            seal, _, code = path.read_bytes().partition(b"\n")
            if seal == _seal(source, code):
                return code
    return None


def store(source: KernelSource, code: bytes) -> None:
    """Store the kernel's code in the first place that can be written. With none, each process compiles for itself."""
    for path in _paths(source):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(_seal(source, code) + b"\n" + code)
            return
