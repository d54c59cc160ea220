"""What the test bed's translation to Vulkan gets wrong. NVIDIA's part was seen on an H100 and an H200 (driver 580)."""

import pytest

from pydxml import UnsupportedError
from tests.standins import d3d12 as bed

NVIDIA = 0x10DE

SIGNED_REMAINDER = pytest.mark.xfail(
    raises=AssertionError,
    reason="translated, DirectML's int64 modulus is unsigned: -7 and 19 give 10, which is (2**64 - 7) % 19",
)
HUGE_DIVISOR = pytest.mark.xfail(
    raises=AssertionError,
    reason="the GPU multiplies by a reciprocal, which is flushed to 0; Vulkan bounds the error only up to 2**126",
)
WIDE_PRODUCT = pytest.mark.xfail(
    raises=UnsupportedError,
    reason="vkd3d refuses DirectML's shader: 'E8021: Structured TGSM byte stride 8 is not supported'",
)


def expect(request, fault):
    """The test still runs, and must fail in just that way."""
    if bed.is_bed():
        request.applymarker(fault)


def expect_on_nvidia(request, device, fault):
    if device.adapter.vendor_id == NVIDIA:
        expect(request, fault)
