#include "base/random_seed.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t get_random_seed(void) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0) {
        abort();
    }
    return seed;
}
