"""Refusing a bad output path before the work, not after it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from truescore.errors import InputError

_STANDARD_INPUT = 0
_STANDARD_OUTPUT = 1


def check_destinations(sources: Sequence[str | Path | None], *paths: Path | None) -> None:
    """Refuse output paths that are unwritable, would overwrite a source or each other, or lie in a source folder.

    `sources` are what the command reads or keeps, where - is standard input.
    """
    from truescore.io.parts import part_files

    in_use: list[Path | int] = [_STANDARD_OUTPUT]
    in_use += [_STANDARD_INPUT if source == "-" else Path(source).expanduser() for source in sources if source]
    in_use += [part for source in sources if isinstance(source, str) for part in part_files(source) or ()]
    folders = [Path(source).expanduser() for source in sources if isinstance(source, str)]
    for path in filter(None, paths):
        expanded = path.expanduser()
        if expanded.exists() and not expanded.is_file() and not expanded.is_dir():
            continue  # A pipe or device loses nothing.
        if any(_is_same_file(expanded, other) for other in in_use):
            raise InputError(
                f'Writing "{path}" would overwrite a file that this command reads or writes. Choose another path.'
            )
        if folder := next((source for source in folders if source.resolve() in expanded.resolve().parents), None):
            raise InputError(f'"{path}" would be taken for a part of "{folder}" the next time. Write it elsewhere.')
        _check_writable(path, expanded.resolve())
        in_use.append(expanded)


def check_folder(path: Path) -> None:
    """Refuse a folder for output files that cannot be made or written to, without making it."""
    resolved = path.expanduser().resolve()
    nearest = next(folder for folder in (resolved, *resolved.parents) if os.path.exists(folder))
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f'Cannot write to the folder "{path}": {error.strerror}. Choose another path.') from None


def _is_same_file(path: Path, other: Path | int) -> bool:
    """Return whether a path is the same file as another path or an open file descriptor, even through links."""
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.stat(other))
    return isinstance(other, Path) and path.resolve() == other.resolve()


def _check_writable(path: Path, resolved: Path) -> None:
    """Refuse a path that cannot be written, without changing any file. The message shows `path` as it was typed."""
    if resolved.is_dir() or not resolved.parent.is_dir():
        raise InputError(f'Cannot write "{path}": it is a folder, or its folder does not exist. Choose another path.')
    try:
        TemporaryFile(dir=resolved.parent).close()
        if resolved.exists():
            resolved.open("ab").close()
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror}. Choose another path.') from None
