"""Runs zig's clang on a set of headers. Nothing here or in its callers uses the generator's parser or model."""

import subprocess
from pathlib import Path

from tools.packages import zig

PRELUDE = Path(__file__).with_name("prelude.h")


class Compiler:
    def __init__(self, target, folder, headers, include=(), define=()):
        self.target = target
        self._folder = folder
        library = zig().parent / "lib"
        system = [library / "include", *(library / "libc" / "include" / name for name in target.libc)]
        self._command = [zig(), "clang", "-target", target.triple, *target.flags, "-std=c++20", "-fms-extensions", "-w"]
        self._command += ["-O2", "-nostdinc", "-Wno-narrowing", *(f"-isystem{path}" for path in system)]
        self._command += [*(f"-I{path}" for path in include), *(f"-D{macro}" for macro in define)]
        self._includes = "".join(f"#include <{header}>\n" for header in headers)
        self._precompiled = folder / "prelude.pch"
        self._run("-x", "c++-header", PRELUDE, "-o", self._precompiled)

    def compile(self, source, *flags, check=True):
        """Compile `source`, whose lines are numbered from 1 in messages, after the headers."""
        path = self._folder / "probe.cpp"
        path.write_text(f'{self._includes}#line 1 "probe"\n{source}\n', encoding="utf-8")
        return self._run("-include-pch", self._precompiled, *flags, path, check=check)

    def _run(self, *arguments, check=True):
        done = subprocess.run([*self._command, *arguments], capture_output=True, encoding="utf-8", errors="replace")
        if check and done.returncode:
            raise RuntimeError(f"clang failed for {self.target.name}:\n{done.stderr[:4000]}")
        return done
