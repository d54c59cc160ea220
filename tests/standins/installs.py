"""Lays out test-only DLLs as an installed PIX, or as an Agility SDK."""

import shutil

from tests.standins._modelled import folder


def pix(target):
    """A folder for PYDXML_PIX. Load it only in a child process: a capturer is never unloaded."""
    return _install("standin_pix.dll", target, "WinPixGpuCapturer.dll", "WinPixTimingCapturer.dll")


def agility_sdk(target):
    """A folder whose D3D12Core.dll has the version of the headers, and no runtime: only the bed takes it."""
    return _install("standin_d3d12core.dll", target, "D3D12Core.dll")


def _install(standin, target, *names):
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(folder() / standin, target / name)
    return target
