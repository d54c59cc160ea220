"""What the test bed's translation to Vulkan gets wrong on NVIDIA's driver. Seen on an H100, with driver 580."""

import pytest

from pydxml import UnsupportedError
from tests.standins import d3d12 as bed

NVIDIA = 0x10DE

SIGNED_REMAINDER = pytest.mark.xfail(
    raises=AssertionError,
    reason="translated, DirectML's int64 modulus is unsigned: -7 and 19 give 10, which is (2**64 - 7) % 19",
)
WIDE_PRODUCT = pytest.mark.xfail(
    raises=UnsupportedError,
    reason="vkd3d refuses DirectML's shader: 'E8021: Structured TGSM byte stride 8 is not supported'",
)


def expect_on_nvidia(request, device, fault):
    """The test still runs, and must fail in just that way."""
    if bed.is_bed() and device.adapter.vendor_id == NVIDIA:
        request.applymarker(fault)
