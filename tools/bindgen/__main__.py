"""The command line: `python3 -m tools.bindgen --help`."""

import argparse
import sys
from pathlib import Path

from tools.bindgen import generate, output
from tools.bindgen.describe import describe
from tools.bindgen.model import BindgenError
from tools.bindgen.standalone import closure, standalone
from tools.packages import SetupError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.bindgen",
        description="Generate ctypes bindings from C and C++ headers. With no arguments, rewrite pydxml/raw.",
    )
    add = parser.add_argument
    add("headers", nargs="*", type=Path, metavar="HEADER", help="replaces the pinned one of its name, or is your own")
    add("-I", dest="folders", action="append", default=[], type=Path, metavar="DIR", help="look here for headers first")
    add("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro")
    add(
        "-o", "--output", type=Path, metavar="FOLDER", help="default: pydxml/raw; for your own headers, the current one"
    )
    add("--library", metavar="DLL", help="the file that exports your own headers' functions")
    add("--check", action="store_true", help="write nothing, and fail if the modules are not up to date")
    add("--json", type=Path, metavar="FILE", help="write a description of the API, in place of the modules")
    add("--standalone", type=Path, metavar="FILE", help="write one self-contained file, in place of the modules")
    add("--only", nargs="+", metavar="NAME", help="limit --json and --standalone to these and what they need")
    arguments = parser.parse_intermixed_args()
    if arguments.only and not (arguments.json or arguments.standalone):
        parser.error("--only goes with --json or --standalone")
    if arguments.check and (arguments.json or arguments.standalone):
        parser.error("--check does not go with --json or --standalone")
    return arguments


def _run(arguments: argparse.Namespace) -> bool:
    run = generate.read(arguments.headers, arguments.folders, arguments.defines, arguments.library)
    folder = arguments.output or (generate.RAW if run.is_ours else Path())
    if arguments.check:
        return output.check(run, folder)
    chosen = closure(run.api, arguments.only) if arguments.only else None
    if arguments.standalone:
        everything = [item.name for name in run.targets for item in run.api.modules[name].declarations]
        output.save(arguments.standalone, standalone(run, chosen or closure(run.api, everything)))
    if arguments.json:
        output.save(arguments.json, describe(run, chosen))
    if arguments.output or not (arguments.json or arguments.standalone):
        output.write(run, folder)
    return True


def main() -> int:
    try:
        return 0 if _run(_arguments()) else 1
    except (BindgenError, SetupError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
