"""A test with the marker `world(name)` runs in the process that has that world of `worlds`, with a cache of its own."""

import multiprocessing
import os
import sys
import sysconfig
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from unittest import mock

import pytest

from tests.providers import worlds
from tests.standins import d3d12

_processes = {}


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not (marker := pyfuncitem.get_closest_marker("world")):
        return None
    [name] = marker.args
    if sysconfig.get_platform() != "win-amd64":
        pytest.skip("OpenVINO's wheel, QNN's emulator and the diversion of DXCore are for x64")
    if name != "intel" and d3d12.bed_only.args[0]:
        pytest.skip("only the bed makes devices for modelled adapters")
    if name not in _processes:
        _stop()
        _processes[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), getattr(worlds, name))
    arguments = {each: pyfuncitem.funcargs[each] for each in pyfuncitem._fixtureinfo.argnames}
    cache = pyfuncitem.funcargs["tmp_path"] / "cache"
    try:
        _processes[name].submit(_call, pyfuncitem.function, arguments, cache).result()
    except BrokenProcessPool:
        _stop()
        raise
    return True


def _call(test, arguments, cache):
    with (
        mock.patch.dict(os.environ, PYDXML_MODEL_CACHE=str(cache)),
        mock.patch.object(sys, "path", [*sys.path]),
        warnings.catch_warnings(action="error", category=UserWarning),
    ):
        try:
            test(**arguments)
        except pytest.fail.Exception as failure:  # which cannot be pickled
            raise AssertionError(str(failure)) from failure


def _stop():
    while _processes:
        _processes.popitem()[1].shutdown()


@pytest.fixture(autouse=True)
def _has_a_folder(tmp_path):
    pass


@pytest.fixture(scope="package", autouse=True)
def _ends_the_processes():
    yield
    _stop()
