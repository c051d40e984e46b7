"""Finished fits on disk: one file of plain arrays each, written whole or not at all."""

import json
import os
import re
import sys
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from truescore.data.atomic import replacing
from truescore.fitting.fingerprint import LIBRARY_FOLDERS
from truescore.fitting.outcome import Outcome

_ENTRY = re.compile(r"[0-9a-f]{64}\.npz|\.[0-9a-f]{16}\.tmp")
# What Python and joblib open on a model's behalf when it imports a module or receives its data.
_IMPORTED = re.compile(r"\.pyc?$|python\d+\.zip$|\.(dist|egg)-info|joblib_memmapping")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", *LIBRARY_FOLDERS)


@dataclass(frozen=True)
class Cache:
    folder: Path

    @property
    def fits(self) -> Path:
        return self.folder / "fits"

    def load(self, key: str) -> Outcome | None:
        """None where the entry is absent or damaged; the zip format's checksums tell."""
        try:
            with (self.fits / f"{key}.npz").open("rb") as file, np.load(file, allow_pickle=False) as entry:
                facts = json.loads(entry["facts"].item())
                *parts, seen = (
                    names and {n: entry[f"{at}.{i}"] for i, n in enumerate(names)}
                    for at, names in enumerate(facts["names"])
                )
            whole = Outcome(parts, seen, facts["fit_time"], facts["predict_time"], None, facts["warnings"], stored=True)
            return whole if facts["key"] == key else None
        except (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, SyntaxError):
            return None

    def store(self, key: str, outcome: Outcome) -> None:
        """Where the disk refuses, the outcome says so and the work goes on."""
        read = [*outcome.parts, outcome.seen]
        facts = {
            "key": key,
            "names": [None if part is None else list(part) for part in read],
            "warnings": outcome.warnings,
        }
        facts |= {"fit_time": outcome.fit_time, "predict_time": outcome.predict_time}  # type: ignore[dict-item]
        arrays: dict[str, Any] = {
            f"{at}.{i}": array for at, part in enumerate(read) for i, array in enumerate((part or {}).values())
        }
        try:
            self._create()
            with replacing(self.fits / f"{key}.npz") as file:
                os.chmod(file.name, 0o600)
                np.savez(file, facts=np.array(json.dumps(facts)), allow_pickle=False, **arrays)
            outcome.stored = True
        except OSError as error:
            outcome.uncached = f"the cache could not be written ({error.strerror or error})"

    def _create(self) -> None:
        if (self.fits / ".gitignore").exists():
            return
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.fits.mkdir(0o700, exist_ok=True)
        # A folder that holds other things is the user's, and git should go on seeing those.
        ours = {path.name for path in self.folder.iterdir()} <= {"fits"}
        for folder in [self.folder] * ours + [self.fits]:
            (folder / ".gitignore").write_text("*\n")

    def entries(self) -> list[Path]:
        return [path for path in self.fits.iterdir() if _ENTRY.fullmatch(path.name)] if self.fits.is_dir() else []

    def clear(self) -> None:
        """Remove the stored fits, and nothing else."""
        for path in self.entries():
            path.unlink(missing_ok=True)


_watching = threading.local()
# By run: a file that was read once may be remembered, and shape later fits in this process without being read again.
_files_read: dict[str, str] = {}


@cache
def _install_watch() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        run = getattr(_watching, "run", None) if event == "open" else None
        if (
            run
            and isinstance(arguments[0], str | bytes | os.PathLike)
            and not arguments[2] & (os.O_WRONLY | os.O_CREAT)
        ):
            with suppress(OSError, ValueError):
                path = os.path.realpath(os.fsdecode(arguments[0]))
                if not path.startswith(_SYSTEM) and not _IMPORTED.search(path):
                    _files_read.setdefault(run, os.path.basename(path))

    sys.addaudithook(hook)


@contextmanager
def watching_files(run: str) -> Iterator[None]:
    """Notice a model that reads a file: no fingerprint covers what is in it."""
    _install_watch()
    _watching.run = run
    try:
        yield
    finally:
        _watching.run = None


def file_read(run: str) -> str | None:
    return _files_read.get(run)
