#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    char *text = memory_copy(data, length);
    fuzz(text, length);
    free(text);
    return 0;
}
