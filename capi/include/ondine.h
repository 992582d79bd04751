/* Ondine, a low-latency GPU wavelet video codec.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Include <vulkan/vulkan.h> first to get the functions that take Vulkan handles.
 *
 * A function that can fail returns a status, and ondine_last_error() gives the cause and the cure.
 * A null pointer is an error, except where a comment allows it and in the destroy functions.
 * Any thread may use a context at any time. Other objects take one thread at a time.
 */

#ifndef ONDINE_H
#define ONDINE_H

/* Generated from capi/src. To update it: ONDINE_UPDATE_HEADER=1 cargo test -p ondine-capi */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes in `OndineParameters`.
#define ONDINE_PARAMETERS_SIZE 52

// What came of a call.
typedef enum {
  // It worked.
  ONDINE_OK = 0,
  // A pointer or a Vulkan handle is null.
  ONDINE_ERROR_NULL = 1,
  // A number means nothing, or lies outside its limits.
  ONDINE_ERROR_ARGUMENT = 2,
  // A plane is missing, or its size or stride is too small.
  ONDINE_ERROR_SHORT_BUFFER = 3,
  // The budget is below `ondine_minimum_budget`.
  ONDINE_ERROR_BUDGET = 4,
  // The build, the back end or the syntax cannot do this, or the frame needs a newer library.
  ONDINE_ERROR_UNSUPPORTED = 5,
  // The bytes are not a whole, valid frame, or the frame that it is predicted from is missing.
  ONDINE_ERROR_DAMAGED = 6,
  // The frame belongs to a stream with other parameters. Make a new decoder.
  ONDINE_ERROR_FORMAT_CHANGED = 7,
  // An image has the wrong format, size, usage or layout.
  ONDINE_ERROR_IMAGE = 8,
  // The call comes too early: a frame is still under way, or none is ready.
  ONDINE_ERROR_ORDER = 9,
  // There is no such device, or it lacks a feature, or its driver fails.
  ONDINE_ERROR_DEVICE = 10,
  // The device was lost. Destroy the context and all that was made from it.
  ONDINE_ERROR_DEVICE_LOST = 11,
  // The device is out of memory.
  ONDINE_ERROR_OUT_OF_MEMORY = 12,
  // A bug in the library. Destroy the object that the call was about.
  ONDINE_ERROR_INTERNAL = 13,
} OndineStatus;

// Gathers a PyroWave stream's packets, which may be lost, repeated or out of order.
typedef struct OndineAssembler OndineAssembler;

// An open back end. Its encoders and decoders may outlive it.
typedef struct OndineContext OndineContext;

// Turns the frames of one stream, or what arrived of them, into pictures.
typedef struct OndineDecoder OndineDecoder;

// Turns pictures of one format and layout into frames.
typedef struct OndineEncoder OndineEncoder;

// How samples become light, in the numbers of ITU-T H.273.
typedef struct {
  // 0 for limited range, 1 for full.
  uint8_t full_range;
  // 1 is BT.709, 5 and 6 are BT.601, and 9 is BT.2020. Also 4 and 7.
  uint8_t matrix;
  // 1 is BT.709, 2 unspecified, 9 BT.2020.
  uint8_t primaries;
  // 1 is BT.709, 2 unspecified, 13 sRGB, 16 PQ, 18 HLG.
  uint8_t transfer;
  // Where chroma lies: 0 is left, 1 centre, 2 top left, and so on to 5.
  uint8_t siting;
} OndineColour;

// How frames are written.
typedef uint32_t OndineSyntax;

// Which planes are coded.
typedef uint32_t OndineSampling;

// Everything about a picture but its samples.
typedef struct {
  // From 1 to 16384, with an area of at most 8192x4320.
  uint32_t width;
  uint32_t height;
  // Bits in a sample, from 8 to 16.
  uint32_t depth;
  OndineSampling sampling;
  OndineColour colour;
} OndineFormat;

// All that a decoder needs to know about a stream. The bytes can be sent as they are.
typedef struct {
  uint8_t bytes[ONDINE_PARAMETERS_SIZE];
} OndineParameters;

// Where the work runs. Every back end gives the same bytes and the same pixels.
typedef uint32_t OndineBackend;

// How samples lie in memory. One takes a byte at depth 8, and otherwise a little-endian `uint16_t`.
// The RGB layouts are full range, and go with any sampling.
typedef uint32_t OndineLayout;

// What decides a frame's size.
typedef uint32_t OndineRate;

// What an encoder is made from.
typedef struct {
  OndineSyntax syntax;
  OndineFormat format;
  // Of the planes or images that it will be given.
  OndineLayout layout;
  OndineRate rate;
  // From 1 to 100, or 0 for one that keeps every plane above 40 dB.
  uint32_t quality;
  // The most bytes that a frame will ever be allowed.
  size_t budget;
  // If not 0, frames also come cut into packets of up to this size.
  size_t packet_size;
} OndineEncoderConfig;

// One plane to read.
typedef struct {
  const uint8_t *data;
  // The bytes at `data`. The last row needs no padding after it.
  size_t size;
  // Bytes from the start of one row to the start of the next.
  size_t stride;
} OndinePlane;

// A place in a frame where decoding can start.
typedef struct {
  // Bytes from the start of the frame.
  uint32_t offset;
  // What `OndineFragment` calls `first_tile`. It means something only to a decoder, which needs all
  // of its 32 bits.
  uint32_t tile;
} OndineBoundary;

// Bytes of a frame that travel together. They start at a boundary and may end anywhere.
typedef struct {
  const uint8_t *data;
  size_t size;
  uint32_t first_tile;
} OndineFragment;

// A coded frame. What it points to lasts until its encoder starts another or is destroyed.
typedef struct {
  const uint8_t *data;
  size_t size;
  // How many leading bytes hold the coarsest levels, whose loss hurts most.
  size_t coarse_size;
  // Every boundary, in order.
  const OndineBoundary *boundaries;
  size_t boundary_count;
  // The frame cut at boundaries, if `packet_size` was set. A tile larger than that goes alone.
  // In PyroWave's syntax, their bytes are the packets of that format.
  const OndineFragment *packets;
  size_t packet_count;
  // What `ondine_encoder_confirm` takes, in a stream.
  uint64_t number;
  // What must reach the decoder with any fragment.
  uint16_t tag;
} OndineFrame;

// One plane to write.
typedef struct {
  uint8_t *data;
  // The bytes at `data`. The last row needs no padding after it.
  size_t size;
  // Bytes from the start of one row to the start of the next.
  size_t stride;
} OndineTargetPlane;

// Bytes that someone else owns.
typedef struct {
  const uint8_t *data;
  size_t size;
} OndineBytes;

#if defined(VK_VERSION_1_3)
// The caller's device. The instance is for Vulkan 1.3 or later, and the queue can compute.
typedef struct {
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  VkQueue queue;
  uint32_t queue_family;
} OndineVulkanDevice;
#endif

#if defined(VK_VERSION_1_3)
// One layer of a 2D image with one sample a pixel, at its first mip level.
typedef struct {
  VkImage image;
  // As the image was made.
  VkFormat format;
  // As the image was made. A smaller picture lies at its top left.
  VkExtent2D extent;
  // As the image was made. Encoding needs `SAMPLED` or `TRANSFER_SRC`, and decoding `TRANSFER_DST`.
  VkImageUsageFlags usage;
  uint32_t layer;
  // Its layout when the work starts.
  VkImageLayout layout;
  // The layout that the work leaves it in.
  VkImageLayout final_layout;
} OndineImage;
#endif

#if defined(VK_VERSION_1_3)
// How work on images reaches the device. Neither way waits for it. It comes after all earlier work on
// the queue and before all later work.
typedef struct {
  // If set, the work is recorded here, outside any render pass, for the context's queue. It replaces
  // the bound compute pipeline and the push constants, and to sample an image also the descriptor sets
  // that are bound for compute. If null, the work is submitted to that queue.
  VkCommandBuffer command_buffer;
  // Null, or what submitted work waits for.
  VkSemaphore wait_semaphore;
  uint64_t wait_value;
  // Null, or what submitted work signals.
  VkSemaphore signal_semaphore;
  uint64_t signal_value;
} OndineWork;
#endif

// Ondine's own, which takes the fewest bytes.
#define ONDINE_SYNTAX_ONDINE 0

// PyroWave version 1, for 4:2:0 of even size and 4:4:4.
#define ONDINE_SYNTAX_PYROWAVE 1

// Luma alone.
#define ONDINE_SAMPLING_GREY 0

// YCbCr with chroma halved across and down. Halved sides round up.
#define ONDINE_SAMPLING_420 1

// YCbCr with chroma halved across.
#define ONDINE_SAMPLING_422 2

// YCbCr at full size.
#define ONDINE_SAMPLING_444 3

// Full-range RGB, which lossless frames and still screens keep exactly.
#define ONDINE_SAMPLING_RGB 4

// The sampling's own planes, with values in the low bits.
#define ONDINE_LAYOUT_PLANAR 0

// Y, then Cb and Cr interleaved, with values in the high bits: NV12, P010 and their kin.
#define ONDINE_LAYOUT_SEMI_PLANAR 1

// Planes of R, G and B, with values in the low bits.
#define ONDINE_LAYOUT_PLANAR_RGB 2

// R, G, B and alpha, with values in the low bits. Alpha is ignored, and comes back opaque.
#define ONDINE_LAYOUT_RGBA 3

// The same with B first.
#define ONDINE_LAYOUT_BGRA 4

// R, G and B for each pixel, with values in the low bits.
#define ONDINE_LAYOUT_RGB 5

// The same with B first.
#define ONDINE_LAYOUT_BGR 6

// A little-endian `uint32_t` for each pixel, at depth 10: R in its low ten bits, then G, then B.
#define ONDINE_LAYOUT_RGB10 7

// The same with B in the low bits.
#define ONDINE_LAYOUT_BGR10 8

// A real GPU if one works, and otherwise the CPU.
#define ONDINE_BACKEND_AUTO 0

// Vulkan, even through a software driver.
#define ONDINE_BACKEND_GPU 1

// SIMD code on the CPU.
#define ONDINE_BACKEND_CPU 2

// The slow scalar code that the others are tested against.
#define ONDINE_BACKEND_REFERENCE 3

// At most `budget` bytes, everything included.
#define ONDINE_RATE_BUDGET 0

// As many bytes as `quality` takes.
#define ONDINE_RATE_QUALITY 1

// As many bytes as the very samples take. Ondine's syntax only.
#define ONDINE_RATE_LOSSLESS 2

// At most `budget` bytes, for one decoder that confirms frames. Frames are predicted only from those that
// it has confirmed, and still areas become exact if the budget holds a block; 10 kB holds any. Ondine's
// syntax only.
#define ONDINE_RATE_STREAM 3

// The same with no motion search. Whatever changes is coded afresh, in less time and more bytes.
#define ONDINE_RATE_INDEPENDENT_STREAM 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *ondine_version(void);

// The cause and the cure of this thread's last failure, in UTF-8. It lasts until the next one.
const char *ondine_last_error(void);

// Ordinary HD video.
OndineColour ondine_colour_bt709(void);

// Screens and still pictures.
OndineColour ondine_colour_srgb(void);

// HDR10 video.
OndineColour ondine_colour_hdr10(void);

// The least budget for a frame, at any rate that has one. It holds little more than the header.
OndineStatus ondine_minimum_budget(OndineSyntax syntax, const OndineFormat *format, size_t *budget);

// Reads the parameters at the start of an Ondine frame.
OndineStatus ondine_parameters_parse(const uint8_t *data,
                                     size_t size,
                                     OndineParameters *parameters);

// Says whether decoding can start at a frame of either syntax. It reads only the header, so the answer
// for a damaged frame may be wrong.
OndineStatus ondine_is_key_frame(const uint8_t *data,
                                 size_t size,
                                 bool *is_key);

// Reads the header in a PyroWave frame or packet. That has no depth, so `depth` is the one to decode to.
OndineStatus ondine_parameters_parse_pyrowave(const uint8_t *data,
                                              size_t size,
                                              uint32_t depth,
                                              OndineParameters *parameters);

// The format of a stream's pictures.
OndineStatus ondine_parameters_format(const OndineParameters *parameters, OndineFormat *format);

// Opens a back end. `device` is null, or picks a GPU by its number or a part of its name. `threads` is
// how many the CPU back end starts, or zero for one a core.
OndineStatus ondine_context_open(OndineBackend backend,
                                 const char *device,
                                 size_t threads,
                                 OndineContext **context);

// Which back end and device a context is, for as long as it lives. It is empty for null.
const char *ondine_context_name(const OndineContext *context);

// Frees a context.
void ondine_context_destroy(OndineContext *context);

// Makes an encoder, and allocates its memory. Unless it is for a stream, each frame decodes alone.
OndineStatus ondine_encoder_create(const OndineContext *context,
                                   const OndineEncoderConfig *config,
                                   OndineEncoder **encoder);

// Makes an encoder for a file. Every `interval`th frame, from the first, is a key frame, and each of the
// others is predicted from the frame before, so they must all be decoded in order. An interval of 1 gives
// `ondine_encoder_create`. Any other needs Ondine's syntax, and a rate that is not a stream's.
OndineStatus ondine_encoder_create_with_keyframes(const OndineContext *context,
                                                  const OndineEncoderConfig *config,
                                                  uint32_t interval,
                                                  OndineEncoder **encoder);

// The parameters of an encoder's stream.
OndineStatus ondine_encoder_parameters(const OndineEncoder *encoder, OndineParameters *parameters);

// Changes the budget of the frames to come, up to the one that the encoder was made with.
OndineStatus ondine_encoder_set_budget(OndineEncoder *encoder, size_t budget);

// Takes planes and images of this format from now on, and scales them to the one that is coded. It may
// differ from that in size, by any ratio, and in how its chroma is subsampled. The stream goes on as it
// was. With images, call it while no frame is under way.
OndineStatus ondine_encoder_set_source_format(OndineEncoder *encoder,
                                              const OndineFormat *format);

// Makes the next frame a key frame, and counts the interval from there. It has no effect on a stream.
// With images, call it while no frame is under way.
OndineStatus ondine_encoder_request_keyframe(OndineEncoder *encoder);

// Codes a picture in memory, which has as many planes as the encoder's layout.
OndineStatus ondine_encoder_encode(OndineEncoder *encoder,
                                   const OndinePlane *planes,
                                   size_t plane_count,
                                   OndineFrame *frame);

// Tells a stream's encoder that its decoder has decoded all of a frame. Confirmations may be lost, late
// or repeated, but the decoder must never go back to an older frame.
// Pass on each one, since only some frames can be predicted from.
OndineStatus ondine_encoder_confirm(OndineEncoder *encoder,
                                    uint64_t number);

// Whether a stream's decoder is known to hold the last picture exactly, so that nothing need be sent
// until the picture changes.
OndineStatus ondine_encoder_settled(const OndineEncoder *encoder,
                                    bool *settled);

// Frees an encoder, once the work that it submitted has ended.
void ondine_encoder_destroy(OndineEncoder *encoder);

// Makes a decoder, and allocates its memory.
OndineStatus ondine_decoder_create(const OndineContext *context,
                                   const OndineParameters *parameters,
                                   OndineDecoder **decoder);

// Decodes a whole frame. One that is damaged, or is predicted from one that was not decoded whole, is
// refused and leaves the decoder as it was.
OndineStatus ondine_decoder_decode(OndineDecoder *decoder,
                                   const uint8_t *data,
                                   size_t size);

// Decodes what it can of a damaged or cut frame, and conceals the rest.
OndineStatus ondine_decoder_salvage(OndineDecoder *decoder, const uint8_t *data, size_t size);

// Decodes the fragments that arrived of the frame with this tag, in any order, and conceals the rest.
// If frames may be predicted and no fragment arrived, the last picture stays.
OndineStatus ondine_decoder_decode_fragments(OndineDecoder *decoder,
                                             uint16_t tag,
                                             const OndineFragment *fragments,
                                             size_t fragment_count);

// Copies the last picture into memory, in any layout, at the stream's depth.
OndineStatus ondine_decoder_read(OndineDecoder *decoder,
                                 OndineLayout layout,
                                 const OndineTargetPlane *planes,
                                 size_t plane_count);

// Frees a decoder, once the work that it submitted has ended.
void ondine_decoder_destroy(OndineDecoder *decoder);

// Makes an assembler.
OndineStatus ondine_assembler_create(const OndineParameters *parameters,
                                     OndineAssembler **assembler);

// Takes in a packet, and says whether a frame is now whole.
OndineStatus ondine_assembler_push(OndineAssembler *assembler,
                                   const uint8_t *data,
                                   size_t size,
                                   bool *whole);

// The whole frame, to decode, or else what there is of one, to salvage. It lasts until the assembler is
// next used.
OndineStatus ondine_assembler_frame(const OndineAssembler *assembler,
                                    OndineBytes *frame);

// Forgets every packet. Call it when a frame's time is up and it is not whole.
OndineStatus ondine_assembler_clear(OndineAssembler *assembler);

// Frees an assembler.
void ondine_assembler_destroy(OndineAssembler *assembler);

#if defined(VK_VERSION_1_3)
// Says whether a physical device can run the codec, and if not, what it lacks. `device`, `queue` and
// `queue_family` are not looked at.
OndineStatus ondine_vulkan_check(const OndineVulkanDevice *device);
#endif

#if defined(VK_VERSION_1_3)
// Turns on the features that the device must be made with, and leaves the others as they are. No
// extension is needed.
OndineStatus ondine_vulkan_enable_features(VkPhysicalDeviceVulkan11Features *from_1_1,
                                           VkPhysicalDeviceVulkan12Features *from_1_2,
                                           VkPhysicalDeviceVulkan13Features *from_1_3);
#endif

#if defined(VK_VERSION_1_3)
// Opens the GPU back end on the caller's device, which must outlive the context and all that is made
// from it. Nothing else may use the queue during this call, while an encoder or decoder is made, or while
// one submits work, works on memory, decodes a predicted frame or takes a new source format.
OndineStatus ondine_context_borrow(const OndineVulkanDevice *device,
                                   OndineContext **context);
#endif

#if defined(VK_VERSION_1_3)
// Starts to code the picture in one image, or in one of luma and one of chroma. They hold the encoder's
// layout and its source's format. They are read directly if they have the sampled usage and are neither
// sRGB nor multi-planar, and are otherwise copied. Submit recorded work at most once, and wait for it
// before collecting, discarding or destroying.
OndineStatus ondine_encoder_encode_image(OndineEncoder *encoder,
                                         const OndineImage *images,
                                         size_t image_count,
                                         const OndineWork *work);
#endif

#if defined(VK_VERSION_1_3)
// The frame that `ondine_encoder_encode_image` started. It waits for submitted work, and refuses
// recorded work that has not run.
OndineStatus ondine_encoder_collect(OndineEncoder *encoder, OndineFrame *frame);
#endif

#if defined(VK_VERSION_1_3)
// Gives up the frame that was started, if any, such as one whose command buffer will never be submitted.
OndineStatus ondine_encoder_discard(OndineEncoder *encoder);
#endif

#if defined(VK_VERSION_1_3)
// Makes a decoder whose pictures go into images. Decoding then only checks and uploads a frame, and
// `ondine_decoder_write_image` does the rest, with up to `frames_in_flight` on the device at once.
// Decoding a predicted frame also submits its work to the queue, since later frames need its picture.
OndineStatus ondine_decoder_create_for_images(const OndineContext *context,
                                              const OndineParameters *parameters,
                                              uint8_t frames_in_flight,
                                              OndineDecoder **decoder);
#endif

#if defined(VK_VERSION_1_3)
// Starts to write the last frame's picture into one image, or one of luma and one of chroma. Recorded
// work must have ended before the decoder is destroyed, and before it decodes again after writing
// `frames_in_flight` frames, counting this one.
OndineStatus ondine_decoder_write_image(OndineDecoder *decoder,
                                        const OndineImage *images,
                                        size_t image_count,
                                        const OndineWork *work);
#endif

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ONDINE_H */
