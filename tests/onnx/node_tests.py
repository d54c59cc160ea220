"""The ONNX project's node tests, through Session and through onnxruntime's Python API on the same adapter.

`python3 -m tools.testbed -m tests.onnx.node_tests [PATTERN...]` runs them all, or those that match, and fails if
Session misses a case that the Python API passes, or gives other values than the suite with no reason listed.
Cases run in worker processes, so a crash costs only its own case.
"""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
import threading
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

import pydxml as dx
from pydxml.onnx.providers._info import fits_a_tensor
from tests.onnx.other_right_values import excuse_for

RTOL, ATOL = 1e-3, 1e-7  # the suite's own; no node case overrides them
PATIENCE = 300  # seconds for one case
PEER, ARRAYS, TENSORS = "onnxruntime", "arrays", "tensors"
PASSED, EXCUSED, CRASHED = "passed", "excused", "crashed"
EXIT_RAISED, EXIT_CRASHED = 70, 71


def folder():
    if "PYDXML_ONNX_NODE_TESTS" not in os.environ:
        raise RuntimeError("PYDXML_ONNX_NODE_TESTS is not set: run the tests with `python -m tools.test`")
    return Path(os.environ["PYDXML_ONNX_NODE_TESTS"])


def all_cases():
    return sorted(case.name for case in folder().iterdir())


class Case:
    """A model, and pairs of its inputs by name and its expected outputs."""

    def __init__(self, name):
        self.name, self.model = name, folder() / name / "model.onnx"
        graph = onnx.load(self.model).graph
        self.data = [
            (_read(data, "input", graph.input), list(_read(data, "output", graph.output).values()))
            for data in sorted(self.model.parent.glob("test_data_set_*"))
        ]
        for values in (each for inputs, expected in self.data for each in (inputs, expected)):
            _correct_bfloat16(values, graph.input if isinstance(values, dict) else graph.output)
        assert self.data, f"{name} has no data"

    def outcome(self, run):
        result = PASSED
        try:
            for inputs, expected in self.data:
                actual = run(inputs)
                try:
                    assert_same(actual, expected)
                except AssertionError:
                    if not (excuse := excuse_for(self.name)):
                        raise
                    excuse.check(actual, expected, inputs)
                    result = EXCUSED
        except Exception as error:
            if isinstance(error.__cause__, OSError):  # a fault in the DLL, after which no later case can be trusted
                os._exit(EXIT_CRASHED)
            return _failure(error)
        return result


def _correct_bfloat16(values, declared):
    """The suite's files hold these as uint16."""
    for at, value in enumerate(declared):
        key = value.name if isinstance(values, dict) else at
        if value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
            values[key] = values[key].view(ml_dtypes.bfloat16)


def _read(data, side, declared):
    readers = {
        "tensor_type": (onnx.TensorProto, _to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    values = {}
    for index, value in enumerate(declared):
        message, convert = readers[value.type.WhichOneof("value")]
        values[value.name] = convert(message.FromString((data / f"{side}_{index}.pb").read_bytes()))
    return values


def _to_array(tensor):
    """NumPy has no 4-bit types, so those values are held in bytes."""
    array = numpy_helper.to_array(tensor)
    return array.astype({"int4": "i1", "uint4": "u1"}.get(array.dtype.name, array.dtype))


def assert_same(actual, expected):
    """Shapes and types must be equal. So must values, except that floating-point ones get the tolerances."""
    if expected is None:
        assert actual is None, f"{actual!r} should be absent"
    elif isinstance(expected, list):
        assert isinstance(actual, list), f"{actual!r} should be a sequence"
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif expected.dtype.name.startswith(("bfloat", "float8")):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual.astype("f4"), expected.astype("f4"), RTOL, ATOL, strict=True)
    elif expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, RTOL, ATOL, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def _failure(error):
    kind = "wrong" if isinstance(error, AssertionError) else "refused"
    if "80070057" in str(error) and "DirectML refuses the" not in str(error):
        kind = "bare"
    return f"{kind}: {type(error).__name__}: {' '.join(str(error).split())[:300]}"


def through_the_python_api(case):
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    provider = dx.default_device().adapter.ort_provider()
    try:
        session = onnxruntime.InferenceSession(case.model, providers=[provider], enable_fallback=False)
    except Exception as error:
        return {PEER: _failure(error)}
    assert session.get_providers()[0] == "DmlExecutionProvider"
    return {PEER: case.outcome(lambda inputs: session.run(None, inputs))}


def through_session(case):
    try:
        session = dx.Session(case.model, cpu_fallback="allow", self_check=False)
    except dx.Error as error:
        return dict.fromkeys((ARRAYS, TENSORS), _failure(error))

    def with_tensors(inputs):
        for info in filter(fits_a_tensor, session.inputs):
            inputs = {**inputs, info.name: session.device.tensor(inputs[info.name], info.dtype)}
        results = session.run(inputs, as_tensors=True)
        return [results[info.name].numpy() if fits_a_tensor(info) else results[info.name] for info in session.outputs]

    with session:
        outcomes = {
            ARRAYS: case.outcome(lambda inputs: list(session.run(inputs).values())),
            TENSORS: case.outcome(with_tensors),
        }
        return outcomes | {"whole": all(node.shape_arithmetic for node in session.cpu_nodes)}


SIDES = {"peer": (through_the_python_api, [PEER]), "ours": (through_session, [ARRAYS, TENSORS])}


def serve(side):
    """A worker: a line of outcomes for each name that it reads."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a DLL prints stays out of the answers
    try:
        for name in sys.stdin:
            print(json.dumps(SIDES[side][0](Case(name.strip()))), file=answers, flush=True)
    except Exception:
        traceback.print_exc()
        sys.exit(EXIT_RAISED)  # not 1, which is also the status of a worker that is killed for taking too long


def _run_side(side, names, log):
    results, waiting = {}, list(reversed(names))
    command = [sys.executable, "-m", "tests.onnx.node_tests", "--serve", side]
    while waiting:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
            answer = True
            while waiting and answer:
                name = waiting.pop()
                answer = _ask(worker, name)
                if not answer and worker.wait() == EXIT_RAISED:
                    raise RuntimeError(f"the worker for {side} raised at {name}; its traceback is on standard error")
                results[name] = json.loads(answer) if answer else dict.fromkeys(SIDES[side][1], CRASHED)
                log(name, results[name])
    return results


def _ask(worker, name):
    watchdog = threading.Timer(PATIENCE, worker.kill)
    watchdog.start()
    try:
        print(name, file=worker.stdin, flush=True)
        return worker.stdout.readline()
    finally:
        watchdog.cancel()


def run(names, log=lambda name, outcomes: None):
    """{case: {route: outcome}}. The two sides run at once, each with one live session, which bounds the memory."""
    with ThreadPoolExecutor(len(SIDES)) as pool:
        peer, ours = pool.map(lambda side: _run_side(side, names, log), SIDES)
    return {name: peer[name] | ours[name] for name in names}


def misses(results):
    """Where Session is silently wrong, crashes, names no node for a bare error, or fails what the Python API passes."""
    return {
        f"{name} with {route}": outcomes[route]
        for name, outcomes in results.items()
        for route in (ARRAYS, TENSORS)
        if outcomes[PEER] == PASSED != outcomes[route] or outcomes[route].startswith(("wrong", CRASHED, "bare"))
    }


def summary(results):
    kinds = PASSED, EXCUSED, "wrong", "refused", "bare", CRASHED
    lines = [f"{len(results):>5} cases " + "".join(f"{kind:>9}" for kind in kinds)]
    for route in (PEER, ARRAYS, TENSORS):
        counts = Counter(outcomes[route].partition(":")[0] for outcomes in results.values())
        lines.append(f"{route:<12}" + "".join(f"{counts[kind]:>9}" for kind in kinds))
    whole = [outcomes[ARRAYS] == PASSED for outcomes in results.values() if outcomes.get("whole")]
    lines.append(f"Session leaves no work to the CPU in {len(whole)} cases, of which {sum(whole)} pass")
    return "\n".join([*lines, *(f"MISSED {case}: {outcome}" for case, outcome in misses(results).items())])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'test_resize*'")
    parser.add_argument("--serve", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve)
    names = [name for name in all_cases() if any(fnmatch.fnmatch(name, each) for each in arguments.patterns)]
    if not names:
        parser.error(f"no case matches {' '.join(arguments.patterns)}")
    results = run(names, lambda name, outcomes: print(f"{name} {json.dumps(outcomes)}\n", end="", flush=True))
    print(summary(results))
    return bool(misses(results))


if __name__ == "__main__":
    sys.exit(main())
