/* Assertions that say where they failed. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                       \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, ondine_last_error()); \
            exit(EXIT_FAILURE);                                                                \
        }                                                                                      \
    } while (0)

#define OK(call) CHECK((call) == 0)

/* The call gives this status, and a message with these words. */
#define FAILS(call, status, words) \
    CHECK((call) == ONDINE_ERROR_##status && strstr(ondine_last_error(), words))
