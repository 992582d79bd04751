/* The functions that work on memory, used rightly and wrongly. */

#include <ondine.h>

#include "check.h"

/* NV12 with padded rows: luma, then chroma. */
enum { WIDTH = 200, HEIGHT = 120, STRIDE = 208, ROWS = HEIGHT * 3 / 2, PADDING = 0xee };
enum { LUMA = HEIGHT * STRIDE, CHROMA = LUMA / 2, BUDGET = 16000, PACKET = 1200 };

static uint8_t source[ROWS * STRIDE], first[ROWS * STRIDE], second[ROWS * STRIDE];
static const OndinePlane planes[] = {{source, LUMA, STRIDE}, {source + LUMA, CHROMA, STRIDE}};
static OndineContext *context;

/* A textured picture that has moved two pixels to the left with each step. */
static void draw(size_t steps) {
    for (size_t i = 0; i < sizeof source; i++) {
        size_t x = i % STRIDE + 2 * steps, y = i / STRIDE;
        source[i] = i % STRIDE >= WIDTH ? PADDING : (uint8_t)(20 + x / 2 + y / 2 + (x * x + 3 * y * y) % 7);
    }
}

static OndineEncoderConfig config_of(OndineSyntax syntax, OndineRate rate) {
    OndineEncoderConfig config = {
        .syntax = syntax,
        .format = {WIDTH, HEIGHT, 8, ONDINE_SAMPLING_420, ondine_colour_bt709()},
        .layout = ONDINE_LAYOUT_SEMI_PLANAR,
        .rate = rate,
        .budget = BUDGET,
        .packet_size = PACKET,
    };
    return config;
}

static void open_pair(OndineEncoderConfig config, OndineEncoder **encoder, OndineDecoder **decoder) {
    OndineParameters parameters;
    OndineFormat format;
    OK(ondine_encoder_create(context, &config, encoder));
    OK(ondine_encoder_parameters(*encoder, &parameters));
    OK(ondine_parameters_format(&parameters, &format));
    CHECK(format.width == WIDTH && format.height == HEIGHT && format.sampling == ONDINE_SAMPLING_420);
    CHECK(!memcmp(&format.colour, &config.format.colour, sizeof format.colour));
    OK(ondine_decoder_create(context, &parameters, decoder));
}

static void close_pair(OndineEncoder *encoder, OndineDecoder *decoder) {
    ondine_encoder_destroy(encoder);
    ondine_decoder_destroy(decoder);
}

static void read_into(OndineDecoder *decoder, uint8_t *picture) {
    OndineTargetPlane targets[] = {{picture, LUMA, STRIDE}, {picture + LUMA, CHROMA, STRIDE}};
    memset(picture, PADDING, sizeof source);
    OK(ondine_decoder_read(decoder, ONDINE_LAYOUT_SEMI_PLANAR, targets, 2));
}

static int worst_error(const uint8_t *picture) {
    int worst = 0;
    for (size_t i = 0; i < sizeof source; i++) {
        worst = abs(picture[i] - source[i]) > worst ? abs(picture[i] - source[i]) : worst;
    }
    return worst;
}

static void a_larger_source_is_scaled(void) {
    static uint8_t grey[2 * HEIGHT][3 * WIDTH][3];
    OndinePlane plane = {&grey[0][0][0], sizeof grey, sizeof grey[0]};
    OndineEncoderConfig config = config_of(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_LOSSLESS);
    OndineFormat larger = {3 * WIDTH, 2 * HEIGHT, 10, ONDINE_SAMPLING_RGB, ondine_colour_bt709()};
    OndineEncoder *encoder;
    OndineDecoder *decoder;
    OndineFrame frame;
    config.layout = ONDINE_LAYOUT_BGR;
    open_pair(config, &encoder, &decoder);
    FAILS(ondine_encoder_set_source_format(encoder, &larger), ARGUMENT, "depth");
    larger.depth = 8;
    OK(ondine_encoder_set_source_format(encoder, &larger));
    /* The upper half is white, and the lower half black. */
    memset(grey, 255, sizeof grey / 2);
    OK(ondine_encoder_encode(encoder, &plane, 1, &frame));
    OK(ondine_decoder_decode(decoder, frame.data, frame.size));
    read_into(decoder, first);
    CHECK(first[(HEIGHT / 2 - 3) * STRIDE + WIDTH - 1] == 235 && first[(HEIGHT / 2 + 3) * STRIDE] == 16);
    close_pair(encoder, decoder);
}

static void lossless_frames_keep_every_sample_and_the_padding(void) {
    OndineEncoder *encoder;
    OndineDecoder *decoder;
    OndineFrame frame;
    open_pair(config_of(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_LOSSLESS), &encoder, &decoder);
    OK(ondine_encoder_encode(encoder, planes, 2, &frame));
    OK(ondine_decoder_decode(decoder, frame.data, frame.size));
    read_into(decoder, first);
    CHECK(worst_error(first) == 0);
    FAILS(ondine_encoder_set_budget(encoder, BUDGET), UNSUPPORTED, "no budget");
    close_pair(encoder, decoder);
}

static void packets_in_any_order_give_the_whole_picture(OndineSyntax syntax, OndineRate rate) {
    OndineEncoder *encoder;
    OndineDecoder *decoder;
    OndineFrame frame;
    OndineFragment backwards[64];
    open_pair(config_of(syntax, rate), &encoder, &decoder);
    OK(ondine_encoder_encode(encoder, planes, 2, &frame));
    CHECK(frame.size <= BUDGET && frame.packet_count > 1 && frame.packet_count <= 64);
    CHECK(frame.boundary_count >= frame.packet_count && frame.coarse_size < frame.size);
    for (size_t i = 0; i < frame.packet_count; i++) {
        backwards[i] = frame.packets[frame.packet_count - 1 - i];
        CHECK(backwards[i].size <= PACKET);
    }
    OK(ondine_decoder_decode_fragments(decoder, frame.tag, backwards, frame.packet_count));
    read_into(decoder, first);
    OK(ondine_decoder_decode(decoder, frame.data, frame.size));
    read_into(decoder, second);
    CHECK(!memcmp(first, second, sizeof first) && worst_error(first) <= 8);

    if (syntax == ONDINE_SYNTAX_PYROWAVE) {
        OndineParameters parameters;
        OndineAssembler *assembler;
        OndineBytes gathered;
        bool whole;
        OK(ondine_parameters_parse_pyrowave(frame.packets[0].data, frame.packets[0].size, 8, &parameters));
        OK(ondine_assembler_create(&parameters, &assembler));
        for (size_t i = 0; i < frame.packet_count; i++) {
            OK(ondine_assembler_push(assembler, backwards[i].data, backwards[i].size, &whole));
            CHECK(whole == (i + 1 == frame.packet_count));
        }
        OK(ondine_assembler_frame(assembler, &gathered));
        OK(ondine_decoder_decode(decoder, gathered.data, gathered.size));
        read_into(decoder, second);
        CHECK(!memcmp(first, second, sizeof first));
        OK(ondine_assembler_clear(assembler));
        FAILS(ondine_assembler_push(assembler, NULL, 8, &whole), NULL, "data");
        ondine_assembler_destroy(assembler);
    }
    close_pair(encoder, decoder);
}

static void a_confirmed_still_stream_becomes_exact(OndineRate rate) {
    OndineEncoder *encoder;
    OndineDecoder *decoder;
    OndineFrame frame;
    bool settled = false;
    open_pair(config_of(ONDINE_SYNTAX_ONDINE, rate), &encoder, &decoder);
    OK(ondine_encoder_set_budget(encoder, BUDGET / 2));
    for (uint64_t number = 0; !settled; number++) {
        OK(ondine_encoder_encode(encoder, planes, 2, &frame));
        CHECK(frame.number == number && number < 60 && frame.size <= BUDGET / 2);
        OK(ondine_decoder_decode(decoder, frame.data, frame.size));
        OK(ondine_encoder_confirm(encoder, frame.number));
        OK(ondine_encoder_settled(encoder, &settled));
    }
    read_into(decoder, first);
    CHECK(worst_error(first) == 0);
    close_pair(encoder, decoder);
}

static void a_file_is_predicted_between_its_key_frames(OndineRate rate) {
    OndineEncoderConfig config = config_of(ONDINE_SYNTAX_ONDINE, rate);
    OndineEncoder *encoder;
    OndineDecoder *decoder, *late;
    OndineParameters parameters;
    OndineFrame frame;
    size_t key_size = 0;
    OK(ondine_encoder_create_with_keyframes(context, &config, 3, &encoder));
    OK(ondine_encoder_parameters(encoder, &parameters));
    OK(ondine_decoder_create(context, &parameters, &decoder));
    OK(ondine_decoder_create(context, &parameters, &late));
    for (size_t number = 0; number < 9; number++) {
        bool is_key;
        draw(number);
        if (number == 5) OK(ondine_encoder_request_keyframe(encoder));
        OK(ondine_encoder_encode(encoder, planes, 2, &frame));
        OK(ondine_is_key_frame(frame.data, frame.size, &is_key));
        CHECK(is_key == (number == 0 || number == 3 || number == 5 || number == 8));
        if (is_key) key_size = frame.size;
        CHECK(rate == ONDINE_RATE_BUDGET ? frame.size <= BUDGET : is_key || frame.size < key_size);
        OK(ondine_decoder_decode(decoder, frame.data, frame.size));
        read_into(decoder, first);
        CHECK(worst_error(first) <= (rate == ONDINE_RATE_LOSSLESS ? 0 : 12));

        /* This decoder misses the first frame, and so must wait for the next key frame. */
        if (number >= 3) {
            OK(ondine_decoder_decode_fragments(late, frame.tag, frame.packets, frame.packet_count));
            read_into(late, second);
            CHECK(!memcmp(first, second, sizeof first));
        } else if (number > 0) {
            FAILS(ondine_decoder_decode(late, frame.data, frame.size), DAMAGED, "predicted from");
        }
    }
    draw(0);
    ondine_decoder_destroy(late);
    close_pair(encoder, decoder);
}

static void a_moving_stream_in_fragments_survives_loss(OndineRate rate) {
    enum { ALL_LOST = 3, HALF_LOST = 5 };
    OndineEncoder *encoder;
    OndineDecoder *whole, *lossy;
    OndineParameters parameters;
    OndineFrame frame;
    open_pair(config_of(ONDINE_SYNTAX_ONDINE, rate), &encoder, &whole);
    OK(ondine_encoder_parameters(encoder, &parameters));
    OK(ondine_decoder_create(context, &parameters, &lossy));
    for (size_t number = 0; number < 8; number++) {
        draw(number);
        OK(ondine_encoder_encode(encoder, planes, 2, &frame));
        OK(ondine_decoder_decode(whole, frame.data, frame.size));
        if (number == ALL_LOST) {
            OK(ondine_decoder_decode_fragments(lossy, frame.tag, NULL, 0));
        } else {
            /* A program with a transport of its own cuts the frame at any boundary. */
            OndineBoundary start = frame.boundaries[0], middle = frame.boundaries[frame.boundary_count / 2];
            OndineFragment halves[] = {
                {frame.data + middle.offset, frame.size - middle.offset, middle.tile},
                {frame.data + start.offset, middle.offset - start.offset, start.tile},
            };
            OK(ondine_decoder_decode_fragments(lossy, frame.tag, halves, number == HALF_LOST ? 1 : 2));
            read_into(whole, first);
        }
        read_into(lossy, second);
        if (number != HALF_LOST) CHECK(!memcmp(first, second, sizeof first));
        if (number != HALF_LOST && number != ALL_LOST) OK(ondine_encoder_confirm(encoder, frame.number));
    }
    CHECK(worst_error(second) <= 8);
    draw(0);
    ondine_decoder_destroy(lossy);
    close_pair(encoder, whole);
}

static void every_rate_has_the_same_minimum_budget(void) {
    const OndineRate rates[] = {ONDINE_RATE_BUDGET, ONDINE_RATE_STREAM, ONDINE_RATE_INDEPENDENT_STREAM};
    for (size_t i = 0; i < 4; i++) {
        OndineEncoderConfig config = config_of(ONDINE_SYNTAX_ONDINE, rates[i % 3]);
        OndineEncoder *encoder;
        OndineFrame frame;
        OK(ondine_minimum_budget(config.syntax, &config.format, &config.budget));
        OK(ondine_encoder_create_with_keyframes(context, &config, i == 3 ? 10 : 1, &encoder));
        FAILS(ondine_encoder_set_budget(encoder, config.budget - 1), BUDGET, "at least");
        for (int number = 0; number < 2; number++) {
            OK(ondine_encoder_encode(encoder, planes, 2, &frame));
            CHECK(frame.size <= config.budget);
        }
        ondine_encoder_destroy(encoder);
    }
}

static void key_frames_are_refused_where_they_mean_nothing(void) {
    OndineEncoderConfig stream = config_of(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_STREAM);
    OndineEncoderConfig pyrowave = config_of(ONDINE_SYNTAX_PYROWAVE, ONDINE_RATE_BUDGET);
    OndineEncoder *encoder;
    FAILS(ondine_encoder_create_with_keyframes(context, &stream, 2, &encoder), UNSUPPORTED, "no key frames");
    FAILS(ondine_encoder_create_with_keyframes(context, &pyrowave, 2, &encoder), UNSUPPORTED, "PyroWave");
    FAILS(ondine_encoder_create_with_keyframes(context, &pyrowave, 0, &encoder), ARGUMENT, "interval");
}

#define REFUSED(change, status, words)                                                 \
    do {                                                                               \
        OndineEncoderConfig config = config_of(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_BUDGET); \
        OndineEncoder *encoder = (OndineEncoder *)&config;                             \
        change;                                                                        \
        FAILS(ondine_encoder_create(context, &config, &encoder), status, words);       \
        CHECK(encoder == NULL);                                                        \
    } while (0)

static void bad_numbers_are_refused(void) {
    OndineContext *other;
    size_t least;
    OndineFormat format = config_of(0, 0).format;
    FAILS(ondine_context_open(9, NULL, 0, &other), ARGUMENT, "back end");
    FAILS(ondine_context_open(ONDINE_BACKEND_GPU, "no such card", 0, &other), DEVICE, "no such card");
    OK(ondine_minimum_budget(ONDINE_SYNTAX_ONDINE, &format, &least));
    REFUSED(config.budget = least - 1, BUDGET, "at least");
    REFUSED(config.syntax = 2, ARGUMENT, "syntax");
    REFUSED(config.layout = 9, ARGUMENT, "layout");
    REFUSED(config.rate = 5, ARGUMENT, "rate");
    REFUSED((config.rate = ONDINE_RATE_QUALITY, config.quality = 101), ARGUMENT, "quality");
    REFUSED((config.rate = ONDINE_RATE_QUALITY, config.quality = 257), ARGUMENT, "quality");
    REFUSED(config.format.width = 0, ARGUMENT, "limits");
    REFUSED(config.format.height = UINT32_MAX, ARGUMENT, "limits");
    REFUSED(config.format.depth = 264, ARGUMENT, "depth");
    REFUSED(config.format.sampling = 5, ARGUMENT, "sampling");
    REFUSED(config.format.sampling = ONDINE_SAMPLING_GREY, ARGUMENT, "layout");
    REFUSED(config.format.colour.matrix = 0, ARGUMENT, "matrix");
    REFUSED(config.format.colour.siting = 6, ARGUMENT, "siting");
    REFUSED((config.syntax = ONDINE_SYNTAX_PYROWAVE, config.format.width = 199), UNSUPPORTED, "PyroWave");
    REFUSED((config.syntax = ONDINE_SYNTAX_PYROWAVE, config.rate = ONDINE_RATE_STREAM), UNSUPPORTED, "PyroWave");
}

static void null_pointers_short_buffers_and_damage_are_refused(void) {
    OndineEncoderConfig config = config_of(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_BUDGET);
    OndineEncoder *encoder, *no_encoder;
    OndineDecoder *decoder, *no_decoder;
    OndineParameters parameters = {{0}};
    OndineFrame frame;
    bool flag;
    open_pair(config, &encoder, &decoder);

    FAILS(ondine_context_open(ONDINE_BACKEND_CPU, NULL, 0, NULL), NULL, "context");
    FAILS(ondine_minimum_budget(0, &config.format, NULL), NULL, "budget");
    FAILS(ondine_parameters_parse(NULL, 52, &parameters), NULL, "data");
    FAILS(ondine_parameters_format(NULL, &config.format), NULL, "parameters");
    FAILS(ondine_encoder_create(NULL, &config, &no_encoder), NULL, "context");
    FAILS(ondine_encoder_create(context, NULL, &no_encoder), NULL, "config");
    FAILS(ondine_encoder_create(context, &config, NULL), NULL, "encoder");
    FAILS(ondine_encoder_parameters(NULL, &parameters), NULL, "encoder");
    FAILS(ondine_encoder_set_budget(NULL, BUDGET), NULL, "encoder");
    FAILS(ondine_encoder_confirm(NULL, 0), NULL, "encoder");
    FAILS(ondine_encoder_request_keyframe(NULL), NULL, "encoder");
    FAILS(ondine_is_key_frame(NULL, 8, &flag), NULL, "data");
    FAILS(ondine_is_key_frame(source, 8, NULL), NULL, "is_key");
    FAILS(ondine_encoder_settled(NULL, &flag), NULL, "encoder");
    FAILS(ondine_encoder_encode(NULL, planes, 2, &frame), NULL, "encoder");
    FAILS(ondine_encoder_encode(encoder, NULL, 2, &frame), NULL, "planes");
    FAILS(ondine_encoder_encode(encoder, planes, 2, NULL), NULL, "frame");
    FAILS(ondine_decoder_create(context, NULL, &no_decoder), NULL, "parameters");
    FAILS(ondine_decoder_create(context, &parameters, &no_decoder), DAMAGED, "damaged");
    FAILS(ondine_decoder_decode(NULL, source, 8), NULL, "decoder");
    FAILS(ondine_decoder_decode(decoder, NULL, 8), NULL, "data");
    FAILS(ondine_decoder_decode(decoder, source, SIZE_MAX), ARGUMENT, "size");
    FAILS(ondine_decoder_salvage(decoder, NULL, 8), NULL, "data");
    FAILS(ondine_decoder_decode_fragments(decoder, 0, NULL, 1), NULL, "fragments");
    FAILS(ondine_decoder_decode_fragments(decoder, 0, &(OndineFragment){NULL, 8, 0}, 1), NULL, "data");
    FAILS(ondine_decoder_read(decoder, ONDINE_LAYOUT_RGBA, NULL, 1), NULL, "planes");
    FAILS(ondine_assembler_clear(NULL), NULL, "assembler");
    CHECK(!strcmp(ondine_context_name(NULL), ""));
    close_pair(NULL, NULL);
    ondine_context_destroy(NULL);
    ondine_assembler_destroy(NULL);

    size_t just_enough = CHROMA - STRIDE + WIDTH;
    OndinePlane cut[] = {planes[0], {source + LUMA, just_enough - 1, STRIDE}};
    OndineTargetPlane narrow[] = {{first, LUMA, WIDTH - 1}, {first + LUMA, CHROMA, STRIDE}};
    FAILS(ondine_encoder_encode(encoder, planes, 1, &frame), SHORT_BUFFER, "plane 1");
    FAILS(ondine_encoder_encode(encoder, cut, 2, &frame), SHORT_BUFFER, "plane 1");
    FAILS(ondine_decoder_read(decoder, ONDINE_LAYOUT_SEMI_PLANAR, narrow, 2), SHORT_BUFFER, "plane 0");
    narrow[0].stride = SIZE_MAX;
    FAILS(ondine_decoder_read(decoder, ONDINE_LAYOUT_SEMI_PLANAR, narrow, 2), SHORT_BUFFER, "plane 0");
    cut[1].size = just_enough;
    OK(ondine_encoder_encode(encoder, cut, 2, &frame));

    FAILS(ondine_decoder_decode(decoder, NULL, 0), DAMAGED, "cut short");
    FAILS(ondine_decoder_decode(decoder, frame.data, frame.size / 2), DAMAGED, "checksum");
    OK(ondine_decoder_salvage(decoder, frame.data, frame.size / 2));
    ondine_encoder_destroy(encoder);
    config.format.width /= 2;
    OK(ondine_encoder_create(context, &config, &encoder));
    OK(ondine_encoder_encode(encoder, planes, 2, &frame));
    FAILS(ondine_decoder_decode(decoder, frame.data, frame.size), FORMAT_CHANGED, "changed");
    close_pair(encoder, decoder);
}

int main(void) {
    draw(0);
    OK(ondine_context_open(ONDINE_BACKEND_CPU, NULL, 2, &context));
    lossless_frames_keep_every_sample_and_the_padding();
    packets_in_any_order_give_the_whole_picture(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_BUDGET);
    packets_in_any_order_give_the_whole_picture(ONDINE_SYNTAX_ONDINE, ONDINE_RATE_QUALITY);
    packets_in_any_order_give_the_whole_picture(ONDINE_SYNTAX_PYROWAVE, ONDINE_RATE_BUDGET);
    for (OndineRate rate = ONDINE_RATE_BUDGET; rate <= ONDINE_RATE_LOSSLESS; rate++) {
        a_file_is_predicted_between_its_key_frames(rate);
    }
    for (OndineRate rate = ONDINE_RATE_STREAM; rate <= ONDINE_RATE_INDEPENDENT_STREAM; rate++) {
        a_confirmed_still_stream_becomes_exact(rate);
        a_moving_stream_in_fragments_survives_loss(rate);
    }
    a_larger_source_is_scaled();
    every_rate_has_the_same_minimum_budget();
    key_frames_are_refused_where_they_mean_nothing();
    bad_numbers_are_refused();
    null_pointers_short_buffers_and_damage_are_refused();
    ondine_context_destroy(context);
    puts("passed");
}
