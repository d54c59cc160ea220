"""Running the host's programs so that they write only inside the cache."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tools.packages.cache import SetupError, cache_folder


def missing(what: str, package: str) -> SetupError:
    return SetupError(f"{what} is missing. Install it with: sudo apt-get install {package}")


def host_tool(name: str, package: str) -> str:
    """The path of a program that the Debian package `package` provides."""
    if path := shutil.which(name):
        return path
    raise missing(name, package)


def run(*command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    """Runs a set-up command and returns its output. A failure raises with all that the command said."""
    scratch = str(cache_folder("tmp"))
    result = subprocess.run(
        command,
        env={**os.environ, "TMPDIR": scratch, "TEMP": scratch, "TMP": scratch, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        said = (result.stdout + result.stderr).strip()
        raise SetupError(f"{shlex.join(map(str, command))}\nfailed with status {result.returncode}:\n{said}")
    return result.stdout


def require_certificates() -> None:
    """A minimal Debian has no root certificates, and pip's and rattler's own messages do not say so."""
    bundle = Path(os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"))
    if Path("/etc/debian_version").exists() and not bundle.exists():
        raise missing(f"{bundle}, which https needs,", "ca-certificates")
