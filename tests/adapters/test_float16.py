"""The FP16 verdict: the blocklist alone, and on modelled machines with the real DirectML."""

import pickle
from ctypes import sizeof
from dataclasses import replace

import pytest

import pydxml as dx
from pydxml.raw import directml
from tests.standins import d3d12, modelled
from tests.standins import machines as m

E_FAIL = 0x80004005

# The middle numbers pull against the build number, so that reading a wrong one shows.
BOUNDARIES = [
    ("0.0.0.0", False),
    ("24.65535.65535.65535", False),
    ("25.20.9999.6573", False),
    ("25.0.0.6574", True),
    ("25.20.100.6572", False),
    ("26.20.9999.6571", False),
    ("26.0.0.6572", True),
    ("26.20.100.6573", True),
    ("27.0.0.0", True),
    ("65535.0.0.0", True),
]


def verdict_on(model, **options):
    with modelled(m.machine(model, **options)):
        return dx.check_float16(model.luid)


@pytest.mark.parametrize(("driver", "allowed"), BOUNDARIES)
def test_blocklist_boundaries(driver, allowed):
    verdict = dx.check_float16(vendor_id=0x8086, driver_version=driver)
    assert bool(verdict) is allowed
    assert f"{driver} is {'not ' * allowed}blocklisted" in verdict.reason
    assert dx.check_float16(vendor_id=0x8086, driver_version=tuple(map(int, driver.split(".")))) == verdict
    assert dx.check_float16(vendor_id=0x8086, driver_version=driver, compute_only=True)
    for vendor_id in (0x8085, 0x8087, m.AMD, m.NVIDIA, m.QUALCOMM):
        assert dx.check_float16(vendor_id=vendor_id, driver_version=driver)


@d3d12.bed_only
@pytest.mark.parametrize("dxcore", [True, False], ids=["DXCore", "DXGI"])
@pytest.mark.parametrize(("driver", "allowed"), BOUNDARIES)
def test_boundaries_with_the_version_read_from_the_system(driver, allowed, dxcore):
    verdict = verdict_on(m.intel_gpu(driver), dxcore=dxcore)
    assert bool(verdict) is allowed
    assert f"{driver} is {'not ' * allowed}blocklisted" in verdict.reason


@d3d12.bed_only
def test_old_intel_is_blocked_for_the_first_three_only():
    with modelled(m.OLD_INTEL):
        adapters = [dx.find_adapter(luid=model.luid) for model in m.OLD_INTEL.adapters[:4]]
        assert [bool(adapter.float16) for adapter in adapters] == [False, False, False, True]
        assert [dx.check_float16(adapter) for adapter in adapters] == [adapter.float16 for adapter in adapters]
        for adapter in adapters[2:]:
            with dx.Device(adapter) as device:
                assert dx.check_float16(device) == device.float16 == adapter.float16


@d3d12.bed_only
@pytest.mark.parametrize(
    ("attributes", "exempt"),
    [
        ("D3D12_CORE_COMPUTE", True),
        ("D3D12_CORE_COMPUTE GPU", True),
        ("D3D12_CORE_COMPUTE D3D11_GRAPHICS", False),
        ("D3D12_CORE_COMPUTE D3D12_GRAPHICS", False),
        ("D3D12_GENERIC_ML NPU", False),
    ],
)
def test_only_core_compute_without_graphics_is_exempt(attributes, exempt):
    model = replace(m.intel_gpu("24.20.100.6195", compute_only=True), attributes=frozenset(attributes.split()))
    assert f"is {'not ' * exempt}blocklisted" in verdict_on(model).reason


def test_dxgi_is_asked_when_dxcore_gives_no_factory():
    assert "6571 is blocklisted" in verdict_on(m.intel_gpu("26.20.100.6571"), dxcore_error=E_FAIL).reason


@pytest.mark.parametrize("how", ["unsupported", "failing"])
@pytest.mark.parametrize(
    ("name", "dxcore", "fact"),
    [
        ("DriverVersion", True, "driver version"),
        ("DriverVersion", False, "driver version"),
        ("HardwareID", True, "vendor"),
    ],
)
def test_fact_that_cannot_be_read_means_no(how, name, dxcore, fact):
    # DXGI knows the vendor in the last case, but may not be asked while DXCore works.
    verdict = verdict_on(replace(m.HYBRID.named("RTX"), **{how: frozenset({name})}), dxcore=dxcore)
    assert not verdict
    assert f"{fact} cannot be read" in verdict.reason


@pytest.mark.parametrize("dxcore", [True, False])
def test_unknown_luid_means_no(dxcore):
    with modelled(replace(m.HYBRID, dxcore=dxcore)):
        verdict = dx.check_float16(0xDEAD)
    assert not verdict
    assert "0xdead" in verdict.reason


def test_without_directx_only_the_cpu_gets_a_yes():
    with modelled(replace(m.HYBRID, dxcore=False, dxgi=False)):
        cpu, gpu = dx.check_float16(0), dx.check_float16(m.HYBRID.named("RTX").luid)
    assert (bool(cpu), bool(gpu)) == (True, False)
    assert "CPU" in cpu.reason
    assert "DirectX is not available" in gpu.reason


def test_no_device_means_no():
    verdict = verdict_on(m.NOT_NPUS.named("D3D11"))
    assert not verdict
    assert "no Direct3D 12" in verdict.reason


def test_no_directml_means_no(tmp_path):
    with directml.library.using(tmp_path / "DirectML.dll"):
        verdict = dx.find_adapter().float16
    assert not verdict
    assert "DirectML.dll" in verdict.reason


@d3d12.bed_only
@pytest.mark.parametrize(("kind", "supported"), [("gpu", True), ("npu", False)])
def test_feature_query_decides_when_not_blocked(kind, supported):
    # The real DirectML gives both answers in the bed: it offers no FLOAT16 on the modelled 1_0_CORE device.
    query = directml.DML_FEATURE_QUERY_TENSOR_DATA_TYPE_SUPPORT(directml.DML_TENSOR_DATA_TYPE_FLOAT16)
    answer = directml.DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT()
    with modelled(m.CORE_ULTRA_OLDER), dx.Device(kind) as device:
        feature = directml.DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT
        device.dml_device.CheckFeatureSupport(feature, sizeof(query), query, sizeof(answer), answer)
        verdict = device.float16
        assert device.adapter.float16 == verdict
    assert bool(verdict) is bool(answer.IsSupported) is supported
    assert ("does not support FLOAT16" not in verdict.reason) is supported
    assert "not blocklisted" in verdict.reason


@d3d12.bed_only
def test_yes_says_not_blocklisted_and_never_safe():
    with modelled(m.REMOTE_DESKTOP):
        verdicts = [adapter.float16 for adapter in dx.adapters()]
    for verdict in [*verdicts, dx.check_float16(0), dx.check_float16(vendor_id=m.AMD, driver_version="1.2.3.4")]:
        assert str(verdict).startswith("yes: ")
        assert "not blocklisted" in verdict.reason
        assert "safe" not in verdict.reason
        assert pickle.loads(pickle.dumps(verdict)) == verdict


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((), {}, TypeError, "needs a device"),
        ((), {"vendor_id": 0x8086}, TypeError, "driver_version"),
        ((), {"vendor_id": "0x8086", "driver_version": "1.2.3.4"}, TypeError, "vendor_id"),
        ((), {"vendor_id": -1, "driver_version": "1.2.3.4"}, ValueError, "vendor_id"),
        ((), {"vendor_id": 0x8086, "driver_version": 6444}, TypeError, "driver_version"),
        ((), {"vendor_id": 0x8086, "driver_version": (26, 6444)}, TypeError, "driver_version"),
        ((), {"vendor_id": 0x8086, "driver_version": "100.6444"}, ValueError, "four numbers"),
        ((), {"vendor_id": 0x8086, "driver_version": "1.2.3.4", "compute_only": "no"}, TypeError, "compute_only"),
        ((0,), {"vendor_id": 0x8086}, TypeError, "not both"),
        (("gpu",), {}, TypeError, "not str"),
        ((False,), {}, TypeError, "not bool"),
        ((-1,), {}, ValueError, "LUID"),
    ],
)
def test_bad_argument_is_named(arguments, keywords, error, words):
    with pytest.raises(error, match=words) as raised:
        dx.check_float16(*arguments, **keywords)
    assert isinstance(raised.value, dx.Error)
