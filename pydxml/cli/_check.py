"""`pydxml check`: an ONNX model on an adapter against the CPU."""

from __future__ import annotations

import argparse
from pathlib import Path


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "compare an ONNX model's outputs on an adapter with the CPU's, and find what makes them differ"
    parser = subcommands.add_parser("check", help=summary, description=summary)
    add = parser.add_argument
    add("model", type=Path)
    add("--adapter", metavar="NAME", help="gpu, npu, cpu or part of a name; by default the best one")
    add("--provider", metavar="NAME", help="a provider's name or a plugin's path; by default the adapter's own")
    add("--provider-option", action="append", default=[], type=_pair, metavar="KEY=VALUE", help="for a plugin")
    add(
        "-i", "--input", action="append", default=[], type=_pair, metavar="NAME=FILE", help="an input, from a .npy file"
    )
    add("--inputs", type=Path, metavar="FOLDER", help="inputs from a folder of NAME.npy files, as --save writes it")
    add("-f", "--free-dimension", action="append", default=[], type=_size, metavar="NAME=SIZE", help="by default 1")
    add(
        "--fixed",
        action="store_true",
        help="fix the sizes of -f in the session too, as an NPU needs, and so that DirectML fuses",
    )
    add("--seed", type=int, default=0, help="for the inputs that are not given")
    add("--optimization", choices=("none", "basic", "extended", "all"), default="all")
    add("--config", action="append", default=[], type=_pair, metavar="KEY=VALUE", help="a session config entry")
    add("--metacommands", action=argparse.BooleanOptionalAction, help="the vendor's own operators")
    add("--workarounds", action=argparse.BooleanOptionalAction, default=True, help="for known faults")
    add("--fast-math", action="store_true", help="give up NaN, infinities and extreme ranges")
    add("--force-float16", action="store_true", help="run FP16 although the adapter's verdict is no")
    add("--save", type=Path, metavar="FOLDER", help="write the smallest part that differs, with its inputs")
    add("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=run)


def _pair(text: str) -> tuple[str, str]:
    name, is_pair, value = text.partition("=")
    if not (name and is_pair):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _size(text: str) -> tuple[str, int]:
    name, size = _pair(text if "=" in text else "=".join(text.rsplit(":", 1)))  # `pydxml dispatch` has NAME:SIZE
    if not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{size!r} is not a size")
    return name, int(size)


def run(arguments: argparse.Namespace) -> int:
    # Imported here so that the other commands do without NumPy.
    from pydxml.cli._check_run import check

    return check(arguments)
