// A plugin provider that claims every NPU, and runs Add and Mul on floats of one fixed shape.
// The variable PYDXML_STANDIN_FAULT makes it fail: "factory", "refusal", "crash", "run" or "wrong".
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "onnxruntime_c_api.h"

#define EXPORT extern "C" __declspec(dllexport)
#define TRY(call) \
    if (OrtStatus *status = (call)) return status

namespace {

const size_t MOST = 64;  // nodes of a graph, or axes
const OrtApi *api;
OrtEpFactory factory;
OrtEp provider;
int compilations;

bool has_fault(const char *name) {
    char value[32] = "";
    GetEnvironmentVariableA("PYDXML_STANDIN_FAULT", value, sizeof value);
    return !strcmp(value, name);
}

// The count of a value's elements; negative unless they are floats of a fixed shape.
int64_t count_of(const OrtValueInfo *value) {
    const OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *tensor;
    ONNXTensorElementDataType element;
    size_t rank;
    int64_t sizes[MOST], count = 1;
    if (api->GetValueInfoTypeInfo(value, &type) || api->CastTypeInfoToTensorInfo(type, &tensor) || !tensor ||
        api->GetTensorElementType(tensor, &element) || api->GetDimensionsCount(tensor, &rank) ||
        api->GetDimensions(tensor, sizes, rank) || element != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
        return -1;
    for (size_t at = 0; at < rank; at++) count = count < 0 || sizes[at] < 0 ? -1 : count * sizes[at];
    return count;
}

OrtStatus *ORT_API_CALL capability(OrtEp *, const OrtGraph *graph, OrtEpGraphSupportInfo *support) noexcept {
    const OrtNode *nodes[MOST];
    size_t count;
    TRY(api->Graph_GetNumNodes(graph, &count));
    TRY(api->Graph_GetNodes(graph, nodes, MOST));
    for (size_t at = 0; at < count; at++) {
        const char *name;
        const OrtValueInfo *inputs[2];
        TRY(api->Node_GetOperatorType(nodes[at], &name));
        if (strcmp(name, "Add") && strcmp(name, "Mul")) continue;
        TRY(api->Node_GetInputs(nodes[at], inputs, 2));
        if (count_of(inputs[0]) > 0 && count_of(inputs[0]) == count_of(inputs[1]))
            TRY(api->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes + at, 1, nullptr));
    }
    return nullptr;
}

template <bool is_sum>
OrtStatus *ORT_API_CALL compute(OrtNodeComputeInfo *, void *, OrtKernelContext *context) {
    if (has_fault("run")) return api->CreateStatus(ORT_EP_FAIL, "the stand-in's device is lost");
    const OrtValue *input;
    OrtValue *output;
    OrtTensorTypeAndShapeInfo *shape;
    const float *operands[2];
    float *result;
    size_t inputs, rank, count;
    int64_t sizes[MOST];
    TRY(api->KernelContext_GetInputCount(context, &inputs));
    for (size_t at = 0; at < 2; at++) {  // an operand that is named twice is given once
        TRY(api->KernelContext_GetInput(context, at % inputs, &input));
        TRY(api->GetTensorData(input, reinterpret_cast<const void **>(operands + at)));
    }
    TRY(api->GetTensorTypeAndShape(input, &shape));
    TRY(api->GetDimensionsCount(shape, &rank));
    TRY(api->GetDimensions(shape, sizes, rank));
    TRY(api->GetTensorShapeElementCount(shape, &count));
    api->ReleaseTensorTypeAndShapeInfo(shape);
    TRY(api->KernelContext_GetOutput(context, 0, sizes, rank, &output));
    TRY(api->GetTensorMutableData(output, reinterpret_cast<void **>(&result)));
    float error = !is_sum && has_fault("wrong");
    for (size_t at = 0; at < count; at++)
        result[at] = is_sum ? operands[0][at] + operands[1][at] : operands[0][at] * operands[1][at] + error;
    return nullptr;
}

OrtNodeComputeInfo kernels[2];

OrtStatus *ORT_API_CALL compile(
    OrtEp *, const OrtGraph **graphs, const OrtNode **, size_t count, OrtNodeComputeInfo **made, OrtNode **) noexcept {
    compilations++;
    if (has_fault("refusal")) return api->CreateStatus(ORT_EP_FAIL, "the stand-in's compiler gives up");
    for (size_t at = 0; at < count; at++) {
        const OrtNode *node;
        const char *name;
        TRY(api->Graph_GetNodes(graphs[at], &node, 1));
        TRY(api->Node_GetOperatorType(node, &name));
        made[at] = kernels + !strcmp(name, "Add");
    }
    return nullptr;
}

OrtStatus *ORT_API_CALL supported(OrtEpFactory *, const OrtHardwareDevice *const *hardware, size_t count,
                                  OrtEpDevice **devices, size_t, size_t *found) noexcept {
    *found = 0;
    for (size_t at = 0; at < count; at++)
        if (api->HardwareDevice_Type(hardware[at]) == OrtHardwareDeviceType_NPU)
            TRY(api->GetEpApi()->CreateEpDevice(&factory, hardware[at], nullptr, nullptr, devices + (*found)++));
    return nullptr;
}

}  // namespace

EXPORT int StandinCompilations() { return compilations; }

EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *) { return nullptr; }

EXPORT OrtStatus *CreateEpFactories(
    const char *, const OrtApiBase *base, const OrtLogger *, OrtEpFactory **factories, size_t, size_t *count) {
    api = base->GetApi(ORT_API_VERSION);
    if (has_fault("factory")) return api->CreateStatus(ORT_EP_FAIL, "the stand-in finds no driver");
    for (OrtNodeComputeInfo &kernel : kernels) {
        kernel.ort_version_supported = ORT_API_VERSION;
        kernel.CreateState = [](auto, auto, void **state) -> OrtStatus * { return *state = nullptr, nullptr; };
        kernel.Compute = &kernel == kernels ? compute<false> : compute<true>;
        kernel.ReleaseState = [](auto, auto) {};
    }
    provider.ort_version_supported = factory.ort_version_supported = ORT_API_VERSION;
    provider.GetName = [](auto) noexcept { return "StandinExecutionProvider"; };
    provider.GetCapability = capability;
    provider.Compile = compile;
    provider.ReleaseNodeComputeInfos = [](auto, auto, auto) noexcept {};
    factory.GetName = [](auto) noexcept { return "StandinExecutionProvider"; };
    factory.GetVendor = [](auto) noexcept { return "Tests"; };
    factory.GetVendorId = [](auto) noexcept { return 0u; };
    factory.GetVersion = [](auto) noexcept { return "1.2.3"; };
    factory.GetSupportedDevices = supported;
    factory.CreateEp = [](auto, auto, auto, auto, auto, auto, OrtEp **made) noexcept -> OrtStatus * {
        if (has_fault("crash")) TerminateProcess(GetCurrentProcess(), 3);
        return *made = &provider, nullptr;
    };
    factory.ReleaseEp = [](auto, auto) noexcept {};
    factory.CreateDataTransfer = [](auto, OrtDataTransferImpl **made) noexcept -> OrtStatus * {
        return *made = nullptr, nullptr;
    };
    factory.IsStreamAware = [](auto) noexcept { return false; };
    factories[0] = &factory;
    *count = 1;
    return nullptr;
}
