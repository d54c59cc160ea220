// D3D12 objects whose methods return structs as on WSL: in one register, in two, and through memory.
#include <wsl/winadapter.h>
#include <directx/d3d12.h>

static ULONG count(void *self) { return 1; }

static LUID luid(ID3D12Device *self) { return (LUID){0x89abcdef, -2}; }

static D3D12_RESOURCE_ALLOCATION_INFO allocation(ID3D12Device *self, UINT mask, UINT length,
                                                 const D3D12_RESOURCE_DESC *descs) {
    return (D3D12_RESOURCE_ALLOCATION_INFO){descs[length - 1].Width, mask};
}

static D3D12_HEAP_PROPERTIES heap_properties(ID3D12Device *self, UINT mask, D3D12_HEAP_TYPE type) {
    return (D3D12_HEAP_PROPERTIES){.Type = type, .VisibleNodeMask = mask};
}

static D3D12_CPU_DESCRIPTOR_HANDLE start = {0x1122334455667788};

static void copy_descriptors(ID3D12Device *self, UINT length, D3D12_CPU_DESCRIPTOR_HANDLE to,
                             D3D12_CPU_DESCRIPTOR_HANDLE from, D3D12_DESCRIPTOR_HEAP_TYPE type) {
    start.ptr = to.ptr - from.ptr + length;
}

static HRESULT set_name(ID3D12Device *self, LPCWSTR name) {
    return name[1] == 0x1F6A7 && !name[2] ? S_FALSE : E_INVALIDARG;
}

static D3D12_CPU_DESCRIPTOR_HANDLE heap_start(ID3D12DescriptorHeap *self) { return start; }

static D3D12_DESCRIPTOR_HEAP_DESC heap_desc(ID3D12DescriptorHeap *self) {
    return (D3D12_DESCRIPTOR_HEAP_DESC){D3D12_DESCRIPTOR_HEAP_TYPE_SAMPLER, 12, 1, 34};
}

static ID3D12DeviceVtbl device_table = {
    .AddRef = (void *)count,
    .Release = (void *)count,
    .SetName = set_name,
    .GetAdapterLuid = luid,
    .GetResourceAllocationInfo = allocation,
    .GetCustomHeapProperties = heap_properties,
    .CopyDescriptorsSimple = copy_descriptors,
};

static ID3D12DescriptorHeapVtbl heap_table = {
    .AddRef = (void *)count,
    .Release = (void *)count,
    .GetDesc = heap_desc,
    .GetCPUDescriptorHandleForHeapStart = heap_start,
};

ID3D12Device device = {&device_table};
ID3D12DescriptorHeap heap = {&heap_table};
