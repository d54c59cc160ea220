"""The bed's Linux half: Wine, Mesa, vkd3d and their C library, unpacked from Debian and made to run in place."""

import re
from concurrent.futures import ThreadPoolExecutor
from fnmatch import translate
from pathlib import Path

from tools.packages import SetupError, apt, deb, pypi_package
from tools.packages.cache import cache_folder, fingerprint, made_once, progress
from tools.packages.host import run

# Raise this when a change below makes beds that are already set up unfit.
RECIPE = "3"

LIB = "usr/lib/x86_64-linux-gnu"
WINE_DLLS = f"{LIB}/wine/x86_64-windows"
WINE_LIBS = f"{LIB}/wine/x86_64-unix"
BINUTILS = {"as": "x86_64-linux-gnu-as", "ld": "x86_64-linux-gnu-ld.bfd", "nm": "x86_64-linux-gnu-nm"}

# Most of what Wine depends on is for sound, video and windows, so its libraries are named one by one.
WINE = ("wine64", "libwine", "libwine-dev", "wine64-tools", "libz-mingw-w64", "libvulkan-dev")
NVIDIA_DRIVER_NEEDS = ("libegl1", "libglvnd0", "libglx0", "libxext6")
# Without fontconfig Wine cannot make its desktop, and starts explorer.exe without end.
WITH_LIBRARIES = ("mesa-vulkan-drivers", "binutils-x86-64-linux-gnu", "libunwind8", "libfontconfig1", "libgnutls30t64")
# Only the testing suite has a vkd3d that reads DXIL. It brings a newer C library, which all of the bed then uses.
VKD3D, VKD3D_HEADERS = "libvkd3d1", "libvkd3d-headers"

KEEP = (
    f"{LIB}/lib*.so.*",
    f"{LIB}/ld-linux*",
    f"{LIB}/libvulkan_lvp.so",
    f"{LIB}/lib[bo]*-system*.so",
    f"{WINE_DLLS}/*",
    f"{WINE_LIBS}/*.so",
    f"{WINE_LIBS}/libwinecrt0.a",
    f"{WINE_LIBS}/libkernel32.a",
    "usr/lib/wine/wine64",
    "usr/lib/wine/wineserver64",
    "usr/lib/wine/winebuild",
    "usr/include/vk*",
    "usr/include/vulkan/*.h",
    "usr/share/wine/*",
    "usr/share/vulkan/icd.d/lvp*",
    "usr/x86_64-w64-mingw32/lib/zlib1.dll",
    *(f"usr/bin/{program}" for program in BINUTILS.values()),
)
# The browser, media, games, old C runtimes, drivers and desktop programs: half of Wine.
UNUSED_DLLS = """
    *.a *.acm *.ax *.cpl *.ds *.msstyles *.ocx
    mshtml* ie* jscript* vbscript* msxml* msi.dll msiexec* msado* msdasql* oledb* hhctrl* wmp* wmv* riched* msftedit*
    mf* quartz* qasf* qcap* qdvd* qedit* amstream* evr* winegstreamer* winedmo* dm* dsound* dsdmo* mci* sapi* devenum*
    d3dx* d3dcompiler_3* d3dcompiler_4[0-6]* d3d8* d3d9* d3drm* d3dim* d2d1* ddraw* dinput* dp* dx8vb* dxdiag*
    x3daudio* xact* xapofx* xaudio* xinput* windowscodecs* windows.* gdiplus* uiautomation* odbc* wldap32* adsldp*
    msvc[mpr][6789]* msvc[pr]1[012]* msvcrt[24d]* msvcirt* crtdll* atl[89]0* vcomp[0-9]* wow64* mscor*
    winex11* winewayland* winealsa* winepulse* wineps* winebth* winebus* wineusb* winehid* winexinput*
    winedbg* winemenubuilder* winecfg* winefile* winemine* winhlp32* wordpad* taskmgr* regedit* oleview* progman*
"""
DROP = tuple(f"{WINE_DLLS}/{pattern}" for pattern in UNUSED_DLLS.split())


def root() -> Path:
    """The folder that stands for / to these packages."""
    key = fingerprint(RECIPE, *WINE, *NVIDIA_DRIVER_NEEDS, *WITH_LIBRARIES, VKD3D, *KEEP, *DROP)
    # The path is written into the programs, so a cache that was moved gets a new one.
    folder = cache_folder("bed") / f"root-{fingerprint(key, str(cache_folder('bed')))}"

    def fill(partial: Path) -> None:
        _unpack(_download(), partial)
        _relocate(partial, folder)
        _patch_wine(partial)

    made_once(folder, f"setting up Wine and Vulkan in {folder.parent}; this happens once", fill)
    return folder


def _download() -> list[Path]:
    with apt.suite("forky") as testing:
        newer = [*testing.with_dependencies(VKD3D), VKD3D_HEADERS]
        progress(f"downloading vkd3d ({len(newer)} packages)")
        files = testing.download(*newer)
    with apt.suite("trixie") as stable:
        needed = stable.with_dependencies(*WITH_LIBRARIES)
        libraries = [name for name in needed if name.startswith(("lib", "zlib")) and "python" not in name]
        names = sorted({*WINE, *NVIDIA_DRIVER_NEEDS, *WITH_LIBRARIES, *libraries} - {*newer})
        progress(f"downloading Wine and Mesa ({len(names)} packages, about 200 MB)")
        return files + stable.download(*names)


def _unpack(files: list[Path], folder: Path) -> None:
    progress(f"unpacking {len(files)} packages")
    keep, drop = (re.compile("|".join(map(translate, patterns))).match for patterns in (KEEP, DROP))
    largest_first = sorted(files, key=lambda file: -file.stat().st_size)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda file: deb.unpack(file, folder, lambda n: bool(keep(n) and not drop(n))), largest_first))


def _relocate(folder: Path, final: Path) -> None:
    """Makes the programs start on the unpacked C library, whatever the host's is."""
    patchelf = pypi_package("patchelf==0.17.2.4").path / "bin/patchelf"
    for name, program in BINUTILS.items():
        (folder / "usr/bin" / program).rename(folder / "usr/bin" / name)
    (folder / "usr/lib/wine/wineserver64").rename(folder / "usr/lib/wine/wineserver")
    for program_path in [*folder.glob("usr/bin/*"), *folder.glob("usr/lib/wine/*")]:
        run(patchelf, "--set-interpreter", final / LIB / "ld-linux-x86-64.so.2", program_path)
        run(patchelf, "--force-rpath", "--set-rpath", f"{final / LIB}:{final / WINE_LIBS}", program_path)
    # Wine looks for its data in share/wine/wine as well as share/wine.
    (folder / "usr/share/wine/wine").symlink_to(".")
    # LLVM's own search path, $ORIGIN/../lib, replaces the programs' for the libraries that it needs.
    (folder / "usr/lib/lib").symlink_to("x86_64-linux-gnu")
    # With the host's configuration, fontconfig would refresh the host's font caches.
    (folder / "fonts.conf").write_text("<fontconfig><cachedir prefix='xdg'>fonts</cachedir></fontconfig>", "utf-8")


def _patch_wine(folder: Path) -> None:
    # What libwine's install script does: mark zlib as one of Wine's own DLLs.
    zlib = (folder / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes()
    (folder / WINE_DLLS / "zlib1.dll").write_bytes(zlib[:64] + b"Wine builtin DLL".ljust(32, b"\0") + zlib[96:])
    # With no display, Wine 10 asks Vulkan for an extension that does not exist.
    _replace_string(folder / WINE_LIBS / "win32u.so", b"VK_WINE_nulldrv_surface", b"VK_KHR_surface")
    # Debian's Wine puts its socket in /run/user/UID if that exists, and else in /tmp. wine.py relies on the latter.
    for program in (f"{WINE_LIBS}/ntdll.so", "usr/lib/wine/wineserver"):
        _replace_string(folder / program, b"/run/user", b"/dev/null")
    # Wine would load these from the host, and through them reach its printers and desktop services.
    _replace_string(folder / WINE_LIBS / "winspool.so", b"libcups.so.2", b"/dev/null")
    _replace_string(folder / WINE_LIBS / "mountmgr.so", b"libdbus-1.so.3", b"/dev/null")
    # The bed's own d3d12.dll is found only if Wine's is out of the way. A copy of Wine's stands for it in system32.
    (folder / WINE_DLLS / "d3d12.dll").rename(folder / "d3d12.dll")


def _replace_string(file: Path, old: bytes, new: bytes) -> None:
    content = file.read_bytes()
    if old + b"\0" not in content:
        raise SetupError(f"Debian's Wine has changed: {file.name} no longer holds {old.decode()}")
    file.write_bytes(content.replace(old + b"\0", new.ljust(len(old) + 1, b"\0")))
