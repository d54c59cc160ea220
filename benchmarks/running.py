"""Running each row in a process of its own, so that a crash or a hang loses no other."""

import multiprocessing
import time
import traceback
from collections.abc import Iterator
from typing import Any

from benchmarks import rows
from benchmarks.cases import Settings
from benchmarks.measuring import measure
from benchmarks.results import Measurement, Result


def run_row(row: str, settings: Settings, timeout: float) -> Iterator[Result]:
    """The row's results as they come, and then its failure if it has one."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=_send_results, args=(row, settings, sender), daemon=True)
    process.start()
    sender.close()
    deadline = time.monotonic() + timeout
    try:
        while receiver.poll(max(0, deadline - time.monotonic())):
            if (result := receiver.recv()) is None:
                return
            yield result
        yield _failure(row, f"it did not finish in {timeout:g} s")
    except (EOFError, BrokenPipeError):
        process.join(5)
        yield _failure(row, f"its process ended with status {process.exitcode}")
    finally:
        process.kill()
        process.join()
        receiver.close()


def _send_results(row: str, settings: Settings, sender: Any) -> None:
    try:
        for case in rows.cases(row, settings):
            sender.send(measure(row, case, settings))
    except Exception as error:
        traceback.print_exc()
        sender.send(_failure(row, f"{type(error).__name__}: {error}"))
    sender.send(None)


def _failure(row: str, error: str) -> Result:
    return Result(row, "the row stopped", Measurement(row, error=error))
