"""Random records, by value, against a compiled library: under Microsoft's ABI in each Python, and under Linux's."""

import json
import os
import subprocess
import sys

import pytest

from pydxml import bindgen
from tests.host import random_records
from tests.host.test_bindgen import ROOT
from tests.host.test_bindgen_c_apis import in_the_bed
from tools.bindgen.__main__ import LIBCLANG
from tools.packages import use_python_packages, zig
from tools.testbed.windows_python import SETTING

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it builds for Linux, and runs the bed's other Pythons")
COUNT = 300
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 10))]


def prepare(folder, seed, *, windows):
    use_python_packages(LIBCLANG)
    records = random_records.Records(seed, COUNT, windows=windows)
    (folder / "records.h").write_text(records.header())
    (folder / "records.c").write_text(records.source())
    (folder / "plan.json").write_text(json.dumps(records.leaves))
    assert bindgen.generate(folder / "records.h", library="records", output=folder).left_out == ()
    # No C library is linked, so Microsoft's is not needed.
    target = ["-target", "x86_64-windows-msvc"] if windows else ["-lc"]
    options = ["-dynamic", "-OReleaseFast", "-femit-bin=records.dll", "-cflags", "-O0", "-w", "--"]
    subprocess.run([zig(), "build-lib", *target, *options, "records.c"], cwd=folder, check=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_windows(tmp_path, seed):
    prepare(tmp_path, seed, windows=True)
    for version in "3.11", "3.12", "3.14":
        assert in_the_bed(tmp_path, random_records.__file__, **{SETTING: version}) == [f"compared {COUNT}"], version


@pytest.mark.parametrize("seed", SEEDS)
def test_on_linux(tmp_path, seed):
    prepare(tmp_path, seed, windows=False)
    command, env = [sys.executable, random_records.__file__], os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True).splitlines() == [f"compared {COUNT}"]
