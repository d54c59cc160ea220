// PIX's two capturers. A capture is a text file that says what was asked for and what was submitted meanwhile.
// No package of ours carries pix3.h, so the parameters are declared here from its documentation.
#include <stdio.h>
#include <windows.h>

#define EXPORT extern "C" __declspec(dllexport)

namespace {

struct TimingParameters {
    PCWSTR FileName;
    UINT32 MaximumToolingMemorySizeMb;
    int CaptureStorage;
    BOOL CaptureGpuTiming, CaptureCallstacks, CaptureCpuSamples;
    UINT32 CpuSamplesPerSecond;
    BOOL CaptureFileIO, CaptureVirtualAllocEvents, CaptureHeapAllocEvents, CaptureXMemEvents, CapturePixMemEvents;
};

const bool loaded_late = GetModuleHandleW(L"d3d12.dll");
FILE *capture;
UINT64 submitted_before;

// How many submissions the test bed's d3d12.dll has seen.
UINT64 submitted() {
    HMODULE bed = GetModuleHandleW(L"d3d12.dll");
    auto name = reinterpret_cast<const char *(WINAPI *)(int)>(GetProcAddress(bed, "BedCallName"));
    auto count = reinterpret_cast<UINT64(WINAPI *)(int)>(GetProcAddress(bed, "BedCallCount"));
    for (int call = 0; name && name(call); call++)
        if (!strcmp(name(call), "ExecuteCommandLists")) return count(call);
    return 0;
}

HRESULT begin(PCWSTR file) {
    if (capture || !(capture = _wfopen(file, L"w"))) return E_FAIL;
    submitted_before = submitted();
    return S_OK;
}

HRESULT end() {
    if (!capture) return E_FAIL;
    fprintf(capture, "submissions %llu\n", submitted() - submitted_before);
    fclose(capture);
    capture = nullptr;
    return S_OK;
}

}  // namespace

EXPORT HRESULT WINAPI BeginProgrammaticGpuCapture(const PCWSTR *file) {
    HRESULT result = loaded_late ? E_FAIL : begin(*file);
    if (SUCCEEDED(result)) fputs("gpu\n", capture);
    return result;
}

EXPORT HRESULT WINAPI EndProgrammaticGpuCapture() { return end(); }

EXPORT HRESULT WINAPI BeginProgrammaticTimingCapture(const TimingParameters *parameters, UINT64 size) {
    if (GetEnvironmentVariableW(L"PYDXML_STANDIN_NOT_ELEVATED", nullptr, 0)) return E_ACCESSDENIED;
    HRESULT result = size == sizeof *parameters ? begin(parameters->FileName) : E_INVALIDARG;
    if (SUCCEEDED(result)) fprintf(capture, "timing, with the GPU's: %d\n", parameters->CaptureGpuTiming);
    return result;
}

EXPORT HRESULT WINAPI EndProgrammaticTimingCapture(BOOL discard) {
    if (capture && discard) fputs("discarded\n", capture);
    return end();
}
