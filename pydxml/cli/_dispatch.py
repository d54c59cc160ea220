"""`pydxml dispatch`: DxDispatch's command line."""

from __future__ import annotations

import argparse

from pydxml.cli import _dispatch_flags


def register(subcommands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "run a DxDispatch model file, or an ONNX model"
    # No word can start with NUL, so all of them pass to our own parser, whose complaints are worded as DxDispatch's.
    parser = subcommands.add_parser("dispatch", help=summary, add_help=False, prefix_chars="\0")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    parser = _dispatch_flags.parser()
    flags = parser.parse_args(arguments.words)
    if flags.file and flags.model:
        parser.error(f"there are two models: {flags.file} and {flags.model}")
    flags.model = flags.model or flags.file
    if not (flags.model or flags.show_adapters or flags.show_dependencies):
        parser.print_help()
        return 2

    # Imported here so that the other commands do without NumPy.
    from pydxml.cli._dispatch_run import run_model

    return run_model(flags)
