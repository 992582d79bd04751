/* Codes an RGBA picture in memory and gets it back.
 *
 *   cc round_trip.c $(pkg-config --cflags --libs ondine) -o round_trip
 */

#include <stdio.h>
#include <stdlib.h>

#include <ondine.h>

enum { WIDTH = 640, HEIGHT = 360, BUDGET = 20000 };

static uint8_t source[HEIGHT][WIDTH][4], decoded[HEIGHT][WIDTH][4];

static void check(OndineStatus status) {
    if (status != ONDINE_OK) {
        fprintf(stderr, "round_trip: %s\n", ondine_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            source[y][x][0] = (uint8_t)(x * 255 / WIDTH);
            source[y][x][1] = (uint8_t)(y * 255 / HEIGHT);
            source[y][x][2] = 128;
        }
    }

    OndineContext *context;
    check(ondine_context_open(ONDINE_BACKEND_AUTO, NULL, 0, &context));

    OndineEncoderConfig config = {
        .format = {WIDTH, HEIGHT, 8, ONDINE_SAMPLING_420, ondine_colour_srgb()},
        .layout = ONDINE_LAYOUT_RGBA,
        .rate = ONDINE_RATE_BUDGET,
        .budget = BUDGET,
    };
    OndineEncoder *encoder;
    check(ondine_encoder_create(context, &config, &encoder));
    OndinePlane plane = {(const uint8_t *)source, sizeof source, sizeof source[0]};
    OndineFrame frame;
    check(ondine_encoder_encode(encoder, &plane, 1, &frame));

    /* The receiver needs only the frame's bytes. */
    OndineParameters parameters;
    check(ondine_parameters_parse(frame.data, frame.size, &parameters));
    OndineDecoder *decoder;
    check(ondine_decoder_create(context, &parameters, &decoder));
    check(ondine_decoder_decode(decoder, frame.data, frame.size));
    OndineTargetPlane target = {(uint8_t *)decoded, sizeof decoded, sizeof decoded[0]};
    check(ondine_decoder_read(decoder, ONDINE_LAYOUT_RGBA, &target, 1));

    int worst = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            for (int channel = 0; channel < 3; channel++) {
                int error = abs(source[y][x][channel] - decoded[y][x][channel]);
                worst = error > worst ? error : worst;
            }
        }
    }
    printf("Ondine %s on %s: %zu bytes, at most %d code values off\n", ondine_version(),
           ondine_context_name(context), frame.size, worst);

    ondine_decoder_destroy(decoder);
    ondine_encoder_destroy(encoder);
    ondine_context_destroy(context);
    return frame.size <= BUDGET && worst <= 4 ? EXIT_SUCCESS : EXIT_FAILURE;
}
