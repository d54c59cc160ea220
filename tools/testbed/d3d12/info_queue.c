/* ID3D12InfoQueue: stored messages and storage filters' deny lists. It shares its device's identity and count. */
#include "bed.h"

#define INFO_METHOD(result, name, ...) METHOD(result, info, name, ID3D12InfoQueue, ##__VA_ARGS__)
#define SELF ((struct info_queue *)self)
#define CAPACITY 1024
#define STACK_DEPTH 8
#define ID_COUNT 2048

struct filter {
    uint32_t denied_categories, denied_severities;
    bool denied_ids[ID_COUNT];
};

struct info_queue {
    ID3D12InfoQueue iface;
    IUnknown *device;
    D3D12_MESSAGE messages[CAPACITY];
    UINT64 stored, limit, allowed, denied, discarded;
    struct filter filters[STACK_DEPTH];
    UINT top;
};

INFO_METHOD(HRESULT, QueryInterface, REFIID iid, void **out) { return IUnknown_QueryInterface(SELF->device, iid, out); }
INFO_METHOD(ULONG, AddRef) { return IUnknown_AddRef(SELF->device); }
INFO_METHOD(ULONG, Release) { return IUnknown_Release(SELF->device); }
INFO_METHOD(UINT64, GetNumStoredMessages) { return SELF->stored; }
INFO_METHOD(UINT64, GetNumMessagesAllowedByStorageFilter) { return SELF->allowed; }
INFO_METHOD(UINT64, GetNumMessagesDeniedByStorageFilter) { return SELF->denied; }
INFO_METHOD(UINT64, GetNumMessagesDiscardedByMessageCountLimit) { return SELF->discarded; }
INFO_METHOD(UINT64, GetMessageCountLimit) { return SELF->limit; }
INFO_METHOD(UINT, GetStorageFilterStackSize) { return SELF->top + 1; }
INFO_METHOD(void, ClearStorageFilter) { SELF->filters[SELF->top] = (struct filter){0}; }
INFO_METHOD(void, PopStorageFilter) { SELF->top -= SELF->top > 0; }

INFO_METHOD(HRESULT, SetMessageCountLimit, UINT64 limit)
{
    SELF->limit = limit;
    return S_OK;
}

INFO_METHOD(void, ClearStoredMessages)
{
    lock();
    while (SELF->stored)
        free((char *)SELF->messages[--SELF->stored].pDescription);
    unlock();
}

INFO_METHOD(HRESULT, AddMessage, D3D12_MESSAGE_CATEGORY category, D3D12_MESSAGE_SEVERITY severity, D3D12_MESSAGE_ID id,
            const char *text)
{
    if (!text || (unsigned)id >= ID_COUNT)
        return E_INVALIDARG;
    lock();
    const struct filter *filter = &SELF->filters[SELF->top];
    if (filter->denied_categories >> category & 1 || filter->denied_severities >> severity & 1 ||
        filter->denied_ids[id]) {
        SELF->denied++;
    } else {
        SELF->allowed++;
        if (SELF->stored < SELF->limit && SELF->stored < CAPACITY)
            SELF->messages[SELF->stored++] = (D3D12_MESSAGE){category, severity, id, strdup(text), strlen(text) + 1};
        else
            SELF->discarded++;
    }
    unlock();
    return S_OK;
}

INFO_METHOD(HRESULT, AddApplicationMessage, D3D12_MESSAGE_SEVERITY severity, const char *text)
{
    return info_AddMessage(self, D3D12_MESSAGE_CATEGORY_APPLICATION_DEFINED, severity,
                           D3D12_MESSAGE_ID_STRING_FROM_APPLICATION, text);
}

/* The text follows the struct in the caller's buffer. With no buffer, this only gives the size. */
static HRESULT copy_message(const D3D12_MESSAGE *message, D3D12_MESSAGE *out, SIZE_T *size)
{
    SIZE_T room = *size;
    *size = sizeof *message + message->DescriptionByteLength;
    if (!out)
        return S_FALSE;
    if (room < *size)
        return E_INVALIDARG;
    *out = *message;
    out->pDescription = memcpy(out + 1, message->pDescription, message->DescriptionByteLength);
    return S_OK;
}

INFO_METHOD(HRESULT, GetMessage, UINT64 index, D3D12_MESSAGE *out, SIZE_T *size)
{
    lock();
    HRESULT result = size && index < SELF->stored ? copy_message(&SELF->messages[index], out, size) : E_INVALIDARG;
    unlock();
    return result;
}

INFO_METHOD(HRESULT, AddStorageFilterEntries, D3D12_INFO_QUEUE_FILTER *entries)
{
    const D3D12_INFO_QUEUE_FILTER_DESC *allow = &entries->AllowList, *deny = &entries->DenyList;
    struct filter *filter = &SELF->filters[SELF->top];
    if (allow->NumCategories || allow->NumSeverities || allow->NumIDs)
        return E_NOTIMPL;
    for (UINT i = 0; i < deny->NumCategories; i++)
        filter->denied_categories |= 1u << deny->pCategoryList[i];
    for (UINT i = 0; i < deny->NumSeverities; i++)
        filter->denied_severities |= 1u << deny->pSeverityList[i];
    for (UINT i = 0; i < deny->NumIDs; i++)
        if ((unsigned)deny->pIDList[i] < ID_COUNT)
            filter->denied_ids[deny->pIDList[i]] = true;
    return S_OK;
}

static HRESULT push(struct info_queue *queue, struct filter filter)
{
    if (queue->top + 1 == STACK_DEPTH)
        return E_OUTOFMEMORY;
    queue->filters[++queue->top] = filter;
    return S_OK;
}

INFO_METHOD(HRESULT, PushEmptyStorageFilter) { return push(SELF, (struct filter){0}); }
INFO_METHOD(HRESULT, PushCopyOfStorageFilter) { return push(SELF, SELF->filters[SELF->top]); }

INFO_METHOD(HRESULT, PushStorageFilter, D3D12_INFO_QUEUE_FILTER *entries)
{
    HRESULT result = info_PushEmptyStorageFilter(self);
    return FAILED(result) ? result : info_AddStorageFilterEntries(self, entries);
}

/* On x64 the caller removes the arguments, so one function serves any slot. */
static WINAPI HRESULT not_implemented(void) { return E_NOTIMPL; }

static ID3D12InfoQueueVtbl *info_vtable(void)
{
    static void *slots[sizeof(ID3D12InfoQueueVtbl) / sizeof(void *)];
    ID3D12InfoQueueVtbl *vtable = (ID3D12InfoQueueVtbl *)slots;
    if (slots[0])
        return vtable;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        slots[i] = not_implemented;
    PATCH(info, QueryInterface);
    PATCH(info, AddRef);
    PATCH(info, Release);
    PATCH(info, SetMessageCountLimit);
    PATCH(info, GetMessageCountLimit);
    PATCH(info, ClearStoredMessages);
    PATCH(info, GetMessage);
    PATCH(info, GetNumStoredMessages);
    PATCH(info, GetNumMessagesAllowedByStorageFilter);
    PATCH(info, GetNumMessagesDeniedByStorageFilter);
    PATCH(info, GetNumMessagesDiscardedByMessageCountLimit);
    PATCH(info, AddStorageFilterEntries);
    PATCH(info, ClearStorageFilter);
    PATCH(info, PushEmptyStorageFilter);
    PATCH(info, PushCopyOfStorageFilter);
    PATCH(info, PushStorageFilter);
    PATCH(info, PopStorageFilter);
    PATCH(info, GetStorageFilterStackSize);
    PATCH(info, AddMessage);
    PATCH(info, AddApplicationMessage);
    vtable->GetNumStoredMessagesAllowedByRetrievalFilter = info_GetNumStoredMessages;
    return vtable;
}

struct info_queue *create_info_queue(IUnknown *device)
{
    struct info_queue *queue = calloc(1, sizeof *queue);
    queue->iface.lpVtbl = info_vtable();
    queue->device = device;
    queue->limit = CAPACITY;
    return queue;
}

void destroy_info_queue(struct info_queue *queue)
{
    if (queue)
        info_ClearStoredMessages(&queue->iface);
    free(queue);
}

HRESULT explain(struct object *device, HRESULT error, const char *why)
{
    if (device->info_queue)
        info_AddMessage(&device->info_queue->iface, D3D12_MESSAGE_CATEGORY_EXECUTION, D3D12_MESSAGE_SEVERITY_ERROR,
                        D3D12_MESSAGE_ID_UNKNOWN, why);
    return error;
}
