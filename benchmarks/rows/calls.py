"""One COM call, with and without an out-parameter, on the same object through each binding."""

import ctypes
import timeit
from collections.abc import Iterator
from typing import Any

import comtypes  # type: ignore[import-not-found, import-untyped, unused-ignore]

import pydxml as dx
from benchmarks.cases import Case, Settings, Side, equal_to
from pydxml.raw import IUnknown

_GET_NODE_COUNT, _GET_TIMESTAMP_FREQUENCY = 7, 16  # vtable slots


def com_calls(settings: Settings) -> Iterator[Case]:
    from win32more.Windows.Win32.Graphics import Direct3D12  # type: ignore[import-not-found, unused-ignore]

    owner = dx.Device(settings.adapter)
    device, queue = owner.d3d12_device, owner.queue
    count = settings.pick(10_000, 200)
    frequency = ctypes.c_uint64()
    out = {"out": ctypes.byref(frequency), "frequency": frequency}

    def side(name: str, call: str, expected: int, goal: float | None = None, read: str = "", **names: Any) -> Side:
        # timeit compiles the statement into its loop, so no call of ours stands between.
        timer = timeit.Timer(f"{call}; {read}" if read else call, globals=names)

        def trial() -> tuple[float, int]:
            seconds = timer.timeit(count) / count
            frequency.value = 0
            returned = eval(call, names)
            return seconds, eval(read, names) if read else returned

        return Side(name, trial, equal_to(expected), goal)

    bare = _function_pointer(device, _GET_NODE_COUNT, ctypes.c_uint)
    nodes, call = bare(device.address), "it.GetNodeCount()"
    declared = comtypes.COMMETHOD([], ctypes.c_uint, "GetNodeCount")
    yield Case(
        "COM call, no out-parameter",
        side("pydxml", call, nodes, it=device),
        [
            side("ctypes function pointer", "f(this)", nodes, f=bare, this=device.address),
            side("comtypes", call, nodes, 1.2, it=_with_comtypes(device, _GET_NODE_COUNT, declared)),
            side("win32more", call, nodes, 0.15, it=Direct3D12.ID3D12Device(device.address)),
        ],
    )

    # The function pointer and win32more fill a variable that is made once.
    pointer = ctypes.POINTER(ctypes.c_uint64)
    bare = _function_pointer(queue, _GET_TIMESTAMP_FREQUENCY, ctypes.c_int32, pointer)
    bare(queue.address, frequency)
    ticks, call, read = frequency.value, "it.GetTimestampFrequency()", "frequency.value"
    declared = comtypes.COMMETHOD([], comtypes.HRESULT, "GetTimestampFrequency", (["out"], pointer, "pFrequency"))
    theirs = Direct3D12.ID3D12CommandQueue(queue.address)
    yield Case(
        "COM call, one out-parameter",
        side("pydxml", call, ticks, it=queue),
        [
            side("ctypes function pointer", "f(this, out)", ticks, None, read, f=bare, this=queue.address, **out),
            side("comtypes", call, ticks, 1, it=_with_comtypes(queue, _GET_TIMESTAMP_FREQUENCY, declared)),
            side("win32more", "it.GetTimestampFrequency(out)", ticks, 0.15, read, it=theirs, **out),
        ],
    )


def _function_pointer(native: IUnknown, slot: int, returns: Any, *parameters: Any) -> Any:
    vtable = ctypes.cast(native.address, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    return ctypes.CFUNCTYPE(returns, ctypes.c_void_p, *parameters)(vtable[slot])


def _with_comtypes(native: IUnknown, slot: int, method: Any) -> Any:
    unused = [comtypes.STDMETHOD(None, f"Slot{index}") for index in range(3, slot)]
    members = {"_iid_": comtypes.GUID.create_new(), "_methods_": [*unused, method]}
    interface = type(comtypes.IUnknown)("Interface", (comtypes.IUnknown,), members)
    pointer: Any = ctypes.cast(native.address, ctypes.POINTER(interface))
    pointer.AddRef()  # comtypes releases it
    return pointer
