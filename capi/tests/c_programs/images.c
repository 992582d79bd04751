/* A frame decoded into the program's own image, and coded again from there, must have the bytes that the
 * same steps give in memory. */

#include <vulkan/vulkan.h>

#include <ondine.h>

#include "check.h"

enum { WIDTH = 160, HEIGHT = 90 };

static uint8_t pixels[HEIGHT * WIDTH * 4];

static OndineVulkanDevice open_device(void) {
    OndineVulkanDevice own = {.get_instance_proc_addr = vkGetInstanceProcAddr};
    const char *layer = "VK_LAYER_KHRONOS_validation";
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
        .enabledLayerCount = 1,
        .ppEnabledLayerNames = &layer,
    };
    FAILS(ondine_vulkan_check(&own), NULL, "instance");
    OK(vkCreateInstance(&instance, NULL, &own.instance));
    CHECK(vkEnumeratePhysicalDevices(own.instance, &(uint32_t){1}, &own.physical_device) >= 0);
    OK(ondine_vulkan_check(&own));

    VkPhysicalDeviceVulkan11Features from_1_1 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
    VkPhysicalDeviceVulkan12Features from_1_2 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .pNext = &from_1_1,
        .timelineSemaphore = VK_TRUE,
    };
    VkPhysicalDeviceVulkan13Features from_1_3 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .pNext = &from_1_2,
    };
    FAILS(ondine_vulkan_enable_features(&from_1_1, NULL, &from_1_3), NULL, "from_1_2");
    OK(ondine_vulkan_enable_features(&from_1_1, &from_1_2, &from_1_3));
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueCount = 1,
        .pQueuePriorities = &(float){1},
    };
    VkDeviceCreateInfo device = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &from_1_3,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
    };
    OK(vkCreateDevice(own.physical_device, &device, NULL, &own.device));
    vkGetDeviceQueue(own.device, 0, 0, &own.queue);
    return own;
}

static OndineImage make_image(VkDevice device, VkDeviceMemory *memory) {
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_B8G8R8A8_UNORM,
        .extent = {WIDTH, HEIGHT, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_SAMPLED_BIT,
    };
    OndineImage image = {.format = info.format, .extent = {WIDTH, HEIGHT}, .usage = info.usage};
    VkMemoryRequirements needs;
    OK(vkCreateImage(device, &info, NULL, &image.image));
    vkGetImageMemoryRequirements(device, image.image, &needs);
    VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> allocation.memoryTypeIndex & 1)) allocation.memoryTypeIndex++;
    OK(vkAllocateMemory(device, &allocation, NULL, memory));
    OK(vkBindImageMemory(device, image.image, *memory, 0));
    image.final_layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    return image;
}

static VkSemaphore make_timeline(VkDevice device) {
    VkSemaphoreTypeCreateInfo kind = {
        .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
        .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE,
    };
    VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &kind};
    VkSemaphore timeline;
    OK(vkCreateSemaphore(device, &info, NULL, &timeline));
    return timeline;
}

static VkCommandBuffer begin(VkDevice device, VkCommandPool *pool) {
    VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    OK(vkCreateCommandPool(device, &info, NULL, pool));
    VkCommandBufferAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = *pool,
        .commandBufferCount = 1,
    };
    VkCommandBufferBeginInfo start = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    OK(vkAllocateCommandBuffers(device, &allocation, &commands));
    OK(vkBeginCommandBuffer(commands, &start));
    return commands;
}

static void submit_and_wait(VkQueue queue, VkCommandBuffer commands) {
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    OK(vkEndCommandBuffer(commands));
    OK(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
    OK(vkQueueWaitIdle(queue));
}

static void draw(size_t steps) {
    for (size_t i = 0; i < sizeof pixels; i++) {
        size_t x = i / 4 % WIDTH + 3 * steps, y = i / 4 / WIDTH;
        pixels[i] = (uint8_t)(i % 4 * 40 + x / 2 + (x / 5 * 7 + y / 3 * 11) % 23);
    }
}

/* Moving pictures are coded in memory, decoded from their fragments into the image, and coded again from
 * there. With an interval of 1, the encoders are those of the stream that `config` names. */
static void predict(OndineContext *gpu, OndineContext *cpu, OndineEncoderConfig config, uint32_t interval,
                    OndineImage image) {
    OndineEncoder *original, *from_image, *from_memory;
    OndineDecoder *to_image, *to_memory;
    OndineParameters parameters;
    OndinePlane plane = {pixels, sizeof pixels, WIDTH * 4};
    OndineWork submitted = {0};
    config.packet_size = 500;
    OK(ondine_encoder_create_with_keyframes(cpu, &config, interval, &original));
    OK(ondine_encoder_create_with_keyframes(gpu, &config, interval, &from_image));
    OK(ondine_encoder_create_with_keyframes(cpu, &config, interval, &from_memory));
    OK(ondine_encoder_parameters(original, &parameters));
    OK(ondine_decoder_create_for_images(gpu, &parameters, 2, &to_image));
    OK(ondine_decoder_create(cpu, &parameters, &to_memory));
    for (size_t number = 0; number < 4; number++) {
        OndineFrame frame, expected;
        bool is_key;
        draw(number);
        OK(ondine_encoder_encode(original, &plane, 1, &frame));
        OK(ondine_encoder_confirm(original, number));
        OK(ondine_decoder_decode_fragments(to_image, frame.tag, frame.packets, frame.packet_count));
        OK(ondine_decoder_decode(to_memory, frame.data, frame.size));
        /* The next frame is predicted from this one, although it is never written. */
        if (number == 1) continue;

        OK(ondine_decoder_write_image(to_image, &image, 1, &submitted));
        OK(ondine_encoder_encode_image(from_image, &image, 1, &submitted));
        OK(ondine_encoder_collect(from_image, &frame));
        OK(ondine_decoder_read(to_memory, config.layout, &(OndineTargetPlane){pixels, sizeof pixels, WIDTH * 4}, 1));
        OK(ondine_encoder_encode(from_memory, &plane, 1, &expected));
        CHECK(frame.size == expected.size && !memcmp(frame.data, expected.data, frame.size));
        OK(ondine_is_key_frame(frame.data, frame.size, &is_key));
        CHECK(is_key == (number == 0));
        OK(ondine_encoder_confirm(from_image, frame.number));
        OK(ondine_encoder_confirm(from_memory, frame.number));
    }
    ondine_encoder_destroy(original);
    ondine_encoder_destroy(from_image);
    ondine_encoder_destroy(from_memory);
    ondine_decoder_destroy(to_image);
    ondine_decoder_destroy(to_memory);
}

int main(void) {
    OndineVulkanDevice own = open_device(), wrong = own;
    OndineContext *gpu, *cpu;
    wrong.queue_family = 99;
    FAILS(ondine_context_borrow(&wrong, &gpu), DEVICE, "family 99");
    wrong.device = VK_NULL_HANDLE;
    FAILS(ondine_context_borrow(&wrong, &gpu), NULL, "device");
    OK(ondine_context_borrow(&own, &gpu));
    OK(ondine_context_open(ONDINE_BACKEND_CPU, NULL, 1, &cpu));

    OndineEncoderConfig config = {
        .format = {WIDTH, HEIGHT, 8, ONDINE_SAMPLING_420, ondine_colour_srgb()},
        .layout = ONDINE_LAYOUT_BGRA,
        .budget = 4000,
    };
    OndineEncoder *from_image, *from_memory;
    OndineDecoder *to_image, *to_memory;
    OndineParameters parameters;
    OK(ondine_encoder_create(gpu, &config, &from_image));
    OK(ondine_encoder_create(cpu, &config, &from_memory));
    OK(ondine_encoder_parameters(from_image, &parameters));
    FAILS(ondine_decoder_create_for_images(cpu, &parameters, 1, &to_image), UNSUPPORTED, "gpu back end");
    FAILS(ondine_decoder_create_for_images(gpu, &parameters, 0, &to_image), ARGUMENT, "in flight");
    OK(ondine_decoder_create_for_images(gpu, &parameters, 2, &to_image));
    OK(ondine_decoder_create(cpu, &parameters, &to_memory));

    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i % 4 * 60 + i % 640 / 9 + i / 999);
    OndinePlane plane = {pixels, sizeof pixels, WIDTH * 4};
    OndineFrame frame, expected;
    OK(ondine_encoder_encode(from_memory, &plane, 1, &frame));
    OK(ondine_decoder_decode(to_image, frame.data, frame.size));
    OK(ondine_decoder_decode(to_memory, frame.data, frame.size));
    OK(ondine_decoder_read(to_memory, config.layout, &(OndineTargetPlane){pixels, sizeof pixels, WIDTH * 4}, 1));
    OK(ondine_encoder_encode(from_memory, &plane, 1, &expected));

    VkDeviceMemory memory;
    VkCommandPool pool;
    VkSemaphore timeline = make_timeline(own.device);
    OndineImage image = make_image(own.device, &memory), unfit = image;
    OndineWork writing = {.signal_semaphore = timeline, .signal_value = 1};
    OndineWork reading = {VK_NULL_HANDLE, timeline, 1, timeline, 2};
    unfit.format = VK_FORMAT_D32_SFLOAT;
    FAILS(ondine_decoder_write_image(to_image, &unfit, 1, &writing), IMAGE, "D32_SFLOAT");
    FAILS(ondine_encoder_encode_image(from_image, &unfit, 1, &reading), IMAGE, "D32_SFLOAT");
    FAILS(ondine_encoder_encode_image(from_image, NULL, 1, &reading), NULL, "images");
    FAILS(ondine_decoder_write_image(to_image, &image, 1, NULL), NULL, "work");
    FAILS(ondine_encoder_collect(from_image, &frame), ORDER, "no frame");

    VkSemaphoreWaitInfo reached = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &timeline, &reading.signal_value};
    OK(ondine_decoder_write_image(to_image, &image, 1, &writing));
    image.layout = image.final_layout;
    OK(ondine_encoder_encode_image(from_image, &image, 1, &reading));
    OK(ondine_encoder_collect(from_image, &frame));
    OK(vkWaitSemaphores(own.device, &reached, 300000000000));
    CHECK(frame.size == expected.size && !memcmp(frame.data, expected.data, frame.size));

    OndineWork recorded = {.command_buffer = begin(own.device, &pool)};
    OK(ondine_decoder_write_image(to_image, &image, 1, &recorded));
    OK(ondine_encoder_encode_image(from_image, &image, 1, &recorded));
    FAILS(ondine_encoder_collect(from_image, &frame), ORDER, "submit");
    FAILS(ondine_encoder_encode_image(from_image, &image, 1, &recorded), ORDER, "under way");
    submit_and_wait(own.queue, recorded.command_buffer);
    OK(ondine_encoder_collect(from_image, &frame));
    CHECK(frame.size == expected.size && !memcmp(frame.data, expected.data, frame.size));
    OK(ondine_encoder_discard(from_image));

    predict(gpu, cpu, config, 10, image);
    config.rate = ONDINE_RATE_STREAM;
    predict(gpu, cpu, config, 1, image);

    /* Contexts may go first. The layer reports anything left on the device, or destroyed twice. */
    ondine_context_destroy(gpu);
    ondine_context_destroy(cpu);
    ondine_encoder_destroy(from_image);
    ondine_encoder_destroy(from_memory);
    ondine_decoder_destroy(to_image);
    ondine_decoder_destroy(to_memory);
    vkDestroyCommandPool(own.device, pool, NULL);
    vkDestroySemaphore(own.device, timeline, NULL);
    vkDestroyImage(own.device, image.image, NULL);
    vkFreeMemory(own.device, memory, NULL);
    vkDestroyDevice(own.device, NULL);
    vkDestroyInstance(own.instance, NULL);
    puts("passed");
}
