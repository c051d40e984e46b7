"""Remembering what was computed, so that metrics share it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Value = TypeVar("Value")
_ABSENT = object()


@dataclass(eq=False)
class Memo:
    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: object, compute: Callable[[], Value], keep: bool = True) -> Value:
        if not keep:
            return compute()
        found: Value = self._known.get(key, _ABSENT)
        if found is _ABSENT:
            # Where two threads compute it at once, both go on with the same.
            found = self._known.setdefault(key, compute())
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def forget(self) -> None:
        """Free what is remembered now: it refers back here, so it would otherwise wait for the garbage collector."""
        self._known.clear()
