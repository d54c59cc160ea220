/* The Agility SDK's entry: it checks a folder's D3D12Core.dll as Windows does, and then runs vkd3d all the same.
 * vkd3d's headers lack these two interfaces, so their slots are listed here in the order of Microsoft's d3d12.h. */
#include <stdio.h>

#include "bed.h"

#define INVALID_REDIST ((HRESULT)0x887E0003)
#define ALLOW_RETURNING_EXISTING_DEVICE 1

static const IID configuration_iid = {0x8aaf9303, 0xad25, 0x48b9, {0x9a, 0x57, 0xd9, 0xc3, 0x7e, 0x00, 0x9d, 0x9f}};
static const IID factory_iid = {0x61f307d3, 0xd34e, 0x4e7c, {0x83, 0x74, 0x3b, 0xa4, 0xde, 0x23, 0xcc, 0xcb}};

struct instance {
    void *const *vtable;
    const IID *own;
    _Atomic ULONG references;
    struct configuration configuration;
};

static WINAPI ULONG add_reference(struct instance *self) { return ++self->references; }

static WINAPI ULONG release(struct instance *self)
{
    ULONG left = --self->references;
    if (!left)
        free(self);
    return left;
}

static WINAPI HRESULT query_interface(struct instance *self, REFIID iid, void **out)
{
    *out = SAME_GUID(iid, self->own) || SAME_GUID(iid, &IID_IUnknown) ? self : NULL;
    return *out ? (add_reference(self), S_OK) : E_NOINTERFACE;
}

static HRESULT hand_over(void *const *vtable, const IID *own, uint32_t sdk_version, REFIID iid, void **out)
{
    struct instance *made = malloc(sizeof *made);
    *made = (struct instance){vtable, own, 1, {sdk_version}};
    HRESULT result = query_interface(made, iid, out);
    release(made);
    return result;
}

static WINAPI HRESULT not_implemented(void) { return E_NOTIMPL; }

static WINAPI HRESULT set_flags(struct instance *self, UINT flags)
{
    self->configuration.may_share = flags & ALLOW_RETURNING_EXISTING_DEVICE;
    return S_OK;
}

static WINAPI UINT get_flags(struct instance *self) { return self->configuration.may_share; }

static WINAPI HRESULT get_configuration_interface(struct instance *self, REFCLSID clsid, REFIID iid, void **out)
{
    bool dred = SAME_GUID(iid, &IID_ID3D12DeviceRemovedExtendedDataSettings);
    if (!SAME_GUID(clsid, dred ? &CLSID_D3D12DeviceRemovedExtendedData : &CLSID_D3D12Debug))
        return E_NOINTERFACE;
    return get_settings(&self->configuration, iid, out);
}

static WINAPI HRESULT create_device(struct instance *self, IUnknown *adapter, D3D_FEATURE_LEVEL level, REFIID iid,
                                    void **out)
{
    journal("CreateDevice %u", self->configuration.sdk_version);
    return open_device(&self->configuration, adapter, level, iid, out);
}

static bool holds_version(const char *folder, uint32_t version)
{
    char path[4096];
    snprintf(path, sizeof path, "%sD3D12Core.dll", folder);
    void *core = LoadLibraryA(path);
    const uint32_t *exported = core ? GetProcAddress(core, "D3D12SDKVersion") : NULL;
    bool matches = exported && *exported == version;
    if (core)
        FreeLibrary(core);
    return matches;
}

static WINAPI HRESULT create_device_factory(struct instance *self, UINT version, const char *folder, REFIID iid,
                                            void **out)
{
    static void *const vtable[] = {
        query_interface, add_reference, release,
        not_implemented, /* InitializeFromGlobalState */
        not_implemented, /* ApplyToGlobalState */
        set_flags, get_flags, get_configuration_interface,
        not_implemented, /* EnableExperimentalFeatures */
        create_device,
    };
    HRESULT result = begin_call(CALL_CreateDeviceFactory);
    *out = NULL;
    if (FAILED(result))
        return result;
    return holds_version(folder, version) ? hand_over(vtable, &factory_iid, version, iid, out) : INVALID_REDIST;
}

WINAPI HRESULT bed_D3D12GetInterface(REFCLSID clsid, REFIID iid, void **out)
{
    static void *const vtable[] = {
        query_interface, add_reference, release,
        not_implemented, /* SetSDKVersion */
        create_device_factory,
        not_implemented, /* FreeUnusedSDKs */
    };
    HRESULT result = begin_call(CALL_D3D12GetInterface);
    if (!out)
        return E_INVALIDARG;
    *out = NULL;
    if (FAILED(result))
        return result;
    if (!SAME_GUID(clsid, &CLSID_D3D12SDKConfiguration))
        return E_NOINTERFACE;
    return hand_over(vtable, &configuration_iid, 0, iid, out);
}
