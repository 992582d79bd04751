/* A Vulkan layer that makes any driver pass for a discrete GPU's, and gives it faults.
 *
 * These are chosen when it is built:
 *   -DMISCOMPILE  a subgroup's exclusive sums come out inclusive
 *   -DMISSHUFFLE  lanes two apart swap with the wrong ones, which only the motion search meets
 *   -DNO_STORAGE  shaders cannot write a swapchain's images
 *   -DTRACE       no fault, but each submission, wait, copy and the like is reported on standard error
 *   -DGUARD_IMPORTS  imported host memory may be touched only from a submission to the wait for it
 *
 * These happen when a file appears in the working folder:
 *   lose-device      the device that next submits work is lost
 *   no-device        no device can be made while the file is there
 *   spoil-swapchain  the swapchain that next presents is suboptimal from then on */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>

/* Numbers from the SPIR-V specification. */
enum { OP_CONSTANT = 43, OP_GROUP_NON_UNIFORM_SHUFFLE = 345, OP_GROUP_NON_UNIFORM_SHUFFLE_XOR = 346 };
enum { HEADER_WORDS = 5, OP_GROUP_NON_UNIFORM_IADD = 349, INCLUSIVE_SCAN = 1, EXCLUSIVE_SCAN = 2 };

/* The next layer's functions. Those are the loader's own or one driver's, so one set serves all. */
static PFN_vkGetInstanceProcAddr next_instance_function;
static PFN_vkGetDeviceProcAddr next_device_function;
static PFN_vkGetPhysicalDeviceProperties next_get_properties;
static PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR next_get_capabilities;
/* The device that is in use, to look the next layer's functions up with. */
static VkDevice newest_device;
#define NEXT(name) ((PFN_##name)next_device_function(newest_device, #name))

/* A device and its queues start with the same pointer, which the loader puts there. */
#define KEY(handle) (*(void **)(handle))
static void *lost_device;
static VkSwapchainKHR spoilt_swapchain;

static void trace(const char *call) {
#ifdef TRACE
    fprintf(stderr, "vulkan call: %s\n", call);
#endif
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *instance) {
    VkLayerInstanceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_instance_function = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)next_instance_function(NULL, "vkCreateInstance");
    VkResult result = create(info, allocator, instance);
    if (result != VK_SUCCESS) return result;
    next_get_properties =
        (PFN_vkGetPhysicalDeviceProperties)next_instance_function(*instance, "vkGetPhysicalDeviceProperties");
    next_get_capabilities = (PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR)next_instance_function(
        *instance, "vkGetPhysicalDeviceSurfaceCapabilitiesKHR");
    return result;
}

static VkResult get_capabilities(VkPhysicalDevice physical, VkSurfaceKHR surface, VkSurfaceCapabilitiesKHR *found) {
    VkResult result = next_get_capabilities(physical, surface, found);
#ifdef NO_STORAGE
    found->supportedUsageFlags &= ~VK_IMAGE_USAGE_STORAGE_BIT;
#endif
    return result;
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    next_get_properties(physical, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    if (access("no-device", F_OK) == 0) return VK_ERROR_INITIALIZATION_FAILED;
    VkLayerDeviceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_device_function = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(NULL, "vkCreateDevice");
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = create(physical, info, allocator, device);
    if (result != VK_SUCCESS) return result;
    newest_device = *device;
    /* A device that was destroyed may have left its key to this one. */
    if (KEY(*device) == lost_device) lost_device = NULL;
    return result;
}

static void *imported;
static size_t imported_size;

static void protect_import(int access) {
#ifdef GUARD_IMPORTS
    if (imported) mprotect(imported, imported_size, access);
#endif
}

static VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    for (const VkImportMemoryHostPointerInfoEXT *next = info->pNext; next; next = next->pNext)
        if (next->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT) {
            trace("import");
            imported = next->pHostPointer;
            imported_size = info->allocationSize;
        }
    return NEXT(vkAllocateMemory)(device, info, allocator, memory);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos, VkFence fence) {
    if (unlink("lose-device") == 0) lost_device = KEY(queue);
    if (KEY(queue) == lost_device) return VK_ERROR_DEVICE_LOST;
    trace("submit");
    protect_import(PROT_READ | PROT_WRITE);
    return NEXT(vkQueueSubmit2)(queue, count, infos, fence);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t time) {
    trace("wait");
    VkResult result = NEXT(vkWaitForFences)(device, count, fences, all, time);
    protect_import(PROT_NONE);
    return result;
}

static VkResult create_swapchain(VkDevice device, const VkSwapchainCreateInfoKHR *info,
                                 const VkAllocationCallbacks *allocator, VkSwapchainKHR *swapchain) {
    trace("swapchain");
    spoilt_swapchain = VK_NULL_HANDLE;
    return NEXT(vkCreateSwapchainKHR)(device, info, allocator, swapchain);
}

static VkResult present(VkQueue queue, const VkPresentInfoKHR *info) {
    trace("present");
    if (unlink("spoil-swapchain") == 0) spoilt_swapchain = info->pSwapchains[0];
    VkResult result = NEXT(vkQueuePresentKHR)(queue, info);
    return result == VK_SUCCESS && info->pSwapchains[0] == spoilt_swapchain ? VK_SUBOPTIMAL_KHR : result;
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    trace("dispatch");
    NEXT(vkCmdDispatch)(commands, x, y, z);
}

static void copy_buffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                        const VkBufferCopy *regions) {
    trace("copy");
    NEXT(vkCmdCopyBuffer)(commands, from, to, count, regions);
}

static void copy_to_image(VkCommandBuffer commands, VkBuffer from, VkImage to, VkImageLayout layout, uint32_t count,
                          const VkBufferImageCopy *regions) {
    trace("copy to image");
    NEXT(vkCmdCopyBufferToImage)(commands, from, to, layout, count, regions);
}

static void copy_from_image(VkCommandBuffer commands, VkImage from, VkImageLayout layout, VkBuffer to, uint32_t count,
                            const VkBufferImageCopy *regions) {
    trace("copy from image");
    NEXT(vkCmdCopyImageToBuffer)(commands, from, layout, to, count, regions);
}

static VkResult create_shader_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                                     const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    uint32_t *code = memcpy(malloc(info->codeSize), info->pCode, info->codeSize);
#ifdef MISCOMPILE
    /* An instruction's first word holds its length and its opcode. A sum's fifth says which kind it is. */
    for (uint32_t *at = code + HEADER_WORDS; at < code + info->codeSize / 4; at += *at >> 16)
        if ((*at & 0xffff) == OP_GROUP_NON_UNIFORM_IADD && at[4] == EXCLUSIVE_SCAN) at[4] = INCLUSIVE_SCAN;
#endif
#ifdef MISSHUFFLE
    /* The header's fourth word bounds the ids. A shuffle's sixth is the id of its mask. */
    char *is_two = calloc(code[3], 1);
    for (uint32_t *at = code + HEADER_WORDS; at < code + info->codeSize / 4; at += *at >> 16) {
        if ((*at & 0xffff) == OP_CONSTANT) is_two[at[2]] = at[3] == 2;
        if ((*at & 0xffff) == OP_GROUP_NON_UNIFORM_SHUFFLE_XOR && is_two[at[5]])
            *at = (*at & ~0xffffu) | OP_GROUP_NON_UNIFORM_SHUFFLE;
    }
    free(is_two);
#endif
    VkShaderModuleCreateInfo changed = *info;
    changed.pCode = code;
    PFN_vkCreateShaderModule create = (PFN_vkCreateShaderModule)next_device_function(device, "vkCreateShaderModule");
    VkResult result = create(device, &changed, allocator, module);
    free(code);
    return result;
}

PFN_vkVoidFunction layer_device_function(VkDevice device, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)layer_device_function;
    if (!strcmp(name, "vkCreateShaderModule")) return (PFN_vkVoidFunction)create_shader_module;
    if (!strcmp(name, "vkAllocateMemory")) return (PFN_vkVoidFunction)allocate_memory;
    if (!strcmp(name, "vkQueueSubmit2")) return (PFN_vkVoidFunction)submit;
    if (!strcmp(name, "vkWaitForFences")) return (PFN_vkVoidFunction)wait_for_fences;
    if (!strcmp(name, "vkCreateSwapchainKHR")) return (PFN_vkVoidFunction)create_swapchain;
    if (!strcmp(name, "vkQueuePresentKHR")) return (PFN_vkVoidFunction)present;
    if (!strcmp(name, "vkCmdDispatch")) return (PFN_vkVoidFunction)dispatch;
    if (!strcmp(name, "vkCmdCopyBuffer")) return (PFN_vkVoidFunction)copy_buffer;
    if (!strcmp(name, "vkCmdCopyBufferToImage")) return (PFN_vkVoidFunction)copy_to_image;
    if (!strcmp(name, "vkCmdCopyImageToBuffer")) return (PFN_vkVoidFunction)copy_from_image;
    return next_device_function(device, name);
}

PFN_vkVoidFunction layer_instance_function(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)layer_instance_function;
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)create_device;
    if (!strcmp(name, "vkGetPhysicalDeviceProperties")) return (PFN_vkVoidFunction)get_properties;
    if (!strcmp(name, "vkGetPhysicalDeviceSurfaceCapabilitiesKHR")) return (PFN_vkVoidFunction)get_capabilities;
    return next_instance_function ? next_instance_function(instance, name) : NULL;
}
