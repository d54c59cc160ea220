/* ID3D12Fence. That of a removed device has reached every value. */
#include "bed.h"

#define FENCE_METHOD(result, name, ...) METHOD(result, fence, name, ID3D12Fence, ##__VA_ARGS__)

ID3D12FenceVtbl real_fence;

FENCE_METHOD(UINT64, GetCompletedValue)
{
    UINT64 value = real_fence.GetCompletedValue(self);
    return is_removed(self) ? UINT64_MAX : value;
}

FENCE_METHOD(HRESULT, SetEventOnCompletion, UINT64 value, HANDLE event)
{
    HRESULT result = begin_call(CALL_SetEventOnCompletion);
    return FAILED(result) ? result : real_fence.SetEventOnCompletion(self, is_removed(self) ? 0 : value, event);
}

FENCE_METHOD(ULONG, Release) { return release_tracked(self, (release_method)real_fence.Release); }

void patch_fence(ID3D12Fence *fence)
{
    BEGIN_PATCH(fence, ID3D12FenceVtbl)
    PATCH(fence, Release);
    PATCH(fence, GetCompletedValue);
    PATCH(fence, SetEventOnCompletion);
    END_PATCH
}
