"""COM objects written in Python, called by DXC, by compiled code and through their own wrappers."""

import ctypes
import gc
import signal
import sys
import weakref

import pytest

from pydxml import raw
from pydxml.raw import d3d12, dxc, ort
from pydxml.raw._declare import method
from pydxml.raw._missing import missing
from tests.raw.declaring import function, implementing, implementing_exactly, interface, standin, stub
from tests.raw.support import collect_and_scribble, references, run_python

GUID, IUnknown, RECT, OrtStatus, ID3D12Fence = raw.GUID, raw.IUnknown, raw.RECT, ort.OrtStatus, d3d12.ID3D12Fence
E_POINTER, FILE_NOT_FOUND = 0x80004003, 0x80070002
QUERY_INTERFACE, ADD_REF, RELEASE, RUN, NOTIFY = range(5)

IJob = interface("IJob", Run=("HRESULT",), Notify=("void",), Count=("UINT",))
IOther = interface("IOther", Other=("UINT",))
IKinds = interface(
    "IKinds",
    Values=("HRESULT", "INT n", "double x", "bool b", "const char* narrow", "const WCHAR* wide", "void* p"),
    Records=("HRESULT", "const RECT* source", "RECT* target", "UINT* unannotated"),
    Arrays=("HRESULT", "UINT n", "[size_is(n)] const UINT* numbers", "[size_is(n)] IUnknown* const* objects"),
    Memory=("HRESULT", "UINT n", "[bytes(n)] const void* source", "[bytes(n)] void* target"),
    Outs=("UINT", "[out] float* x", "[in, out] INT* n", "[out] RECT* r", "[out] const char** text"),
    Fill=("HRESULT", "[in, out] UINT* n", "[out, size_is(*n)] UINT* numbers"),
    Text=("HRESULT", "UINT room", "[out, size_is(room)] WCHAR* text"),
    Create=("HRESULT", "const GUID& riid", "[out, iid_is(riid)] void** out"),
    Pair=("HRESULT", "[out] IUnknown** first", "[out] UINT* second"),
)


@pytest.fixture(scope="module")
def call_slot():
    return function(standin(), "CallSlot", "UINT", "void* before", "IUnknown* object", "int slot")


@pytest.fixture
def unraisable(monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: errors.append(report.exc_value))
    return errors


def raising(error):
    def fail(*_):
        raise error

    return fail


class Includes:
    def __init__(self, **files):
        self.files, self.asked = files, []

    def LoadSource(self, name):
        self.asked.append(name.replace("\\", "/").removeprefix("./"))
        text = self.files.get(self.asked[-1].replace("/", "_").removesuffix(".h"))
        if text is None:
            raise raw.HResultError(FILE_NOT_FOUND)
        if isinstance(text, BaseException):
            raise text
        return dxc.DxcCreateInstance(dxc.CLSID_DxcUtils, dxc.IDxcUtils).CreateBlob(text, len(text), dxc.DXC_CP_UTF8)


def compile_with(includes):
    source = b'#include "size.h"\n[numthreads(SIZE, 1, 1)] void main() {}\n'
    compiler = dxc.DxcCreateInstance(dxc.CLSID_DxcCompiler, dxc.IDxcCompiler3)
    with raw.implement(includes, dxc.IDxcIncludeHandler) as handler:
        buffer = dxc.DxcBuffer(source, len(source), dxc.DXC_CP_UTF8)
        status = compiler.Compile(buffer, ["-T", "cs_6_0", "-I", "lib"], handler, dxc.IDxcResult).GetStatus
        try:
            return status()
        finally:
            assert references(handler) == 1


def test_dxc_searches_for_an_include_through_python():
    includes = Includes(lib_size=b"#define SIZE 8\n")
    assert compile_with(includes) == raw.S_OK
    assert includes.asked[0] == "size.h"
    assert includes.asked[-1] == "lib/size.h"
    assert compile_with(Includes()) < 0


@pytest.mark.parametrize("error", [PermissionError("size.h"), KeyboardInterrupt(), SystemExit(3)], ids=repr)
def test_an_exception_comes_through_dxc_although_its_call_succeeds(error):
    with pytest.raises(type(error)) as caught:
        compile_with(Includes(size=error))
    assert caught.value is error
    assert caught.traceback[-1].name == "LoadSource"


def test_all_interfaces_share_one_identity_and_one_count():
    class Both:
        def Count(self):
            return 1

        def Other(self):
            return 2

    job = raw.implement(Both(), interface("IDerived", IJob), IOther)
    other = job.QueryInterface(IOther)
    assert (other.Other(), other.QueryInterface(IJob).Count(), references(job)) == (2, 1, 2)
    assert other.address != job.address == other.QueryInterface(IUnknown).address
    assert other == job != raw.implement(Both(), IJob)

    out = ctypes.c_void_p(1)
    assert (other.abi.QueryInterface(IKinds.IID, out) & 0xFFFFFFFF, out.value) == (raw.E_NOINTERFACE, None)
    assert other.abi.QueryInterface(IJob.IID, None) & 0xFFFFFFFF == E_POINTER
    assert references(job) == 2


def test_it_lives_while_native_code_holds_it(fence):
    includes = Includes()
    watch = weakref.ref(includes)
    fence.SetPrivateDataInterface(IJob.IID, raw.implement(includes, IJob))
    del includes
    gc.collect()
    assert watch() is not None
    fence.close()
    assert watch() is None


def test_an_interface_that_has_no_count_lives_as_long_as_its_wrapper():
    includes = Includes()
    includes.Get = lambda: 5
    watch, wrapper = weakref.ref(includes), raw.implement(includes, interface("IPlain", raw.Interface, Get=("UINT",)))
    del includes
    assert wrapper.Get() == 5
    del wrapper
    assert watch() is None


def test_arguments_arrive_as_a_caller_gives_them(fence):
    seen = []
    kinds = implementing(IKinds, Values=lambda *values: seen.append(values), Arrays=lambda *lists: seen.append(lists))
    kinds.Values(-3, 0.5, True, "größe", "\U0001f6a7", 77)
    kinds.Values(0, 0, False, None, None, None)
    kinds.Arrays([4, 5], [fence, None])
    kinds.Arrays(None, None)
    assert seen == [
        (-3, 0.5, True, "größe", "\U0001f6a7", 77),
        (0, 0, False, None, None, 0),
        ([4, 5], [fence, None]),
        ([], []),
    ]
    assert references(fence) == 2
    seen.clear()
    assert references(fence) == 1


def test_what_is_const_may_be_kept_and_the_rest_is_the_callers_memory():
    kept = []

    def records(source, target, unannotated):
        kept.append(source)
        target.top, unannotated[1] = source.left, unannotated[0]

    def memory(n, source, target):
        kept.extend([source, target])
        target[:] = source[::-1]

    kinds, source, target, buffer = implementing(IKinds, Records=records, Memory=memory), RECT(9), RECT(), bytearray(4)
    numbers = (ctypes.c_uint32 * 2)(6)
    kinds.Records(source, target, numbers)
    kinds.Memory(3, b"abcd", buffer)
    source.left = 0
    assert (target.top, numbers[:], buffer, kept[0].left, kept[1]) == (9, [6, 6], b"cba\0", 9, b"abc")
    with pytest.raises(ValueError, match="released"):
        kept[2][0]


def test_out_parameters_are_returned():
    kinds = implementing(
        IKinds,
        Outs=lambda n: (7, 1.5, n - 1, RECT(right=n), "a" + "b"),
        Fill=lambda n: (2, [8, 9]),
        Text=lambda _: "hi",
    )
    result, x, n, rectangle, text = kinds.Outs(-4)
    assert (result, x, n, rectangle.right, text) == (7, 1.5, -5, -4, "ab")
    assert kinds.Fill(5) == (2, [8, 9])
    assert kinds.Text(4) == "hi\0\0"
    with pytest.raises(raw.ArgumentError, match="numbers has room for 1 items, not 2"):
        kinds.Fill(1)

    pointer = ctypes.c_char_p()
    assert kinds.abi.Outs(None, ctypes.c_int32(1), None, pointer) == 7
    _rubbish = collect_and_scribble()
    assert pointer.value == b"ab"


def test_an_iid_arrives_as_a_class_and_the_result_is_asked_for_it(fence):
    asked = []
    kinds = implementing(IKinds, Create=lambda riid: asked.append(riid) or fence.QueryInterface(IUnknown))
    assert kinds.Create(ID3D12Fence).GetCompletedValue() == 7
    assert kinds.Create(d3d12.ID3D12Pageable) == fence
    with pytest.raises(raw.HResultError, match="E_NOINTERFACE"):
        kinds.Create(IJob)
    assert (asked[0], asked[1].IID, asked[2]) == (ID3D12Fence, d3d12.ID3D12Pageable.IID, IJob)
    gc.collect()
    assert references(fence) == 1


def test_after_a_wrong_result_every_out_parameter_is_null_and_nothing_leaks(fence, unraisable):
    first, second = ctypes.c_void_p(1), ctypes.c_uint32(1)
    assert implementing(IKinds, Pair=lambda: (fence, "two")).abi.Pair(first, second) & 0xFFFFFFFF == raw.E_FAIL
    assert (first.value, second.value, references(fence)) == (None, 0, 1)
    assert [str(error) for error in unraisable] == ["IKinds.Pair: second takes UINT, not str"]
    with pytest.raises(raw.ArgumentTypeError, match=r"IKinds\.Pair must return a tuple of 2 values"):
        implementing(IKinds, Pair=lambda: fence).Pair()


def test_a_method_with_nothing_else_to_return_may_return_its_hresult():
    assert implementing(IJob, Run=lambda: None).Run() == raw.S_OK
    assert implementing(IJob, Run=lambda: raw.S_FALSE).Run() == raw.S_FALSE
    with pytest.raises(raw.HResultError, match=r"IJob\.Run failed with E_INVALIDARG"):
        implementing(IJob, Run=lambda: raw.E_INVALIDARG).Run()
    with pytest.raises(raw.ArgumentTypeError, match="not bool"):
        implementing(IJob, Run=lambda: True).Run()


def test_what_the_object_lacks_and_what_is_not_bound_give_e_notimpl(call_slot):
    class IPartly(IUnknown):
        Stub = missing("IPartly.Stub", "it is variadic", 3)
        Helper = missing("IPartly.Helper", "it is inline")
        Last = method(5, "UINT")(stub("IPartly.Last", globals()))

    partly = implementing(IPartly, Stub=lambda: 0, Last=lambda: 6)
    assert [call_slot(None, partly, slot) for slot in (3, 4, 5)] == [raw.E_NOTIMPL, raw.E_NOTIMPL, 6]
    job = implementing(IJob)
    assert (call_slot(None, job, RUN), job.Notify(), job.Count()) == (raw.E_NOTIMPL, None, 0)


def test_abi_serves_the_methods_that_the_object_lacks(fence):
    class Doubling:
        abi = fence.abi

        def Signal(self, value):
            fence.Signal(2 * value)

    proxy = raw.implement(Doubling(), ID3D12Fence)
    proxy.Signal(2**40)
    assert proxy.GetCompletedValue() == 2**41
    assert proxy.GetDevice(IUnknown) == fence.GetDevice(IUnknown)
    with pytest.raises(raw.ArgumentTypeError, match="takes HRESULT, not NoneType"):
        implementing_exactly(IJob, Run=lambda: None).Run()


@pytest.mark.parametrize(
    ("error", "code"),
    [(KeyError(), raw.E_FAIL), (MemoryError(), raw.E_OUTOFMEMORY), (NotImplementedError(), raw.E_NOTIMPL)],
    ids=repr,
)
def test_an_exception_is_an_hresult_to_native_code_and_itself_to_python(call_slot, unraisable, error, code):
    job = implementing(IJob, Run=raising(error), Notify=raising(error), Count=raising(error))
    for call in job.Run, job.Notify, job.Count, lambda: call_slot(None, job, RUN):
        with pytest.raises(type(error)) as caught:
            call()
        assert caught.value is error
    assert unraisable == []
    assert (job.abi.Run() & 0xFFFFFFFF, unraisable) == (code, [error])
    assert call_slot(None, implementing(IJob, Run=lambda: None), RUN) == raw.S_OK  # nothing is left waiting


def test_an_hresult_error_is_an_answer_that_native_code_may_deal_with(call_slot, unraisable):
    error = raw.HResultError(FILE_NOT_FOUND, detail="not here")
    job = implementing(IJob, Run=raising(error), Count=raising(error))
    assert (call_slot(None, job, RUN), job.abi.Run() & 0xFFFFFFFF, unraisable) == (FILE_NOT_FOUND, FILE_NOT_FOUND, [])
    for call in job.Run, job.Count:  # Count has no way to tell its caller
        with pytest.raises(raw.HResultError) as caught:
            call()
        assert caught.value is error


def test_an_exception_goes_to_the_innermost_caller():
    inner, caught = implementing(IJob, Run=raising(KeyError("inner"))), []

    def run():
        with pytest.raises(KeyError) as error:
            inner.Run()
        caught.append(error.value.args)

    assert (implementing(IJob, Run=run).Run(), caught) == (raw.S_OK, [("inner",)])


@pytest.fixture
def ctrl_c():
    """A C function that does what the console's handler does, so the signal is pending when Python is next entered."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield ctypes.cast(ctypes.pythonapi.PyErr_SetInterrupt, ctypes.c_void_p)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("exact", [False, True])
def test_ctrl_c_in_native_code_is_raised_and_no_count_or_notice_is_lost(call_slot, ctrl_c, unraisable, exact):
    ran = []
    job, call = implementing(IJob, Run=lambda: ran.append(RUN), Notify=lambda: ran.append(NOTIFY)), call_slot
    for slot, count in (RUN, 1), (NOTIFY, 1), (ADD_REF, 2), (RELEASE, 1):
        with pytest.raises(KeyboardInterrupt):
            (call.abi if exact else call)(ctrl_c, job, slot)
        assert references(job) == count
    assert (ran, unraisable) == ([NOTIFY], [])


def test_native_threads_share_it_and_their_exceptions_are_reported(unraisable):
    calls = []

    def run():
        calls.append(None)
        raise KeyError

    job = implementing(IJob, Run=run)
    function(standin(), "UseOnThreads", "void", "IUnknown* object")(job)
    assert (len(calls), references(job)) == (400, 1)
    assert [type(error) for error in unraisable] == [KeyError] * 400


def test_one_that_is_still_held_at_exit_does_no_harm():
    script = """
from pydxml import raw
from pydxml.raw import d3d12
device = d3d12.D3D12CreateDevice(None, d3d12.D3D_FEATURE_LEVEL_11_0, d3d12.ID3D12Device)
print(device.SetPrivateDataInterface(device.IID, raw.implement(object(), raw.IUnknown)))
"""
    assert run_python(script) == "0"


def test_what_cannot_be_implemented_is_refused():
    for arguments in (Includes, IJob), (Includes(), RECT), (Includes(), IJob, "IOther"), (IJob, Includes()):
        with pytest.raises(raw.ArgumentTypeError, match="implement: "):
            raw.implement(*arguments)
    with pytest.raises(raw.ArgumentError, match="must be the only interface"):
        raw.implement(Includes(), IJob, interface("IPlain", raw.Interface))


VISIT = raw.Callback("HRESULT", "IUnknown* object", "UINT n", "[size_is(n)] UINT* items", "[out] UINT* sum")
BEFORE = raw.Callback("cdecl void")
WITH_STATUS = raw.Callback("OrtStatus*")


def test_a_callback_is_called_as_a_method_is(fence):
    items, total, seen = (ctypes.c_uint32 * 2)(3, 4), ctypes.c_uint32(), []
    assert VISIT(lambda who, numbers: seen.append(who) or sum(numbers))(fence, 2, items, total) == raw.S_OK
    assert (seen, total.value) == ([fence], 7)


def test_a_callbacks_exception_reaches_the_caller():
    call = function(standin(), "CallSlot", "UINT", "BEFORE before", "IUnknown* object", "int slot")
    fail = raising(KeyError("first"))
    with pytest.raises(KeyError, match="first"):
        call(fail, implementing(IJob, Run=raising(ValueError("second"))), RUN)
    with pytest.raises(KeyboardInterrupt):
        call(fail, implementing(IJob, Run=raising(KeyboardInterrupt())), RUN)
    raw.forget_callback(fail)


def test_onnx_runtime_is_told_of_an_exception_by_a_status(unraisable):
    api = ort.OrtGetApiBase().GetApi(ort.ORT_API_VERSION)
    assert WITH_STATUS(lambda: None)() is None
    status = WITH_STATUS(raising(KeyError("why")))()
    assert (api.GetErrorCode(status), api.GetErrorMessage(status), len(unraisable)) == (
        ort.ORT_FAIL,
        "KeyError: 'why'",
        1,
    )
    api.ReleaseStatus(status)


def test_a_callback_in_a_struct_gets_that_struct_itself():
    seen = []
    operator = ort.OrtCustomOp(GetInputTypeCount=lambda this: seen.append(ctypes.addressof(this)) or 3)
    assert (operator.GetInputTypeCount(operator), seen) == (3, [ctypes.addressof(operator)])
    text = ctypes.create_string_buffer(b"name")
    for name in "name", ctypes.addressof(text):
        operator.GetName = lambda this, name=name: name
        assert ctypes.string_at(operator.GetName(operator)) == b"name"
