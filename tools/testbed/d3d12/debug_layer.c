/* ID3D12Debug. The layer is not installed unless a test says so, and it validates nothing. */
#include "bed.h"

_Atomic bool debug_layer_enabled;

static _Atomic bool installed;
static uint64_t spared; /* Devices made before the layer was installed belong to other tests. */

static WINAPI HRESULT query_interface(ID3D12Debug *self, REFIID iid, void **out)
{
    *out = SAME_GUID(iid, &IID_ID3D12Debug) || SAME_GUID(iid, &IID_IUnknown) ? self : NULL;
    return *out ? S_OK : E_NOINTERFACE;
}

static WINAPI ULONG never_freed(ID3D12Debug *self) { return 1; }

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
static WINAPI void enable_debug_layer(ID3D12Debug *self)
{
    debug_layer_enabled = true;
    for (struct object *device; (device = next_victim());) {
        remove_device(device, DEVICE_RESET);
        IUnknown_Release(device->unknown);
    }
}

WINAPI HRESULT bed_D3D12GetDebugInterface(REFIID iid, void **out)
{
    static ID3D12DebugVtbl vtable = {query_interface, never_freed, never_freed, enable_debug_layer};
    static ID3D12Debug debug = {&vtable};
    void *unwanted;

    if (!out)
        out = &unwanted;
    *out = NULL;
    return installed ? query_interface(&debug, iid, out) : SDK_COMPONENT_MISSING;
}

WINAPI void BedInstallDebugLayer(BOOL install)
{
    lock();
    installed = install;
    debug_layer_enabled = false;
    spared = devices_made;
    unlock();
}
