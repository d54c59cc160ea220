import pytest


@pytest.fixture(autouse=True)
def no_adapter_setting(monkeypatch):
    """The adapter that a run was given is not on the modelled machines."""
    monkeypatch.delenv("PYDXML_ADAPTER", raising=False)
