"""Compiles a kernel to machine code that runs without numba. Only a process that finds no stored code imports this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable
from numba.np.arrayobj import populate_array

from truescore.engine.compiling import prefetch
from truescore.engine.machine_code import Argument, KernelSource, target_machine

# NumPy's C API fixes the fields that follow an array's object header: its data, its number of dimensions, its shape.
_DATA_FIELD = object.__basicsize__ // np.dtype(np.intp).itemsize
_SHAPE_FIELD = _DATA_FIELD + 2
_FIELDS = types.CPointer(types.voidptr)
# numba's settings come from the environment, where they are meant for the user's own code.
_SETTINGS = {"DISABLE_JIT": 0, "BOUNDSCHECK": None, "JIT_COVERAGE": 0, "DEBUGINFO_DEFAULT": 0}


def generate(source: KernelSource) -> tuple[bytes, bool]:
    """Return a kernel's object file for this machine, and whether it stands alone or needs numba in its process."""
    with _own_settings():
        for helper in source.inlined:
            _register(helper)
        entry = _entry_point(source)
    machine = target_machine()
    module = _pruned_module(entry, source.name, machine)
    needed = [symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration]
    return machine.emit_object(module), all(name.startswith("llvm.") for name in needed)


@contextmanager
def _own_settings() -> Iterator[None]:
    """Compile the same code whatever the environment tells numba, since other processes will use it too."""
    before = {name: getattr(numba.config, name) for name in _SETTINGS}
    vars(numba.config).update(_SETTINGS)
    try:
        yield
    finally:
        vars(numba.config).update(before)


@cache
def _register(helper: Callable[..., Any]) -> None:
    """Let compiled code call this function. LLVM inlines it, which is far quicker than having numba do so."""
    register_jitable(forceinline=True, error_model="numpy")(helper)


@intrinsic  # type: ignore[untyped-decorator]
def _emit_prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Give numba the signature of `prefetch`, and the function that writes its LLVM instruction."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        entry = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        # These say: for writing, into the nearest cache, and as data.
        builder.call(function, [builder.bitcast(entry, cgutils.voidptr_t), *map(cgutils.int32_t, (1, 3, 1))])

    return types.void(table, types.intp, types.intp), emit


@overload(prefetch, inline="always")
def _prefetch(table, row, column):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's.
    return lambda table, row, column: _emit_prefetch(table, row, column)


def _entry_point(source: KernelSource) -> Any:
    """Return a C function that takes a buffer and the arguments, runs the kernel, and puts its results in the buffer.

    Arrays arrive as the addresses of NumPy's objects. numba cannot loop over arguments of different types, so the
    function's source is written out.
    """
    namespace = {"kernel": numba.njit(inline="always")(source.function), "carray": numba.carray, "np": np}
    names = [f"argument_{place}" for place in range(len(source.arguments))]
    lines = [f"def entry(buffer, {', '.join(names)}):"]
    passed = []
    for name, argument in zip(names, source.arguments, strict=True):
        if argument.ndim:
            namespace[f"open_{name}"] = _opener(argument)
        passed.append(f"open_{name}({name})" if argument.ndim else name)
    lines.append(f"results = kernel({', '.join(passed)})")
    count = len(source.results)
    for place, dtype in enumerate(source.results):
        lines.append(f"carray(buffer, {count}, np.{dtype})[{place}] = results{f'[{place}]' if count > 1 else ''}")
    exec("\n    ".join(lines), namespace)
    c_types = (_FIELDS if argument.ndim else numba.from_dtype(argument.dtype) for argument in source.arguments)
    options = {"error_model": "numpy", "fastmath": {source.may} if source.may else False}
    return numba.cfunc(types.void(types.voidptr, *c_types), **options)(namespace["entry"])


@cache
def _opener(argument: Argument) -> Any:
    """Return a function for compiled code that turns the fields of NumPy's object into numba's array.

    It writes its few LLVM instructions itself, which is far quicker than having numba compile them for each type.
    """
    array_type = types.Array(numba.from_dtype(argument.dtype), argument.ndim, "C", readonly=not argument.is_written)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data, lengths = (builder.load(cgutils.gep(builder, *arguments, field)) for field in (_DATA_FIELD, _SHAPE_FIELD))
        lengths = builder.bitcast(lengths, cgutils.intp_t.as_pointer())
        shape = [builder.load(cgutils.gep(builder, lengths, axis)) for axis in range(argument.ndim)]
        itemsize = cgutils.intp_t(argument.dtype.itemsize)
        strides = list(accumulate(reversed(shape[1:]), builder.mul, initial=itemsize))[::-1]
        array = context.make_array(array_type)(context, builder)
        populate_array(array, builder.bitcast(data, array.data.type), shape, strides, itemsize, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda _, fields: (array_type(_FIELDS), emit))


def _pruned_module(entry: Any, name: str, machine: Any) -> Any:
    """Return an LLVM module that holds the entry point, under this name, and only what that needs."""
    module = llvm.parse_assembly(entry.inspect_llvm())
    for function in module.functions:
        if function.name == entry.native_name:
            function.name = name
        elif not function.is_declaration:
            function.linkage = "internal"
    # Once nothing else can call the inner functions, LLVM sees that they never fail, and drops numba's error handling.
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module
