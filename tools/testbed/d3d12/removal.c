/* Device removal. The Vulkan device lives on, so its work must end before anyone is told that it may free things. */
#include <sched.h>

#include "bed.h"

_Atomic unsigned removed_devices; /* While it is zero, no hot call needs to look up its device. */

/* The device's queues and fences, each with a reference taken, and then NULL. */
static struct object **children_of(struct object *device)
{
    size_t count = 0;
    for (struct object *object = objects; object; object = object->next)
        count++;
    struct object **children = calloc(count + 1, sizeof *children), **end = children;
    for (struct object *object = objects; object; object = object->next)
        if (object->device == device && object != device) {
            IUnknown_AddRef(object->unknown);
            *end++ = object;
        }
    return children;
}

static void drain(struct object *queue)
{
    ID3D12Device9 *device = (ID3D12Device9 *)queue->device->unknown;
    ID3D12Fence *fence;
    if (FAILED(real_device.CreateFence(device, 0, 0, &IID_ID3D12Fence, (void **)&fence)))
        abort();
    patch_fence(fence);
    real_queue.Signal((ID3D12CommandQueue *)queue->unknown, fence, 1);
    real_fence.SetEventOnCompletion(fence, 1, NULL);
    real_fence.Release(fence);
}

static void wake(struct object *fence) { real_fence.Signal((ID3D12Fence *)fence->unknown, UINT64_MAX); }

void remove_device(struct object *device, HRESULT reason)
{
    lock();
    if (device->refuses_work) {
        unlock();
        return;
    }
    removed_devices++;
    device->refuses_work = true;
    struct object **children = children_of(device), **child;
    unlock();

    for (child = children; *child; child++)
        if ((*child)->holds_up_a_queue)
            wake(*child);
    for (child = children; *child; child++)
        if ((*child)->kind == QUEUE)
            drain(*child);
    device->removed_reason = explain(device, reason, "The device has been removed.");
    for (child = children; *child; child++) {
        if ((*child)->kind == FENCE)
            wake(*child);
        IUnknown_Release((*child)->unknown);
    }
    free(children);
}

HRESULT removed_reason(struct object *device)
{
    while (device->refuses_work && !device->removed_reason)
        sched_yield();
    return device->removed_reason;
}
