/* ID3D12Debug1 and DRED's settings. The layer is not installed unless a test says so, and it validates nothing. */
#include "bed.h"

_Atomic bool debug_layer_enabled;

static _Atomic bool installed;
static uint64_t spared; /* Devices made before the layer was installed belong to other tests. */

/* Either interface: the vtables differ, and `own` says which it is. */
struct settings {
    const void *vtable;
    const IID *own;
    struct configuration *factory;
    _Atomic ULONG references;
};

static WINAPI ULONG add_reference(struct settings *self) { return ++self->references; }

static WINAPI ULONG release(struct settings *self)
{
    ULONG left = --self->references;
    if (!left)
        free(self);
    return left;
}

static WINAPI HRESULT query_interface(struct settings *self, REFIID iid, void **out)
{
    *out = SAME_GUID(iid, self->own) || SAME_GUID(iid, &IID_IUnknown) ? self : NULL;
    return *out ? (add_reference(self), S_OK) : E_NOINTERFACE;
}

/* A new reference to a device that was made without the layer, or NULL. */
static struct object *next_victim(void)
{
    lock();
    struct object *device = objects;
    while (device && (device->kind != DEVICE || device->serial < spared || device->info_queue || device->refuses_work))
        device = device->next;
    if (device)
        IUnknown_AddRef(device->unknown);
    unlock();
    return device;
}

/* As on Windows, enabling the layer late removes the devices that there are. */
static WINAPI void enable_debug_layer(struct settings *self)
{
    journal("EnableDebugLayer");
    if (self->factory) {
        self->factory->debug = true;
        return;
    }
    debug_layer_enabled = true;
    for (struct object *device; (device = next_victim());) {
        remove_device(device, DEVICE_RESET);
        IUnknown_Release(device->unknown);
    }
}

#define SETTER(name) \
    static WINAPI void name(struct settings *self, int value) { journal(#name " %d", value); }
SETTER(SetEnableGPUBasedValidation)
SETTER(SetEnableSynchronizedCommandQueueValidation)
SETTER(SetAutoBreadcrumbsEnablement)
SETTER(SetPageFaultEnablement)
SETTER(SetWatsonDumpEnablement)

#define SLOT(name) .name = (void *)name
#define UNKNOWN_SLOTS (void *)query_interface, (void *)add_reference, (void *)release

HRESULT get_settings(struct configuration *factory, REFIID iid, void **out)
{
    static const ID3D12Debug1Vtbl debug = {UNKNOWN_SLOTS, .EnableDebugLayer = (void *)enable_debug_layer,
                                           SLOT(SetEnableGPUBasedValidation),
                                           SLOT(SetEnableSynchronizedCommandQueueValidation)};
    static const ID3D12DeviceRemovedExtendedDataSettingsVtbl dred = {
        UNKNOWN_SLOTS, SLOT(SetAutoBreadcrumbsEnablement), SLOT(SetPageFaultEnablement), SLOT(SetWatsonDumpEnablement)};
    struct settings made = {&debug, &IID_ID3D12Debug1, factory, 1};

    if (out)
        *out = NULL;
    if (SAME_GUID(iid, &IID_ID3D12DeviceRemovedExtendedDataSettings))
        made.vtable = &dred, made.own = &IID_ID3D12DeviceRemovedExtendedDataSettings;
    else if (!installed)
        return SDK_COMPONENT_MISSING;
    else if (SAME_GUID(iid, &IID_ID3D12Debug))
        made.own = &IID_ID3D12Debug;
    else if (!SAME_GUID(iid, &IID_ID3D12Debug1))
        return E_NOINTERFACE;
    if (!out)
        return S_FALSE;
    *out = memcpy(malloc(sizeof made), &made, sizeof made);
    return S_OK;
}

WINAPI HRESULT bed_D3D12GetDebugInterface(REFIID iid, void **out) { return get_settings(NULL, iid, out); }

WINAPI void BedInstallDebugLayer(BOOL install)
{
    lock();
    installed = install;
    debug_layer_enabled = false;
    spared = devices_made;
    unlock();
}
