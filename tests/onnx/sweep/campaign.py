"""Many cases in worker processes, so that a crash costs only its own."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pydxml as dx
from tests.onnx.sweep.cases import Case

PATIENCE = 300  # seconds for one case
LARGE_PATIENCE = 900  # alone on the software driver, a large ConvInteger takes over 200
RIGHT, REPAIRED, WRONG, REFUSED, CRASHED = "right", "right after a repair", "wrong", "refused", "crashed"
_EXIT_RAISED = 70


def outcome_of(case, device, **options):
    """The verdict, whether the CPU had real work, and what to say. Every fourth case is also run on tensors."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=dx.KnownFaultWarning),
            dx.Session(case.model, device, cpu_fallback="allow", log_level="fatal", **options) as session,
        ):
            on_the_cpu = not all(node.shape_arithmetic for node in session.cpu_nodes)
            feeds = {name: each.astype("i1" if each.dtype.name == "int4" else "u1") if each.dtype.kind == "V" else each
                     for name, each in case.feeds.items()}  # fmt: skip
            objection = case.objection(outputs := [*session.run(feeds).values()])
            if not objection and case.seed % 4 == 0:
                types = {info.name: info.dtype for info in session.inputs}
                tensors = {name: device.tensor(each, types[name]) for name, each in feeds.items()}
                results = session.run(tensors).values()
                objection = case.objection([each if isinstance(each, list) else np.asarray(each) for each in results])
                objection = objection and f"with tensors, {objection}"
            said = objection or "; ".join(f"{each.fault}: {each.cure}" for each in session.workarounds)
            if not objection and case.cpu is not None and case.difference(outputs, case.cpu):
                said += "; only onnx.reference agrees"
    except dx.Error as error:
        is_fatal = isinstance(error, dx.DeviceRemovedError) or isinstance(error.__cause__, OSError)
        return CRASHED if is_fatal else REFUSED, False, " ".join(str(error).split())
    return WRONG if objection else REPAIRED if "refusal" in said or "difference" in said else RIGHT, on_the_cpu, said


def serve(options):
    """A worker. For each request it answers with the case, and then with the outcome."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a DLL prints stays out of the answers
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(2)  # no dialog, and no debugger
    device = dx.Device()
    for line in sys.stdin:
        try:
            case = Case(*json.loads(line))
        except Exception:
            traceback.print_exc()
            sys.exit(_EXIT_RAISED)
        print(json.dumps([case.name, str(case)]), file=answers, flush=True)
        try:
            outcome = outcome_of(case, device, **options)
        except Exception:
            outcome = CRASHED, False, " ".join(traceback.format_exc(-3).split())
        print(json.dumps(outcome), file=answers, flush=True)
        if outcome[0] == CRASHED:
            os._exit(0)


def _work(waiting, options, log):
    command = [sys.executable, "-m", "tests.onnx.sweep", "--serve", json.dumps(options)]
    while waiting:
        with (
            tempfile.TemporaryDirectory() as cache,
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"PYDXML_MODEL_CACHE": cache},
            ) as worker,
        ):
            verdict = None
            while waiting and verdict != CRASHED:
                request = waiting.pop()
                patience, start = LARGE_PATIENCE if "large" in request else PATIENCE, time.monotonic()
                watchdog = threading.Timer(patience, worker.kill)
                watchdog.start()
                print(json.dumps(request), file=worker.stdin, flush=True)
                case, outcome = worker.stdout.readline(), worker.stdout.readline()
                watchdog.cancel()
                if not case and worker.wait() == _EXIT_RAISED:
                    raise RuntimeError(f"drawing {request} raised; its traceback is on standard error")
                if not case:  # a judge crashed, which says nothing of a session
                    seed, name = (*request, None)[:2]
                    log({"seed": seed, "name": name, "verdict": "unjudged", "cpu": False, "said": "", "case": ""})
                    break
                name, text = json.loads(case)
                end = f"the process ended after {time.monotonic() - start:.0f} of its {patience} s"
                verdict, cpu, said = json.loads(outcome) if outcome else (CRASHED, False, end)
                log({"seed": request[0], "name": name, "verdict": verdict, "cpu": cpu, "said": said, "case": text})


def run(requests, workers=1, log=lambda result: None, **options):
    """A result for each request, which is the arguments of a Case."""
    waiting, results, lock = list(reversed(requests)), [], threading.Lock()

    def keep(result):
        with lock:
            results.append(result)
            log(result)

    with ThreadPoolExecutor(workers) as pool:
        for each in [pool.submit(_work, waiting, {"self_check": False} | options, keep) for _ in range(workers)]:
            each.result()
    return sorted(results, key=lambda result: result["seed"])


def line(result):
    return "{seed} {name} {verdict}: {said}\n    {case}".format(**result)


def failures(results):
    return [line(each) for each in results if each["verdict"] in (WRONG, REFUSED, CRASHED)]


def summary(results):
    counts = Counter(each["verdict"] for each in results)
    share = sum(each["cpu"] for each in results) / len(results)
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
    return f"{len(results):,} models: {verdicts}. {share:.1%} had work on the CPU"
