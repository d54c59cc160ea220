// The D3D12 and DirectML calls that pydxml makes for chained operators and for transfers, made from C++.
// It follows pydxml/runtime: the same batches, barriers, staging, waits and reuse of binding tables.
// Change the two together.
#define DML_TARGET_VERSION_USE_LATEST
#include <windows.h>
#include <directx/d3d12.h>
#include <dxguids/dxguids.h>
#ifndef _Maybenull_
#define _Maybenull_
#endif
#include <directx/DirectML.h>
#include <stdlib.h>

// MinGW cannot read the IIDs in DirectML.h.
__CRT_UUID_DECL(IDMLOperator, 0x26caae7a, 0x3081, 0x4633, 0x95, 0x81, 0x22, 0x6f, 0xbe, 0x57, 0x69, 0x5d)
__CRT_UUID_DECL(IDMLCompiledOperator, 0x6b15e56a, 0xbf5c, 0x4902, 0x92, 0xd8, 0xda, 0x3a, 0x65, 0x0a, 0xfe, 0xa4)
__CRT_UUID_DECL(IDMLOperatorInitializer, 0x427c1113, 0x435c, 0x469c, 0x86, 0x76, 0x4d, 0x5d, 0xd0, 0x72, 0xf8, 0x13)
__CRT_UUID_DECL(IDMLBindingTable, 0x29c687dc, 0xde74, 0x4e3b, 0xab, 0x00, 0x11, 0x68, 0xf2, 0xfc, 0x3c, 0xfc)
__CRT_UUID_DECL(IDMLCommandRecorder, 0xe6857a76, 0x2e3e, 0x4fdd, 0xbf, 0xf4, 0x5d, 0x2b, 0xa1, 0x0f, 0xb4, 0x53)

#define EXPORT extern "C" __declspec(dllexport)
#define TRY(call)                          \
    do {                                   \
        HRESULT result = (call);           \
        if (FAILED(result)) return result; \
    } while (0)

constexpr UINT MOST_BATCHES = 64;
constexpr UINT TABLES = 3;  // a chain binds start -> a, a -> b and b -> a
constexpr D3D12_RANGE NOTHING = {0, 0};

// In the order of native.py. The copy is the C runtime's, which Python uses too.
struct Settings {
    ID3D12Device *device;
    ID3D12CommandQueue *queue;
    IDMLDevice *dml;
    void *(*copy)(void *, const void *, size_t);
    UINT64 list_type, batch_commands, batches_in_flight, descriptors, staging_bytes, poll_microseconds;
};

struct Batch {
    ID3D12CommandAllocator *allocator;
    ID3D12Resource *staging;
    void *mapped;
    UINT64 fence_value;
};

// It lasts as long as the process, which runs one row.
struct Peer : Settings {
    Batch batches[MOST_BATCHES], *batch;
    ID3D12GraphicsCommandList *commands;
    ID3D12Fence *fence;
    HANDLE event;
    UINT64 submitted;
    ID3D12Resource *readback[2];
    IDMLCommandRecorder *recorder;
    ID3D12DescriptorHeap *heap;
    D3D12_CPU_DESCRIPTOR_HANDLE cpu;
    D3D12_GPU_DESCRIPTOR_HANDLE gpu;
    IDMLBindingTable *tables[TABLES];
    bool bound[TABLES];
    IDMLCompiledOperator *add;
    UINT add_descriptors, increment;
    UINT64 add_bytes;

    HRESULT staging_buffer(D3D12_HEAP_TYPE type, D3D12_RESOURCE_STATES state, ID3D12Resource **buffer) {
        D3D12_HEAP_PROPERTIES heap = {type};
        D3D12_RESOURCE_DESC desc = {D3D12_RESOURCE_DIMENSION_BUFFER, 0, staging_bytes, 1, 1, 1, DXGI_FORMAT_UNKNOWN,
                                    {1, 0}, D3D12_TEXTURE_LAYOUT_ROW_MAJOR};
        return device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, state, nullptr, IID_PPV_ARGS(buffer));
    }

    HRESULT wait(UINT64 value) {
        LARGE_INTEGER frequency, start, now;
        QueryPerformanceFrequency(&frequency);
        QueryPerformanceCounter(&start);
        LONGLONG deadline = start.QuadPart + frequency.QuadPart * poll_microseconds / 1000000;
        for (now = start; fence->GetCompletedValue() < value && now.QuadPart < deadline; QueryPerformanceCounter(&now))
            SwitchToThread();
        if (fence->GetCompletedValue() < value) {
            TRY(fence->SetEventOnCompletion(value, event));
            WaitForSingleObject(event, INFINITE);
        }
        return device->GetDeviceRemovedReason();
    }

    // Takes the first batch that is done, so that few are touched, or else waits for the oldest.
    HRESULT open() {
        UINT64 reached = fence->GetCompletedValue();
        TRY(device->GetDeviceRemovedReason());
        TRY(dml->GetDeviceRemovedReason());
        batch = batches;
        for (UINT at = 1; at < batches_in_flight && batch->fence_value > reached; at++)
            if (batches[at].fence_value < batch->fence_value) batch = &batches[at];
        if (batch->fence_value > reached) TRY(wait(batch->fence_value));
        TRY(batch->allocator->Reset());
        TRY(commands->Reset(batch->allocator, nullptr));
        commands->SetDescriptorHeaps(1, &heap);
        return S_OK;
    }

    HRESULT flush() {
        barrier();
        TRY(commands->Close());
        ID3D12CommandList *list = commands;
        queue->ExecuteCommandLists(1, &list);
        return queue->Signal(fence, batch->fence_value = ++submitted);
    }

    void barrier() {
        D3D12_RESOURCE_BARRIER all = {D3D12_RESOURCE_BARRIER_TYPE_UAV};
        commands->ResourceBarrier(1, &all);
    }

    void transition(ID3D12Resource *buffer, D3D12_RESOURCE_STATES before, D3D12_RESOURCE_STATES after) {
        D3D12_RESOURCE_BARRIER move = {D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
        move.Transition = {buffer, 0, before, after};
        commands->ResourceBarrier(1, &move);
    }

    HRESULT point(UINT table, IDMLDispatchable *dispatchable, UINT count) {
        UINT offset = table * count * increment;
        DML_BINDING_TABLE_DESC desc = {dispatchable, {cpu.ptr + offset}, {gpu.ptr + offset}, count};
        return tables[table]->Reset(&desc);
    }

    HRESULT read(UINT64 fence_value, ID3D12Resource *buffer, char *target, size_t nbytes) {
        TRY(wait(fence_value));
        D3D12_RANGE range = {0, nbytes};
        void *mapped;
        TRY(buffer->Map(0, &range, &mapped));
        copy(target, mapped, nbytes);
        buffer->Unmap(0, &NOTHING);
        return S_OK;
    }

    size_t chunk(UINT64 left) { return left < staging_bytes ? left : staging_bytes; }
};

// MinGW passes a returned struct's address before `this`, and Microsoft's compiler after it.
static DML_BINDING_PROPERTIES binding_properties(IDMLDispatchable *dispatchable) {
    using Method = void *(STDMETHODCALLTYPE *)(IDMLDispatchable *, DML_BINDING_PROPERTIES *);
    constexpr int GET_BINDING_PROPERTIES = 8;
    DML_BINDING_PROPERTIES properties;
    (*reinterpret_cast<Method **>(dispatchable))[GET_BINDING_PROPERTIES](dispatchable, &properties);
    if (!properties.RequiredDescriptorCount) properties.RequiredDescriptorCount = 1;
    return properties;
}

EXPORT HRESULT peer_create(const Settings *settings, Peer **created) {
    if (settings->batches_in_flight > MOST_BATCHES) return E_INVALIDARG;
    Peer *peer = *created = static_cast<Peer *>(calloc(1, sizeof(Peer)));
    if (!peer) return E_OUTOFMEMORY;
    static_cast<Settings &>(*peer) = *settings;
    ID3D12Device *device = peer->device;
    auto type = D3D12_COMMAND_LIST_TYPE(peer->list_type);
    D3D12_DESCRIPTOR_HEAP_DESC heap = {D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, UINT(peer->descriptors),
                                       D3D12_DESCRIPTOR_HEAP_FLAG_SHADER_VISIBLE};
    peer->increment = device->GetDescriptorHandleIncrementSize(heap.Type);
    TRY(device->CreateDescriptorHeap(&heap, IID_PPV_ARGS(&peer->heap)));
    peer->heap->GetCPUDescriptorHandleForHeapStart(&peer->cpu);
    peer->heap->GetGPUDescriptorHandleForHeapStart(&peer->gpu);
    for (Batch *batch = peer->batches; batch < peer->batches + peer->batches_in_flight; batch++) {
        TRY(device->CreateCommandAllocator(type, IID_PPV_ARGS(&batch->allocator)));
        TRY(peer->staging_buffer(D3D12_HEAP_TYPE_UPLOAD, D3D12_RESOURCE_STATE_GENERIC_READ, &batch->staging));
        TRY(batch->staging->Map(0, &NOTHING, &batch->mapped));
    }
    for (auto &buffer : peer->readback)
        TRY(peer->staging_buffer(D3D12_HEAP_TYPE_READBACK, D3D12_RESOURCE_STATE_COPY_DEST, &buffer));
    for (auto &table : peer->tables) TRY(peer->dml->CreateBindingTable(nullptr, IID_PPV_ARGS(&table)));
    TRY(peer->dml->CreateCommandRecorder(IID_PPV_ARGS(&peer->recorder)));
    TRY(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&peer->fence)));
    peer->event = CreateEventW(nullptr, FALSE, FALSE, nullptr);
    TRY(device->CreateCommandList(0, type, peer->batches[0].allocator, nullptr, IID_PPV_ARGS(&peer->commands)));
    return peer->commands->Close();
}

EXPORT HRESULT peer_synchronize(Peer *peer) { return peer->wait(peer->submitted); }

// Compiles and initializes the addition of two FP32 vectors.
EXPORT HRESULT peer_prepare_add(Peer *peer, UINT64 elements) {
    UINT size = UINT(elements);
    peer->add_bytes = elements * sizeof(float);
    DML_BUFFER_TENSOR_DESC buffer = {DML_TENSOR_DATA_TYPE_FLOAT32, DML_TENSOR_FLAG_NONE, 1, &size, nullptr, peer->add_bytes};
    DML_TENSOR_DESC tensor = {DML_TENSOR_TYPE_BUFFER, &buffer};
    DML_ELEMENT_WISE_ADD_OPERATOR_DESC add = {&tensor, &tensor, &tensor};
    DML_OPERATOR_DESC desc = {DML_OPERATOR_ELEMENT_WISE_ADD, &add};
    IDMLOperator *created;
    IDMLOperatorInitializer *initializer;
    TRY(peer->dml->CreateOperator(&desc, IID_PPV_ARGS(&created)));
    TRY(peer->dml->CompileOperator(created, DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&peer->add)));
    TRY(peer->dml->CreateOperatorInitializer(1, &peer->add, IID_PPV_ARGS(&initializer)));
    DML_BINDING_PROPERTIES running = binding_properties(peer->add), starting = binding_properties(initializer);
    if (running.TemporaryResourceSize || running.PersistentResourceSize || starting.TemporaryResourceSize)
        return E_NOTIMPL;
    peer->add_descriptors = running.RequiredDescriptorCount;
    TRY(peer->open());
    TRY(peer->point(0, initializer, starting.RequiredDescriptorCount));
    peer->recorder->RecordDispatch(peer->commands, initializer, peer->tables[0]);
    TRY(peer->flush());
    return peer_synchronize(peer);
}

// Submits a = start + step, b = a + step, a = b + step and so on, without waiting. Each call names the same buffers.
EXPORT HRESULT peer_chain(Peer *peer, ID3D12Resource *start, ID3D12Resource *step, ID3D12Resource *a, ID3D12Resource *b,
                          UINT64 count) {
    ID3D12Resource *sources[TABLES] = {start, a, b}, *targets[TABLES] = {a, b, a};
    for (UINT64 done = 0; done < count;) {
        TRY(peer->open());
        for (UINT64 recorded = 0; recorded < peer->batch_commands && done < count; recorded++, done++) {
            UINT table = done ? 2 - done % 2 : 0;
            if (!peer->bound[table]) {
                UINT64 size = peer->add_bytes;
                DML_BUFFER_BINDING buffers[] = {{sources[table], 0, size}, {step, 0, size}, {targets[table], 0, size}};
                DML_BINDING_DESC bindings[3];
                for (int at = 0; at < 3; at++) bindings[at] = {DML_BINDING_TYPE_BUFFER, &buffers[at]};
                TRY(peer->point(table, peer->add, peer->add_descriptors));
                peer->tables[table]->BindInputs(2, bindings);
                peer->tables[table]->BindOutputs(1, bindings + 2);
                peer->bound[table] = true;
            }
            if (recorded) peer->barrier();
            peer->recorder->RecordDispatch(peer->commands, peer->add, peer->tables[table]);
        }
        TRY(peer->flush());
    }
    return S_OK;
}

EXPORT HRESULT peer_upload(Peer *peer, ID3D12Resource *target, const char *data, UINT64 nbytes) {
    for (UINT64 offset = 0; offset < nbytes; offset += peer->staging_bytes) {
        size_t size = peer->chunk(nbytes - offset);
        TRY(peer->open());
        peer->copy(peer->batch->mapped, data + offset, size);
        peer->transition(target, D3D12_RESOURCE_STATE_UNORDERED_ACCESS, D3D12_RESOURCE_STATE_COPY_DEST);
        peer->commands->CopyBufferRegion(target, offset, peer->batch->staging, 0, size);
        peer->transition(target, D3D12_RESOURCE_STATE_COPY_DEST, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
        TRY(peer->flush());
    }
    return peer_synchronize(peer);
}

// The device fills one buffer while the host empties the other.
EXPORT HRESULT peer_download(Peer *peer, ID3D12Resource *source, char *data, UINT64 nbytes) {
    UINT64 turn = 0, step = peer->staging_bytes;
    for (; turn * step < nbytes; turn++) {
        TRY(peer->open());
        peer->transition(source, D3D12_RESOURCE_STATE_UNORDERED_ACCESS, D3D12_RESOURCE_STATE_COPY_SOURCE);
        peer->commands->CopyBufferRegion(peer->readback[turn % 2], 0, source, turn * step, peer->chunk(nbytes - turn * step));
        peer->transition(source, D3D12_RESOURCE_STATE_COPY_SOURCE, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
        TRY(peer->flush());
        if (turn) TRY(peer->read(peer->submitted - 1, peer->readback[(turn - 1) % 2], data + (turn - 1) * step, step));
    }
    if (!turn--) return S_OK;
    return peer->read(peer->submitted, peer->readback[turn % 2], data + turn * step, nbytes - turn * step);
}
