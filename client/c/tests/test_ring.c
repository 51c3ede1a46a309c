#include "unit.h"

#include <pthread.h>
#include <sched.h>

#include "instrument/ring.h"

#define WRITERS 4
#define RECORDS_EACH 20000

static bool write_record(sw_ring *ring, size_t count, uint64_t word)
{
    size_t position = 0;
    if (!sw_ring_reserve(ring, count, &position))
        return false;
    for (size_t at = 0; at < count; at++)
        sw_ring_put(ring, position + at, word);
    sw_ring_commit(ring, position, count);
    return true;
}

static void a_full_ring_refuses_until_it_is_read(void **state)
{
    (void)state;
    _Atomic uint64_t words[16] = {0};
    sw_ring ring = {words, 16, &(sw_ring_ends){0}};
    uint64_t out[16];
    assert_true(write_record(&ring, 9, 1));
    assert_false(write_record(&ring, 6, 2));
    assert_true(write_record(&ring, 5, 3));
    assert_false(write_record(&ring, 1, 4));

    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 9);
    assert_true(write_record(&ring, 9, 5));
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 5);
    assert_int_equal(out[4], 3);
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 9);
    assert_int_equal(out[8], 5);
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 0);
}

static void the_reader_waits_for_an_unfinished_record(void **state)
{
    (void)state;
    _Atomic uint64_t words[16] = {0};
    sw_ring ring = {words, 16, &(sw_ring_ends){0}};
    uint64_t out[16];
    size_t position = 0;
    assert_true(sw_ring_reserve(&ring, 1, &position));
    assert_true(write_record(&ring, 2, 8));
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 0);

    sw_ring_put(&ring, position, 7);
    sw_ring_commit(&ring, position, 1);
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 1);
    assert_int_equal(out[0], 7);
    assert_int_equal(sw_ring_take(&ring, out, sizeof out / sizeof *out), 2);
}

static _Atomic uint64_t shared_words[8192];
static sw_ring_ends shared_ends;
static sw_ring shared_ring = {shared_words, 8192, &shared_ends};

static void *write_many(void *writer)
{
    for (uint64_t number = 0; number < RECORDS_EACH; number++) {
        while (!write_record(&shared_ring, 1 + number % 7, number * WRITERS + *(uint64_t *)writer))
            sched_yield();
    }
    return NULL;
}

static void concurrent_records_arrive_whole_and_in_order(void **state)
{
    (void)state;
    pthread_t threads[WRITERS];
    uint64_t writers[WRITERS];
    for (size_t writer = 0; writer < WRITERS; writer++) {
        writers[writer] = writer;
        assert_int_equal(pthread_create(&threads[writer], NULL, write_many, &writers[writer]), 0);
    }
    uint64_t expected[WRITERS] = {0};
    for (int taken = 0; taken < WRITERS * RECORDS_EACH; taken++) {
        uint64_t out[8];
        size_t count;
        while (!(count = sw_ring_take(&shared_ring, out, sizeof out / sizeof *out)))
            sched_yield();
        uint64_t number = expected[out[0] % WRITERS]++;
        assert_int_equal(out[0] / WRITERS, number);
        assert_int_equal(count, 1 + number % 7);
        assert_int_equal(out[count - 1], out[0]);
    }
    for (size_t writer = 0; writer < WRITERS; writer++)
        pthread_join(threads[writer], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_ring_refuses_until_it_is_read),
        cmocka_unit_test(the_reader_waits_for_an_unfinished_record),
        cmocka_unit_test(concurrent_records_arrive_whole_and_in_order),
    };
    return cmocka_run_group_tests_name("client ring", tests, NULL, NULL);
}
