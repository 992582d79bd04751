/* Decodes conformance streams through the C library, and prints the lines of their hashes.txt.
 *
 *   conformance cpu|gpu FILE...
 */

#include <ondine.h>

#include "../../capi/tests/c_programs/check.h"

static uint32_t crc32(const uint8_t *bytes, size_t size) {
    uint32_t crc = ~0u;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
    }
    return ~crc;
}

/* The hash of the decoder's last picture, with its planes end to end. */
static uint32_t checksum(OndineDecoder *decoder, const OndineFormat *format) {
    bool is_narrow = format->sampling == ONDINE_SAMPLING_420 || format->sampling == ONDINE_SAMPLING_422;
    bool is_short = format->sampling == ONDINE_SAMPLING_420;
    size_t count = format->sampling == ONDINE_SAMPLING_GREY ? 1 : 3, sample = format->depth > 8 ? 2 : 1;
    uint8_t *picture = malloc(count * sample * format->width * format->height);
    OndineTargetPlane planes[3];
    size_t size = 0;
    CHECK(picture);
    for (size_t i = 0; i < count; i++) {
        size_t stride = sample * (i && is_narrow ? (format->width + 1) / 2 : format->width);
        size_t rows = i && is_short ? (format->height + 1) / 2 : format->height;
        planes[i] = (OndineTargetPlane){picture + size, stride * rows, stride};
        size += stride * rows;
    }
    bool is_rgb = format->sampling == ONDINE_SAMPLING_RGB;
    OK(ondine_decoder_read(decoder, is_rgb ? ONDINE_LAYOUT_PLANAR_RGB : ONDINE_LAYOUT_PLANAR, planes, count));
    uint32_t hash = crc32(picture, size);
    free(picture);
    return hash;
}

static void decode(OndineContext *context, FILE *file) {
    OndineDecoder *decoder = NULL;
    OndineFormat format;
    uint32_t size;
    while (fread(&size, sizeof size, 1, file)) {
        uint8_t *frame = malloc(size);
        CHECK(frame && fread(frame, size, 1, file));
        if (!decoder) {
            OndineParameters parameters;
            OK(ondine_parameters_parse(frame, size, &parameters));
            OK(ondine_parameters_format(&parameters, &format));
            OK(ondine_decoder_create(context, &parameters, &decoder));
        }
        OK(ondine_decoder_decode(decoder, frame, size));
        printf(" %08x", checksum(decoder, &format));
        free(frame);
    }
    ondine_decoder_destroy(decoder);
}

int main(int count, char **words) {
    OndineContext *context;
    OK(ondine_context_open(strcmp(words[1], "gpu") ? ONDINE_BACKEND_CPU : ONDINE_BACKEND_GPU, NULL, 0, &context));
    for (int i = 2; i < count; i++) {
        FILE *file = fopen(words[i], "rb");
        CHECK(file);
        printf("%s", words[i]);
        decode(context, file);
        printf("\n");
        fclose(file);
    }
    ondine_context_destroy(context);
    return EXIT_SUCCESS;
}
