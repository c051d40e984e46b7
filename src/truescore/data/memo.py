"""Remembering what was computed, so that metrics share it."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value")
_ABSENT = object()
# Work on a chunked table may be suspended half way through computing a value. The planner sets this to a function
# that makes other work wait for that value, so that it is still computed only once.
sharing: ContextVar[Callable[[object, Callable[[], Any]], Any] | None] = ContextVar("sharing", default=None)


def _store(known: dict[Any, Any], key: object, compute: Callable[[], Value]) -> Value:
    """Compute the value that `known` lacks under `key`, and store and return it."""
    share = sharing.get()
    # Where two threads compute it at once, both go on with the same.
    value: Value = known.setdefault(key, compute() if share is None else share((id(known), key), compute))
    return value


@dataclass(eq=False)
class Memo:
    """A store of computed values, which is left empty in a pickled copy."""

    _known: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: object, compute: Callable[[], Value], keep: bool = True) -> Value:
        """Return the value stored under `key`, computing it the first time. With `keep=False`, only compute it."""
        if not keep:
            return compute()
        value: Value = self._known.get(key, _ABSENT)
        return _store(self._known, key, compute) if value is _ABSENT else value

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def forget(self) -> None:
        """Free what is remembered now: it refers back here, so it would otherwise wait for the garbage collector."""
        self._known.clear()


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """A cached property that holds no lock, for any value whose computation may read a chunked table.

        In Python 3.11 the standard one locks the property for all instances. It would hold that lock during a pass,
        while the pass's threads need the same property of their chunks.
        """

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Python asks here only while the instance has no such attribute.
            return _store(instance.__dict__, self.attrname, functools.partial(self.func, instance))
