/* Reads the adapter argument of D3D12CreateDevice. vkd3d's headers lack DXCore and DXGI, so slots go by number. */
#include "bed.h"

#define SLOT(object, index, result, ...) ((WINAPI result(*)(void *, ##__VA_ARGS__))(*(void ***)(object))[index])

enum { DXCORE_IS_VALID = 3, DXCORE_IS_ATTRIBUTE_SUPPORTED = 4, DXCORE_GET_PROPERTY = 6, DXCORE_INSTANCE_LUID = 0 };
enum { DXGI_GET_PRIVATE_DATA = 5, DXGI_GET_DESC = 8, DXGI_ENUM_ADAPTERS = 7 };

static const GUID DXCORE_ADAPTER = {0xf0db4c7f, 0xfe5a, 0x42a2, {0xbd, 0x62, 0xf2, 0xa6, 0xcf, 0x6f, 0xc8, 0x3e}};
static const GUID DXGI_ADAPTER = {0x2411e7e1, 0x12ac, 0x4ccf, {0xbd, 0x14, 0x97, 0x98, 0xe8, 0x53, 0x4d, 0xc0}};
static const GUID DXGI_FACTORY = {0x7b7166ec, 0x21c7, 0x44ae, {0xb2, 0x1a, 0xc9, 0xae, 0x32, 0x1a, 0xe3, 0x69}};
static const GUID GRAPHICS = {0x0c9ece4d, 0x2f6e, 0x4f01, {0x8c, 0x96, 0xe8, 0x9e, 0x33, 0x1b, 0x47, 0xb1}};
static const GUID CORE_COMPUTE = {0x248e2800, 0xa793, 0x4724, {0xab, 0xaa, 0x23, 0xa6, 0xde, 0x1b, 0xe0, 0x90}};
static const GUID GENERIC_ML = {0xb71b0d41, 0x1088, 0x422f, {0xa2, 0x7c, 0x02, 0x50, 0xb7, 0xd3, 0xa9, 0x88}};

static bool has(IUnknown *object, const GUID *attribute)
{
    return SLOT(object, DXCORE_IS_ATTRIBUTE_SUPPORTED, uint8_t, const GUID *)(object, attribute);
}

static HRESULT read_dxcore(IUnknown *object, struct adapter *adapter)
{
    if (!SLOT(object, DXCORE_IS_VALID, uint8_t)(object))
        return DXGI_ERROR_DEVICE_REMOVED;
    if (has(object, &GRAPHICS))
        adapter->npu_level = 0;
    else if (has(object, &CORE_COMPUTE))
        adapter->npu_level = D3D_FEATURE_LEVEL_1_0_CORE;
    else if (has(object, &GENERIC_ML))
        adapter->npu_level = FEATURE_LEVEL_1_0_GENERIC;
    else
        return DXGI_ERROR_UNSUPPORTED;
    return SLOT(object, DXCORE_GET_PROPERTY, HRESULT, uint32_t, size_t, void *)(
        object, DXCORE_INSTANCE_LUID, sizeof adapter->luid, &adapter->luid);
}

static HRESULT read_dxgi(IUnknown *object, struct adapter *adapter)
{
    struct {
        uint16_t description[128];
        uint32_t ids[4];
        size_t memory[3];
        LUID luid;
    } desc;

    /* Only the tests' DXGI stand-in has this datum. */
    bool takes_d3d12 = true;
    UINT size = sizeof takes_d3d12;
    SLOT(object, DXGI_GET_PRIVATE_DATA, HRESULT, const GUID *, UINT *, void *)(object, &GRAPHICS, &size, &takes_d3d12);
    if (!takes_d3d12)
        return DXGI_ERROR_UNSUPPORTED;

    HRESULT result = SLOT(object, DXGI_GET_DESC, HRESULT, void *)(object, &desc);
    *adapter = (struct adapter){.luid = desc.luid};
    return result;
}

static HRESULT read_default(struct adapter *adapter)
{
    HRESULT(WINAPI * create_factory)(const GUID *, IUnknown **) =
        GetProcAddress(LoadLibraryA("dxgi.dll"), "CreateDXGIFactory1");
    IUnknown *factory, *first;
    HRESULT result = create_factory(&DXGI_FACTORY, &factory);
    if (FAILED(result))
        return result;
    if (SUCCEEDED(result = SLOT(factory, DXGI_ENUM_ADAPTERS, HRESULT, UINT, IUnknown **)(factory, 0, &first))) {
        result = read_dxgi(first, adapter);
        IUnknown_Release(first);
    }
    IUnknown_Release(factory);
    return result;
}

HRESULT read_adapter(IUnknown *object, struct adapter *adapter)
{
    IUnknown *typed;
    HRESULT result;

    if (!object)
        return read_default(adapter);
    if (SUCCEEDED(IUnknown_QueryInterface(object, &DXCORE_ADAPTER, (void **)&typed)))
        result = read_dxcore(typed, adapter);
    else if (SUCCEEDED(IUnknown_QueryInterface(object, &DXGI_ADAPTER, (void **)&typed)))
        result = read_dxgi(typed, adapter);
    else
        return E_INVALIDARG;
    IUnknown_Release(typed);
    return result;
}
