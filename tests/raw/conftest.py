"""Real objects made through the raw layer alone."""

import pytest

from pydxml.raw import d3d12, directml, dxgi


@pytest.fixture(scope="package")
def d3d12_device():
    return d3d12.D3D12CreateDevice(None, d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device)


@pytest.fixture(scope="package")
def dml_device(d3d12_device):
    return directml.DMLCreateDevice(d3d12_device, directml.DML_CREATE_DEVICE_FLAG_NONE, directml.IDMLDevice)


@pytest.fixture
def fence(d3d12_device):
    return d3d12_device.CreateFence(7, d3d12.D3D12_FENCE_FLAG_NONE, d3d12.ID3D12Fence)


@pytest.fixture
def factory():
    return dxgi.CreateDXGIFactory1(dxgi.IDXGIFactory1)
