"""Kernels as stored machine code."""

import importlib
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import truescore.engine
from truescore.engine import kernels, machine_code

KERNEL = """import numpy as np
from truescore.engine.compiling import FLOAT, TABLE, kernel, writes

@kernel(TABLE, FLOAT, writes(np.int32))
def above(table, limit, counts) -> tuple[int, float]:
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            counts[row] += STEP * (table[row, column] > limit)
    return -table.shape[1], table[1, 2]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import the kernel anew, and return its counts and whether it had to be compiled."""
    from truescore.engine import code_generation

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "code"))
    compiled, generate = [], code_generation.generate
    monkeypatch.setattr(code_generation, "generate", lambda source: compiled.append(source) or generate(source))

    def load(source=KERNEL, step=1):
        compiled.clear()
        machine_code._file_digest.cache_clear()
        path = tmp_path / "mine.py"
        path.write_text(source)
        namespace = {"__name__": "mine", "STEP": step}
        exec(compile(source, path, "exec"), namespace)
        counts = np.zeros(2, np.int32)
        assert namespace["above"](np.array([[1, 2, 3], [4, 5, 6.5]]), 2, counts) == (-3, 6.5)
        return counts.tolist(), bool(compiled)

    return load


def test_stored_code_is_used_until_its_source_or_a_constant_changes(load):
    assert load() == ([1, 3], True)
    assert load() == ([1, 3], False)
    assert load(step=2) == ([2, 6], True)
    assert load(KERNEL.replace("> limit", ">= limit"), step=2) == ([4, 6], True)


def test_damaged_code_is_compiled_again(load, tmp_path):
    load()
    (path,) = (tmp_path / "code").iterdir()
    for damaged in (b"", path.read_bytes()[:-1], path.read_bytes()[:-9] + b"\xff" * 9):
        path.write_bytes(damaged)
        assert load() == ([1, 3], True)
    assert load() == ([1, 3], False)


def test_a_folder_that_cannot_be_written_gives_way_to_the_next(load, tmp_path, monkeypatch):
    monkeypatch.setattr(machine_code, "_FOLDER", tmp_path / "package")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    for name in ("code", "package", "home"):
        (tmp_path / name).write_text("A file is in the folder's place.")
    assert load() == load() == ([1, 3], True)
    (tmp_path / "home").unlink()
    assert [load(), load()] == [([1, 3], True), ([1, 3], False)]


def test_code_that_needs_numba_runs_and_is_not_stored(load):
    allocating = KERNEL.replace("return -table.shape[1]", "return -len(np.sort(table[0]))")
    assert load(allocating) == load(allocating) == ([1, 3], True)


def test_numbas_own_settings_change_nothing(load, monkeypatch):
    import numba

    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert [load(), load()] == [([1, 3], True), ([1, 3], False)]
    assert numba.config.DISABLE_JIT == 1


def test_every_kernel_of_the_package_is_stored(python, empty_folder):
    """One that allocates or raises would be compiled again by every process."""
    names = [module.name for module in pkgutil.iter_modules(truescore.engine.__path__, "truescore.engine.")]
    names.remove("truescore.engine.code_generation")
    for name in names:
        importlib.import_module(name)
    Path("imports.py").write_text(f"import sys, {', '.join(names)}; print('numba' in sys.modules)")
    assert python("imports.py").out.strip() == "False"


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([1.0, 2.0], np.zeros(2, np.int32)),
        (np.ones(2, np.float32), np.zeros(2, np.int32)),
        (np.ones(2, ">f8"), np.zeros(2, np.int32)),
        (np.ones(4)[::2], np.zeros(2, np.int32)),
        (np.ones((2, 1)), np.zeros(2, np.int32)),
        (np.ones(2), read_only(np.zeros(2, np.int32))),
    ],
    ids=["list", "narrower", "byte order", "strided", "table", "read-only"],
)
def test_an_array_that_the_code_would_misread_is_refused(values, counts):
    with pytest.raises(TypeError, match="C-contiguous"):
        kernels.count_below(values, np.array([0.0, np.inf]), np.empty(4, np.int32), counts)


def test_only_survival_loads_its_kernels(python, empty_folder):
    Path("imports.py").write_text("import sys, truescore.api.evaluate; print(*sys.modules)")
    assert not {"truescore.engine.censoring", "truescore.engine.concordance"} & set(python("imports.py").out.split())
