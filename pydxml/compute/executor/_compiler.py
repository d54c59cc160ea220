"""From a description to a kernel on a device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydxml.compute.ir._description import Description
from pydxml.compute.ir._support import create_operator
from pydxml.raw import HResultError, OutOfMemoryError, UnsupportedError, directml
from pydxml.runtime import Operator, Storages, Stream


def execution_flags(stream: Stream) -> int:
    return 0 if stream.settings.metacommands else directml.DML_EXECUTION_FLAG_DISABLE_META_COMMANDS


@contextmanager
def compiling(stream: Stream, what: object) -> Iterator[None]:
    """Name the operator and the adapter if the driver fails."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except HResultError as error:
        stream.check_removal()
        failure = UnsupportedError(f"{stream.name} cannot compile {what}: {error}")
        raise stream.explained(failure) from error


def compile_operator(stream: Stream, description: Description, flags: int = 0, owned: Storages = ()) -> Operator:
    """`owned` has the memory of each input that DirectML keeps a copy of, else None."""
    with stream.lock, create_operator(stream, description) as operator, compiling(stream, description):
        compiled = stream.dml.CompileOperator(operator, flags | execution_flags(stream), directml.IDMLCompiledOperator)
    compiled.SetName(description.operator)  # for PIX and the debug layer
    return stream.operator(compiled, description.sizes("input"), description.sizes("output"), owned)
