"""The systems that the raw layer must be right on, and how clang is asked to compile for each."""

from dataclasses import dataclass

# The Windows triples are MSVC's, so that clang applies the C++ ABI that Microsoft's DLLs are built with.
# Only windows.h comes from mingw-w64, and it expects to be read by GCC.
_WINDOWS = (
    "-fno-ms-compatibility",
    "-fms-compatibility-version=0",
    "-fgnuc-version=12",
    "-D__MINGW32__",
    "-D__MSVCRT__",
)


@dataclass(frozen=True)
class Target:
    name: str
    platform: str  # as sys.platform
    machine: str  # as platform.machine()
    pointer_size: int
    triple: str
    flags: tuple[str, ...]
    libc: tuple[str, ...]  # folders in zig's lib/libc/include

    @property
    def windows(self):
        return self.platform == "win32"


def _windows(name, machine, pointer_size, processor, *flags):
    triple = f"{processor}-pc-windows-msvc"
    return Target(name, "win32", machine, pointer_size, triple, _WINDOWS + flags, ("any-windows-any",))


WINDOWS_X64 = _windows("windows-x64", "AMD64", 8, "x86_64")
WINDOWS_X86 = _windows("windows-x86", "x86", 4, "i686", "-D_X86_=1")
WINDOWS_ARM64 = _windows("windows-arm64", "ARM64", 8, "aarch64")
LINUX_X64 = Target("linux-x64", "linux", "x86_64", 8, "x86_64-linux-musl", (), ("x86_64-linux-musl", "generic-musl"))

TARGETS = {target.name: target for target in (WINDOWS_X64, WINDOWS_X86, WINDOWS_ARM64, LINUX_X64)}
