// DirectML.h has no C form, so its one struct-returning method is a C++ virtual.
#include <wsl/winadapter.h>
#include <directx/DirectML.h>

struct Dispatchable final : IDMLDispatchable {
    HRESULT QueryInterface(REFIID, void **) override { return E_NOINTERFACE; }
    ULONG AddRef() override { return 1; }
    ULONG Release() override { return 1; }
    HRESULT GetPrivateData(REFGUID, UINT *, void *) noexcept override { return E_NOTIMPL; }
    HRESULT SetPrivateData(REFGUID, UINT, const void *) noexcept override { return E_NOTIMPL; }
    HRESULT SetPrivateDataInterface(REFGUID, IUnknown *) noexcept override { return E_NOTIMPL; }
    HRESULT SetName(PCWSTR) noexcept override { return E_NOTIMPL; }
    HRESULT GetDevice(REFIID, void **) noexcept override { return E_NOTIMPL; }
    DML_BINDING_PROPERTIES GetBindingProperties() noexcept override { return {3, 1ull << 40, 5}; }
};

Dispatchable dispatchable;
