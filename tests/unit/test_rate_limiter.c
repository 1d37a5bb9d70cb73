#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/counters.h"
#include "server/api/rate_limiter.h"

enum {
    START_MS = 1000000
};

static struct rate_limit_result acquire_for_client(struct rate_limiter *rate_limiter,
                                                   uint32_t client, int64_t now_ms) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + 12, &client, sizeof client);
    return rate_limiter_acquire(rate_limiter, &address, now_ms);
}

static void test_matches_token_bucket_model(void **) {
    // One token per 100 ms, so the model counts hundredths of a token, one per millisecond.
    struct rate_limiter *rate_limiter = rate_limiter_create(600, 5);
    unsigned seed = 1;
    int64_t now_ms = START_MS;
    int64_t tokens = 500;
    for (int i = 0; i < 10000; i++) {
        int pause_ms = rand_r(&seed) % (i % 50 ? 120 : 2000);
        now_ms += pause_ms;
        tokens = tokens + pause_ms < 500 ? tokens + pause_ms : 500;
        struct rate_limit_result result = acquire_for_client(rate_limiter, 1, now_ms);
        assert_int_equal(result.is_granted, tokens >= 100);
        tokens -= result.is_granted ? 100 : 0;
        assert_int_equal(result.remaining, tokens / 100);
        assert_int_equal(result.retry_after_seconds, !result.is_granted);
    }
    rate_limiter_free(rate_limiter);
}

static void test_eviction_does_not_reset_a_limit(void **) {
    struct rate_limiter *rate_limiter = rate_limiter_create(1, 2);
    assert_true(acquire_for_client(rate_limiter, 0, START_MS).is_granted &&
                acquire_for_client(rate_limiter, 0, START_MS).is_granted);
    for (uint32_t client = 1; client <= 1000000; client++) {
        acquire_for_client(rate_limiter, client, START_MS);
    }
    assert_true(counter_get(COUNTER_LIMITER_OVERFLOWS) > 0);
    assert_false(acquire_for_client(rate_limiter, 0, START_MS).is_granted);
    assert_true(acquire_for_client(rate_limiter, 0, START_MS + 60000).is_granted);
    rate_limiter_free(rate_limiter);
}

static void test_new_clients_are_granted_during_address_flood(void **) {
    struct rate_limiter *rate_limiter = rate_limiter_create(600, 120);
    for (uint32_t client = 0; client < 1000000; client++) {
        assert_true(acquire_for_client(rate_limiter, client, START_MS + client / 100).remaining >=
                    115);
    }
    rate_limiter_free(rate_limiter);
}

static void test_extreme_settings_do_not_overflow(void **) {
    const int64_t settings[][2] = {{1, 1000000000}, {1000000000, 1000000000}, {1000000000, 1}};
    for (int i = 0; i < 3; i++) {
        struct rate_limiter *rate_limiter = rate_limiter_create(settings[i][0], settings[i][1]);
        struct rate_limit_result result = acquire_for_client(rate_limiter, 1, START_MS);
        assert_true(result.is_granted);
        assert_in_range(result.remaining, 0, settings[i][1] - 1);
        rate_limiter_free(rate_limiter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_token_bucket_model),
        cmocka_unit_test(test_eviction_does_not_reset_a_limit),
        cmocka_unit_test(test_new_clients_are_granted_during_address_flood),
        cmocka_unit_test(test_extreme_settings_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
