/* Mesa's software driver gives every descriptor set the memory for the most it could hold: half a gigabyte for each
 * shader-visible heap, cleared each time. So vkd3d is told of a lower limit there, and larger heaps are refused. */
#include <dlfcn.h>

#include "bed.h"

/* vkd3d keeps a few of the driver's descriptors for root parameters. */
enum { SOFTWARE_HEAP = 1 << 16, SOFTWARE_LIMIT = SOFTWARE_HEAP + 2048 };

uint32_t largest_heap = UINT32_MAX;

static PFN_vkGetPhysicalDeviceProperties2 real_get_properties;

static void lower(uint32_t *limit) { *limit = *limit < SOFTWARE_LIMIT ? *limit : SOFTWARE_LIMIT; }

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties)
{
    real_get_properties(device, properties);
    if (properties->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU)
        return;
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext) {
        if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_PROPERTIES)
            continue;
        VkPhysicalDeviceDescriptorIndexingProperties *limits = (void *)next;
        lower(&limits->maxDescriptorSetUpdateAfterBindUniformBuffers);
        lower(&limits->maxDescriptorSetUpdateAfterBindSampledImages);
        lower(&limits->maxDescriptorSetUpdateAfterBindStorageBuffers);
        lower(&limits->maxDescriptorSetUpdateAfterBindStorageImages);
        largest_heap = SOFTWARE_HEAP;
    }
}

PFN_vkVoidFunction find_vulkan_function(VkInstance instance, const char *name)
{
    static PFN_vkGetInstanceProcAddr find;
    if (!find && !(find = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr")))
        return NULL;
    PFN_vkVoidFunction function = find(instance, name);
    if (!function || strcmp(name, "vkGetPhysicalDeviceProperties2KHR"))
        return function;
    real_get_properties = (PFN_vkGetPhysicalDeviceProperties2)function;
    return (PFN_vkVoidFunction)get_properties;
}
