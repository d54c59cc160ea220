"""One run of Windows Python under Wine."""

from collections.abc import Mapping, Sequence

from tools.packages.cache import cache_folder, progress
from tools.testbed.d3d12_dll import d3d12_dll
from tools.testbed.paths import windows_path
from tools.testbed.prefix import private_wine
from tools.testbed.processes import run_in_foreground
from tools.testbed.root import root
from tools.testbed.validation import LOG_VARIABLE, Log, describe
from tools.testbed.vulkan import host_driver
from tools.testbed.windows_python import windows_python

STATUS_CONTROL_C_EXIT = 0xC000013A


def run_python(arguments: Sequence[str], import_path: Sequence[str], variables: Mapping[str, str]) -> int:
    driver = host_driver()
    linux = root()
    python, dlls = windows_python(), d3d12_dll(linux)
    with private_wine(linux) as wine:
        log = Log(wine.scratch / "validation.log")
        env = {"PYTHONIOENCODING": "utf-8", **wine.env, **driver, **variables, LOG_VARIABLE: str(log.path)}
        for name, value in env.items():
            if name.startswith("PYDXML_") and value.startswith("/"):
                env[name] = windows_path(value)
        env["PYTHONPATH"] = ";".join(map(windows_path, import_path))
        if env.pop("PYTHONDONTWRITEBYTECODE", None):  # then each start would compile NumPy, onnx and SymPy again
            env["PYTHONPYCACHEPREFIX"] = windows_path(str(cache_folder("bed", "bytecode")))
        env["WINEDLLPATH"] = str(dlls)
        status, interrupted = run_in_foreground([wine.loader, python, *arguments], env)
        if reports := log.take():
            progress(describe(reports))
            status = status or 1
    return 130 if interrupted and status == STATUS_CONTROL_C_EXIT & 0xFF else status
