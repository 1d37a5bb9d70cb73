#include "base/digest.h"

#include <openssl/evp.h>
#include <pthread.h>

#include "base/memory.h"

// Fetched once: OpenSSL would otherwise look it up, under a lock, for every digest.
static EVP_MD *algorithm;

static void fetch_algorithm(void) {
    algorithm = abort_if_null(EVP_MD_fetch(nullptr, "SHA256", nullptr));
}

struct digest compute_digest(const void *data, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithm);
    struct digest digest;
    abort_if_null(EVP_Digest(data, length, digest.bytes, nullptr, algorithm, nullptr) ? &digest
                                                                                      : nullptr);
    return digest;
}
