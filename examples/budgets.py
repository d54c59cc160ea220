"""Prints each adapter's memory budget through DXCore, and again whenever Windows changes it.

python budgets.py [SECONDS]
"""

import argparse
import ctypes
import queue
import time
from contextlib import ExitStack, suppress

from pydxml import raw
from pydxml.raw import dxcore

BUDGET = dxcore.DXCoreAdapterState.AdapterMemoryBudget
BUDGET_CHANGE = dxcore.DXCoreNotificationType.AdapterBudgetChange


def report(adapter: dxcore.IDXCoreAdapter) -> None:
    description = dxcore.DXCoreAdapterProperty.DriverDescription
    name = ctypes.create_string_buffer(adapter.GetPropertySize(description))
    adapter.GetProperty(description, len(name), name)

    segment = dxcore.DXCoreAdapterMemoryBudgetNodeSegmentGroup(0, dxcore.DXCoreSegmentGroup.Local)
    memory = dxcore.DXCoreAdapterMemoryBudget()
    adapter.QueryState(BUDGET, ctypes.sizeof(segment), segment, ctypes.sizeof(memory), memory)
    print(f"{name.value.decode(errors='replace')}: {memory.currentUsage >> 20} of {memory.budget >> 20} MiB")


def watch(seconds: float) -> None:
    factory = dxcore.DXCoreCreateAdapterFactory(dxcore.IDXCoreAdapterFactory)
    found = factory.CreateAdapterList([dxcore.DXCORE_ADAPTER_ATTRIBUTE_D3D12_CORE_COMPUTE], dxcore.IDXCoreAdapterList)
    adapters = [found.GetAdapter(index, dxcore.IDXCoreAdapter) for index in range(found.GetAdapterCount())]
    changed: queue.SimpleQueue[int] = queue.SimpleQueue()

    def on_change(kind: int, source: raw.IUnknown, context: int) -> None:
        changed.put(context)  # DXCore calls this on a thread of its own, so do the work elsewhere

    with ExitStack() as registrations:
        registrations.callback(raw.forget_callback, on_change)
        for index, adapter in enumerate(adapters):
            if adapter.IsQueryStateSupported(BUDGET):
                report(adapter)
                cookie = factory.RegisterEventNotification(adapter, BUDGET_CHANGE, on_change, index)
                # Releasing an adapter that is still registered ends the process.
                registrations.callback(factory.UnregisterEventNotification, cookie)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                report(adapters[changed.get(timeout=0.1)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=30, help="how long to watch")
    watch(parser.parse_args().seconds)
