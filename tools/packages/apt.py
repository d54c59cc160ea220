"""The host's apt-get, with its mirror, proxies and keys, but with private state: no root, nothing installed."""

import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from tools.packages.cache import SetupError, cache_folder, locked, progress
from tools.packages.host import host_tool, missing, run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# Hooks in the host's configuration would write to the host, and its pins and extra indexes are for its own suite.
CONFIGURATION = """\
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
#clear DPkg;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
#clear Acquire::IndexTargets::deb::Contents-deb;
APT::Architecture "amd64";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
Dir::State "{folder}";
Dir::State::Lists "{folder}/lists";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}";
Dir::Cache::Archives "{folder}/archives";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Log "{folder}";
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "{folder}/empty";
Dir::Etc::Preferences "{folder}/preferences";
Dir::Etc::PreferencesParts "{folder}/empty";
"""


def mirror() -> str:
    """$PYDXML_DEBIAN_MIRROR, or the mirror that the host takes its own Debian release from."""
    if chosen := os.environ.get("PYDXML_DEBIAN_MIRROR"):
        return chosen
    releases = {platform.freedesktop_os_release().get("VERSION_CODENAME"), "oldstable", "stable", "testing", "unstable"}
    apt_get = host_tool("apt-get", "apt")
    sources = run(apt_get, "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)", "Component: main")
    for source in sources.splitlines():
        address, release = source.rsplit(" ", 1)
        if release in releases | {"sid"} and "debian" in address.rstrip("/").rpartition("/")[2]:
            return address
    raise SetupError("apt's sources name no Debian mirror; set PYDXML_DEBIAN_MIRROR to the address of one")


class Suite:
    """The packages of one Debian suite for amd64, as if on a machine with nothing installed."""

    def __init__(self, folder: Path) -> None:
        self._archives = folder / "archives"
        self._apt_get = (host_tool("apt-get", "apt"), "-qq", "-c", folder / "apt.conf")

    def update(self) -> None:
        run(*self._apt_get, "update", "--error-on=any")

    def with_dependencies(self, *names: str) -> list[str]:
        """The named packages and all they depend on."""
        plan = run(*self._apt_get, "install", "--simulate", *names)
        return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]

    def download(self, *names: str) -> list[Path]:
        """The .deb file of each package, checked against the signed index. Files already here are kept."""
        listing = run(*self._apt_get, "download", "--print-uris", *names, cwd=self._archives.with_name("empty"))
        run(*self._apt_get, "download", *names, cwd=self._archives)
        return [self._archives / shlex.split(line)[1] for line in listing.splitlines()]


@contextmanager
def suite(name: str) -> Iterator[Suite]:
    """The suite with a fresh index, for this process alone."""
    if not KEYRING.exists():
        raise missing("Debian's archive key", "debian-archive-keyring")
    folder = cache_folder("apt", name)
    with locked(folder, f"downloading from Debian {name}"):
        for subfolder in ("lists/partial", "archives/partial", "empty"):
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {name} main\n", encoding="utf-8")
        (folder / "apt.conf").write_text(CONFIGURATION.format(folder=folder), encoding="utf-8")
        packages = Suite(folder)
        progress(f"reading the index of Debian {name}")
        packages.update()
        yield packages


def version_of(deb: Path) -> str:
    return unquote(deb.name.split("_")[1])
