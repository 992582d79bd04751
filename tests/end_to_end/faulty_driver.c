/* A Vulkan layer that makes any driver pass for a discrete GPU's. Built with -DMISCOMPILE, it also
 * gives that driver a compiler bug: a subgroup's exclusive sums come out inclusive. Built with
 * -DMISSHUFFLE it has another, which only the motion search meets: lanes swap with the wrong ones. */
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

/* Numbers from the SPIR-V specification. */
enum { OP_GROUP_NON_UNIFORM_SHUFFLE = 345, OP_GROUP_NON_UNIFORM_SHUFFLE_XOR = 346 };
enum { HEADER_WORDS = 5, OP_GROUP_NON_UNIFORM_IADD = 349, INCLUSIVE_SCAN = 1, EXCLUSIVE_SCAN = 2 };

/* The next layer's functions. Those are the loader's own or one driver's, so one set serves all. */
static PFN_vkGetInstanceProcAddr next_instance_function;
static PFN_vkGetDeviceProcAddr next_device_function;
static PFN_vkGetPhysicalDeviceProperties next_get_properties;

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *instance) {
    VkLayerInstanceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_instance_function = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)next_instance_function(NULL, "vkCreateInstance");
    VkResult result = create(info, allocator, instance);
    if (result == VK_SUCCESS)
        next_get_properties =
            (PFN_vkGetPhysicalDeviceProperties)next_instance_function(*instance, "vkGetPhysicalDeviceProperties");
    return result;
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    next_get_properties(physical, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkLayerDeviceCreateInfo *link = (void *)info->pNext;
    while (link->sType != VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    next_device_function = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(NULL, "vkCreateDevice");
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    return create(physical, info, allocator, device);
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
    for (uint32_t *at = code + HEADER_WORDS; at < code + info->codeSize / 4; at += *at >> 16)
        if ((*at & 0xffff) == OP_GROUP_NON_UNIFORM_SHUFFLE_XOR) *at = (*at & ~0xffffu) | OP_GROUP_NON_UNIFORM_SHUFFLE;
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
    return next_device_function(device, name);
}

PFN_vkVoidFunction layer_instance_function(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (PFN_vkVoidFunction)layer_instance_function;
    if (!strcmp(name, "vkCreateInstance")) return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (PFN_vkVoidFunction)create_device;
    if (!strcmp(name, "vkGetPhysicalDeviceProperties")) return (PFN_vkVoidFunction)get_properties;
    return next_instance_function ? next_instance_function(instance, name) : NULL;
}
