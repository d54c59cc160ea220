// An Agility SDK's D3D12Core.dll, as far as its version goes.
#include <windows.h>

#include <directx/d3d12.h>

extern "C" __declspec(dllexport) const UINT D3D12SDKVersion = D3D12_SDK_VERSION;
