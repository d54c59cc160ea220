import gc
import itertools
from dataclasses import replace

import pytest

from tests.standins import machines, modelled

_LUIDS = itertools.count(0xDEB0_0000)


@pytest.fixture
def unused_machine(monkeypatch):
    """A modelled laptop with two GPUs, on which no other test has left a device."""
    monkeypatch.delenv("PYDXML_ADAPTER", raising=False)
    gc.collect()  # or an earlier test's device may go while this one counts them
    adapters = tuple(replace(adapter, luid=next(_LUIDS)) for adapter in machines.HYBRID.adapters)
    with modelled(replace(machines.HYBRID, adapters=adapters)) as live:
        yield live
