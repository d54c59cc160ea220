"""Options and fixtures for every test."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

HOST_TESTS = Path(__file__).parent / "host"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--adapter", help="run on this adapter: a kind (gpu, npu, software) or part of its name")
    parser.addoption("--long", action="store_true", help="run the long suite instead: soak tests and model downloads")


def pytest_configure(config):
    if adapter := config.getoption("--adapter"):
        os.environ["PYDXML_ADAPTER"] = adapter  # child processes and the docs' examples follow it too


def pytest_ignore_collect(collection_path, config):
    """tests/host needs the host's compilers, so it runs only when it is named."""
    named = [(config.invocation_params.dir / argument.split("::")[0]).resolve() for argument in config.args]
    if collection_path == HOST_TESTS and not any(path.is_relative_to(HOST_TESTS.resolve()) for path in named):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--long")
    config.hook.pytest_deselected(items=[item for item in items if bool(item.get_closest_marker("long")) != wanted])
    items[:] = [item for item in items if bool(item.get_closest_marker("long")) == wanted]


@pytest.fixture(scope="session")
def device():
    """One device for the whole run, on the adapter under test."""
    import pydxml

    with pydxml.Device() as shared:
        yield shared
