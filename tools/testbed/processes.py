"""Linux process control. Wine's processes detach themselves, so this process adopts them in order to end them."""

import ctypes
import os
import signal
import subprocess
import sys
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

assert sys.platform == "linux"

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
ENDING_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}

_prctl = ctypes.CDLL(None).prctl


def open_closed_streams() -> None:
    """Puts /dev/null on any closed standard stream, whose number the next file opened would otherwise take."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def signal_when_parent_dies(number: int) -> None:
    _prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(number))


@contextmanager
def none_left_behind() -> Iterator[None]:
    """Ends every descendant of this process when the block is left, also by a signal."""
    _prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        end_descendants()


def end_descendants() -> None:
    """Kills and reaps children until there are none: each one's own children are adopted as it dies."""
    with _holding({signal.SIGINT, *ENDING_SIGNALS}):
        while children := _children():
            for child in children:
                os.kill(child, signal.SIGKILL)
            # Any child, since one that is being traced (Wine's server does that) cannot be reaped before its tracer.
            os.wait()
            _reap()


def run_in_foreground(command: Sequence[str | Path], env: Mapping[str, str]) -> tuple[int, bool]:
    """Runs a program on our streams, leaving Ctrl-C to it. Returns its status, and whether there was a Ctrl-C."""
    awaited = {signal.SIGINT, signal.SIGCHLD}
    interrupted = False
    with _holding(awaited) as mask, _terminal_restored():
        child = subprocess.Popen(command, env=env, preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask))
        while (status := _reap().get(child.pid)) is None:
            event = signal.sigwaitinfo(awaited)
            if event.si_signo == signal.SIGINT:
                interrupted = True
                if event.si_pid:  # not from the terminal, which tells the child itself
                    os.kill(child.pid, signal.SIGINT)
        child.returncode = status
        end_descendants()
    return (status if status >= 0 else 128 - status), interrupted


def _reap() -> dict[int, int]:
    """The exit codes of the children that have ended, adopted ones included."""
    ended = {}
    with suppress(ChildProcessError):
        while (result := os.waitpid(-1, os.WNOHANG))[0]:
            ended[result[0]] = os.waitstatus_to_exitcode(result[1])
    return ended


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # gone meanwhile
            _state, parent, *_ = (stat / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                children.append(int(stat.name))
    return children


@contextmanager
def _holding(signals: set[signal.Signals]) -> Iterator[set[int]]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield set(before)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """Wine's console switches the terminal's echo off, and cannot switch it on again once killed."""

    def restore(settings: list[int | list[bytes | int]]) -> None:
        with suppress(termios.error):  # the terminal was closed
            if termios.tcgetattr(0) != settings:
                termios.tcsetattr(0, termios.TCSANOW, settings)

    with ExitStack() as stack:
        if os.isatty(0):
            stack.callback(restore, termios.tcgetattr(0))
        yield
