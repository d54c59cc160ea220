"""What the four kinds of dispatchable share."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pydxml.dispatch._options import Console, Options
from pydxml.dispatch._records import Binding, Dispatch, ModelError, ParsedModel
from pydxml.raw import d3d12
from pydxml.runtime._device import Device
from pydxml.runtime._layout import Layout
from pydxml.runtime._pool import Storage
from pydxml.runtime._tensor import Tensor
from pydxml.runtime._types import Array

_ALIASING = d3d12.D3D12_RESOURCE_BARRIER(Type=d3d12.D3D12_RESOURCE_BARRIER_TYPE_ALIASING)


class Work(NamedTuple):
    """A bound dispatch: `dispatch` records one, and is timed; `after_iteration` is not."""

    dispatch: Callable[[], None]
    after_iteration: Callable[[], None] = lambda: None


Job: TypeAlias = AbstractContextManager[Work]


class Runner(Protocol):
    """An initialized dispatchable."""

    def prepare(self, command: Dispatch) -> Job:
        """Check the command. Nothing reads the resources until the job is entered."""


@dataclass
class Context:
    """One run of a model. `buffers` holds each resource's bytes; `deferred` the ONNX outputs bound so far."""

    model: ParsedModel
    device: Device
    options: Options
    console: Console
    buffers: dict[str, Tensor] = field(default_factory=dict)
    deferred: dict[str, Array] = field(default_factory=dict)
    cleanup: ExitStack = field(default_factory=ExitStack)

    def upload(self, name: str, data: Array, nbytes: int, offset: int = 0) -> Tensor:
        padded = np.zeros(-(-nbytes // 4) * 4, "u1")  # DirectML binds whole words
        padded[offset : offset + data.size] = data
        tensor = self.device.tensor(padded)
        self.device.label(tensor, name)
        return tensor

    def storage(self, binding: Binding) -> Storage:
        whole = self.buffers[binding.resource]._memory()
        return whole.window(binding.offset, whole.nbytes - binding.offset)

    def view(self, resource: str, layout: Layout) -> Tensor:
        """The start of a resource, as a tensor. The caller answers for its being large enough."""
        return Tensor._make(self.device, self.buffers[resource]._memory(), layout, 0)

    def mistake(self, where: str, problem: str) -> ModelError:
        return ModelError(self.model.path, where, problem)

    def barriers(self) -> None:
        """What follows each dispatch that we record. The caller holds the queue's lock."""
        queue = self.device._queue
        if self.options.barriers == "none":
            queue.epoch += 1  # or the queue would order the repeats itself
            return
        queue.barrier()
        if self.options.barriers == "uav+aliasing":
            queue.commands.ResourceBarrier([_ALIASING])
