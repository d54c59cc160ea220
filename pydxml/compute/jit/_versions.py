"""Telling whether anything that a compiled function depends on has changed since it was traced."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from pydxml.compute.eager._arguments import same_objects
from pydxml.compute.eager._following import Walk
from pydxml.compute.executor._cache import Cache

_REMEMBERED = 32


class Version:
    """One state of all that a function captures. It is compared by identity, since its key may be long."""

    def __init__(self, key: Hashable) -> None:
        self.key = key


class Follower:
    """Follows a function, and the objects that it is given. Callers hold the stream's lock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.containers: dict[int, int] = {}
        self._function = function
        self._walk: Walk | None = None
        self._version = Version(None)
        self._versions: Cache[Version] = Cache(_REMEMBERED)  # by key
        self._arguments: Cache[Walk] = Cache(_REMEMBERED)  # by id; each keeps its object alive

    def version(self) -> Version:
        if self._walk is None or self._walk.has_changed():
            self._walk = Walk(self._function, named_only=True)
            self._version = self._versions.get(key := self._walk.key) or self._versions.put(key, Version(key))
            self._arguments.clear()
        return self._version

    def state(self, argument: Any) -> Hashable:
        walk = self._arguments.get(id(argument))
        if walk is None or walk.has_hidden_state or walk.has_changed():
            walk = self._arguments.put(id(argument), Walk(argument, self._walk))
        return walk.key

    def accept(self, version: Version) -> bool:
        """After a trace: what the function has changed by itself is no new version. False if it has moved tensors."""
        before, after = self._walk, Walk(self._function, named_only=True)
        assert before
        known = {*map(id, before.tensors)}
        if version is not self._version or not same_objects(
            [x for x in after.tensors if id(x) in known], before.tensors
        ):
            return False
        self._walk = after
        self._versions.put(after.key, version)
        return True
