"""Programs that are bound to memory already, in descriptors that outlast a batch."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from pydxml.runtime._buffer import Storage
from pydxml.runtime._commands import Bound, Commands, Descriptors
from pydxml.runtime._kernel import Program
from pydxml.runtime._queue import Queue

MOST_BOUND = 1024


class Bindings:
    """The pool hands the same few buffers round, so a loop mostly finds its work here. Callers hold the queue's lock.

    The descriptors are filled a half at a time, since work in flight may still need those that are forgotten.
    """

    def __init__(self, queue: Queue) -> None:
        self.bound: dict[Hashable, Bound] = {}  # it holds no kernel and no memory
        self._queue, span = queue, queue.lasting_descriptors
        self._other, self._other_used_until = span[len(span) // 2 :], 0
        self._commands = Commands(queue.commands.native, Descriptors(queue.heap, span[: len(span) // 2]))
        queue.children.add(self)

    def add(self, key: Hashable, program: Program, memory: Sequence[Storage]) -> Bound | None:
        """None if there is no room for it now."""
        queue, descriptors, parts = self._queue, self._commands.descriptors, []
        queue.check_open()
        if len(self.bound) >= MOST_BOUND or descriptors.left < program.descriptors:
            if program.descriptors > len(self._other) or not queue.is_done(self._other_used_until):
                return None
            self.bound.clear()
            self._other_used_until = queue.recorded
            descriptors.span, self._other = self._other, descriptors.span
            descriptors.restart(queue.heap, descriptors.span)
        for kernel, reads, writes in program.launches(memory):
            parts.append(kernel.bind(self._commands, reads, writes))
            descriptors.tables_held += 1
        self.bound[key] = parts[0] if len(parts) == 1 else self._commands.joined(parts)
        return self.bound[key]

    def close(self) -> None:
        """Forget all. No work may be in flight."""
        self.bound.clear()
        self._commands.descriptors.close()
