"""The planner, which lets many steps of work share each pass over a chunked table.

A step is ordinary code that asks for totals as if the rows were in memory. Each step runs exactly once, as a coroutine.
When it asks for a total that is not yet known, the accumulator is noted and the step is suspended. When every step
waits, one pass sums all that was noted, and the steps go on. So work that depends on earlier totals, such as refining
bins, takes one round for each dependency, and everything else shares those rounds.

A pass may also bring back the rows of some slices. They are held until the next pass, and meanwhile answer any number
of rounds for those slices.
"""

from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from greenlet import getcurrent, greenlet

from truescore.data.accumulators import merged
from truescore.data.arrays import Codes
from truescore.data.memo import sharing
from truescore.data.predictions import rows_by_code
from truescore.engine.threads import WORTH_A_THREAD, in_threads
from truescore.scan.chunks import Chunk
from truescore.scan.packed_rows import PackedRows, packed, totals_of

Value = TypeVar("Value")
Accumulator: TypeAlias = Callable[[Chunk], Any]
# A pass takes no more accumulators once their totals fill this. Each thread or worker has a set of its own.
PASS_BYTES = 128 << 20
# Accumulators under 1 MB may use an extra 32 MB, so that they are not put off to the next pass.
_SMALL_BYTES = 1 << 20
_ROOM_FOR_SMALL = 32 << 20
# Rows that are held exist once, and not in every thread, and so weigh this many times less on a pass.
HELD_ONCE = 5


@dataclass(frozen=True)
class Where:
    """The rows to which `key` gives this code or, with `is_others`, all the other rows."""

    key: Callable[[Chunk], Codes]
    code: int
    is_others: bool = False

    def filter(self, chunk: Chunk) -> Chunk:
        """Return the rows of the chunk that meet the condition."""
        if self.is_others:
            return chunk.take(np.flatnonzero(chunk.memo.once(self.key, lambda: self.key(chunk)) != self.code))
        by_code = chunk.memo.once((self.key, Where), lambda: rows_by_code(self.key(chunk)))
        return chunk.take(by_code.get(self.code, np.arange(0)))


@dataclass(frozen=True)
class PassPlan:
    """The accumulators of one pass, by the rows that they sum. It is all that a worker needs, besides the rows."""

    accumulators: dict[Where | None, list[Accumulator]]

    def add(self, totals: Sequence[Any] | None, chunk: Chunk) -> tuple[Any, ...]:
        """Return every accumulator's total with this chunk added. `totals` is None before the first chunk."""
        before = iter(totals or ())
        after = []
        for where, accumulators in self.accumulators.items():
            part = chunk if where is None else where.filter(chunk)
            with np.errstate(all="ignore"):
                after += [
                    merged(next(before, None), accumulator(part) if len(part) else None) for accumulator in accumulators
                ]
            if where is not None:
                part.memo.forget()
        chunk.memo.forget()
        return tuple(after)


@dataclass(eq=False)
class _Round:
    """The accumulators that are to be summed together, each with the list in which its total is to be delivered."""

    wanted: dict[tuple[Where | None, Accumulator], list[Any]] = field(default_factory=dict)
    nbytes: int = 0

    def enlist(self, where: Where | None, accumulator: Accumulator, size: int) -> list[Any] | None:
        """Add the accumulator. Return the list that will get its total, or None if there is no room."""
        if (where, accumulator) not in self.wanted:
            room = PASS_BYTES + _ROOM_FOR_SMALL * (size < _SMALL_BYTES)
            if self.nbytes + size > room and self.nbytes >= _SMALL_BYTES:
                return None
            self.nbytes += size
        return self.wanted.setdefault((where, accumulator), [])

    def run(self, sum_all: Callable[[PassPlan], Iterable[Any]]) -> dict[tuple[Where | None, Accumulator], list[Any]]:
        """Deliver the totals that `sum_all` gives, return the deliveries, and start afresh."""
        wanted = self.wanted
        self.wanted = {}
        self.nbytes = 0
        by_rows: dict[Where | None, list[Accumulator]] = {}
        for where, accumulator in wanted:
            by_rows.setdefault(where, []).append(accumulator)
        totals = iter(sum_all(PassPlan(by_rows)))
        for where, accumulators in by_rows.items():
            for accumulator in accumulators:
                wanted[where, accumulator].append(next(totals))
        return wanted


class _Step(greenlet):  # type: ignore[misc]
    """One step of a plan, which can be suspended until the next pass is done."""

    def __init__(self, work: Callable[[], Any], planner: "Planner") -> None:
        super().__init__(work)
        self.planner = planner
        # A step starts with its caller's context, such as NumPy's error state, and keeps its own changes to itself.
        self.gr_context = context = copy_context()
        context.run(sharing.set, planner.share)

    def is_within(self, other: "_Step") -> bool:
        """Return whether this is the other step, or was started by it, however indirectly."""
        return self is other or (isinstance(self.parent, _Step) and self.parent.is_within(other))


@dataclass(slots=True)
class _Claim:
    """A remembered value that one step is computing, and that others may wait for."""

    step: _Step
    is_awaited: bool = False
    # It is None until the step is done. Then it holds the value, or is empty if the step failed.
    outcome: tuple[Any, ...] | None = None


class Planner:
    """Runs steps that ask for totals of one table, in as few passes as memory allows, for one thread at a time."""

    def __init__(self, run_pass: Callable[[PassPlan], Sequence[Any]], one_row: Chunk) -> None:
        self._run_pass = run_pass
        self._one_row = one_row
        self._lock = RLock()
        self._next_pass = _Round()
        # The rows that the last pass brought back, and what is next to be summed over them.
        self._held: dict[Where | None, list[PackedRows]] = {}
        self._of_held = _Round()
        # How often an accumulator has found no room in a pass.
        self._times_put_off = 0
        self._claims: dict[object, _Claim] = {}
        self._has_woken_a_step = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Planner, (self._run_pass, self._one_row)

    @property
    def _is_in_step(self) -> bool:
        step = getcurrent()
        return isinstance(step, _Step) and step.planner is self

    def run(self, steps: Iterable[Callable[[], Value]], in_turn: bool = False) -> list[Value]:
        """Run each step once, sharing passes among them, and return their results in order.

        A step may run further steps, which share the same passes. With `in_turn`, later steps stand still once a pass
        is full, so that the earlier ones finish and free their memory.
        """
        if self._is_in_step:
            return self._interleave(steps, in_turn, _suspend)
        with self._lock:
            try:
                return self._interleave(steps, in_turn, self._end_round)
            finally:
                self._next_pass = _Round()
                self._of_held = _Round()
                self._held = {}

    def total(
        self, where: Where | None, accumulator: Accumulator, bytes_to_hold: Callable[[int], int] = lambda _: 0
    ) -> Any:
        """Return the accumulator's total over these rows, from the next round that has room for it.

        Given the total's size, `bytes_to_hold` returns that of the packed rows if they are worth holding, or else 0.
        """
        if not self._is_in_step:
            return self.run([lambda: self.total(where, accumulator, bytes_to_hold)])[0]
        # One row shows how large the total will be.
        with np.errstate(all="ignore"):
            size = getattr(accumulator(self._one_row), "nbytes", 0)
        self._one_row.memo.forget()
        held_bytes = bytes_to_hold(size)
        while True:
            if held_bytes and where not in self._held:
                self._times_put_off += self._next_pass.enlist(where, packed, held_bytes // HELD_ONCE) is None
            else:
                next_round = self._of_held if where in self._held else self._next_pass
                if (delivery := next_round.enlist(where, accumulator, size)) is not None:
                    break
                self._times_put_off += 1
            _suspend()
        while not delivery:
            _suspend()
        return delivery[0]

    def share(self, key: object, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, or if another step is already computing the value of this key, wait for that value."""
        if not self._is_in_step:
            return compute()
        claim = _Claim(getcurrent())
        while (earlier := self._claims.setdefault(key, claim)) is not claim:
            # A step must not wait for itself, as where a cached property calls the one that it overrides.
            if claim.step.is_within(earlier.step):
                return compute()
            earlier.is_awaited = True
            while earlier.outcome is None:
                _suspend()
            if earlier.outcome:
                return cast(Value, earlier.outcome[0])
        try:
            value = compute()
            claim.outcome = (value,)
            return value
        finally:
            del self._claims[key]
            claim.outcome = claim.outcome or ()
            self._has_woken_a_step |= claim.is_awaited

    def _interleave(self, steps: Iterable[Callable[[], Value]], in_turn: bool, wait: Callable[[], None]) -> list[Value]:
        """Give each unfinished step a turn, call `wait`, and repeat until all are done. An error ends them all."""
        unfinished = {index: _Step(work, self) for index, work in enumerate(steps)}
        results: list[Any] = [None] * len(unfinished)
        try:
            while True:
                times_put_off = self._times_put_off
                for index, step in list(unfinished.items()):
                    results[index] = step.switch()
                    if step.dead:
                        del unfinished[index]
                    elif in_turn and self._times_put_off > times_put_off:
                        break
                if not unfinished:
                    return results
                wait()
        finally:
            for step in unfinished.values():
                # This unwinds a suspended step, so that it gives up its claims and its memory.
                step.throw()

    def _end_round(self) -> None:
        """Sum what the steps wait for, unless one can now go on. A pass comes last, since more may yet join it."""
        if self._has_woken_a_step:
            self._has_woken_a_step = False
        elif self._of_held.wanted:
            self._of_held.run(self._sum_held)
        else:
            assert self._next_pass.wanted, "Steps wait for each other."
            self._held = {}
            delivered = self._next_pass.run(self._run_pass)
            self._held = {where: total[0] for (where, accumulator), total in delivered.items() if accumulator is packed}

    def _sum_held(self, plan: PassPlan) -> list[Any]:
        """Return the total of each of the plan's accumulators, from the rows that are held."""
        jobs = [(self._held[where], accumulators) for where, accumulators in plan.accumulators.items()]
        return [total for totals in in_threads(lambda job: totals_of(*job), jobs, WORTH_A_THREAD) for total in totals]


def _suspend() -> None:
    """Hand control from the current step to whatever runs it, until the step's next turn."""
    getcurrent().parent.switch()
