/* Random stacks, packed in several runs, must give the top list and the flame graph that one profile of them gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "query/profile/frame_key.h"
#include "query/profile/packed_views.h"

#define ROUNDS 60
#define RUNS_MAX 6

static sw_error error;
static uint64_t random_state;

static uint32_t random_below(uint32_t bound)
{
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 33) % bound;
}

/* Names that begin with each other, and numbers of each length, try the order of keys. */
static sw_id frame_of(sw_interner *interner, uint32_t number)
{
    static const char *const names[] = {"a", "ab", "a\001", "b", "é"};
    static const uint32_t lines[] = {0, 1, 255, 256, 65536};
    sw_function function = {.name = sw_intern_string(interner, sw_text(names[number % 5])),
                            .file = sw_intern_string(interner, sw_text(number / 25 % 2 ? "a.c" : ""))};
    return sw_intern_code_frame(interner, (sw_code_frame){.function = sw_intern_function(interner, function),
                                                          .line = lines[number / 5 % 5],
                                                          .offset = (uint64_t)(number / 50) << 40});
}

/* Small values make ties, and some cancel out between runs. */
static void add_random_stack(sw_profile *profiles[2], uint32_t frame_count, sw_sum unit)
{
    sw_id stacks[2] = {0};
    for (uint32_t depth = random_below(7); depth > 0; depth--) {
        uint32_t number = random_below(frame_count);
        for (size_t i = 0; i < 2; i++)
            stacks[i] = sw_intern_stack(&profiles[i]->interner, stacks[i], frame_of(&profiles[i]->interner, number));
    }
    sw_sum value = ((int)random_below(4) - 1) * unit;
    for (size_t i = 0; i < 2; i++)
        assert_true(sw_profile_add(profiles[i], stacks[i], value));
}

static void assert_same_frame(const sw_profile *a, sw_id in_a, const sw_profile *b, sw_id in_b)
{
    sw_buffer keys[2] = {0};
    assert_true(sw_slice_equal(sw_frame_key(&a->interner.symbols, in_a, &keys[0]),
                               sw_frame_key(&b->interner.symbols, in_b, &keys[1])));
    sw_buffer_free(&keys[0]);
    sw_buffer_free(&keys[1]);
}

static void compare_tops(const sw_profile *whole, const sw_packed_stacks *packed, sw_profile *shown)
{
    sw_listing listing = {.order = random_below(SW_TOP_BY_NAME + 1)};
    listing.reverse = random_below(2);
    listing.search = sw_text(random_below(4) ? "" : "1");
    listing.offset = random_below(3);
    listing.limit = random_below(4) ? 1 + random_below(30) : SIZE_MAX;
    sw_top expected = {0};
    sw_top got = {0};
    size_t count = 0;
    assert_int_equal(sw_top_list(whole, &listing, &expected, &error), SW_OK);
    assert_int_equal(sw_packed_top_build(packed, shown, &listing, &got, &count, &error), SW_OK);
    assert_int_equal(count, expected.count);
    assert_int_equal(got.count, SW_MIN(count, listing.offset + SW_MIN(count, listing.limit)));
    for (size_t i = 0; i < got.count; i++) {
        assert_true(got.items[i].self == expected.items[i].self && got.items[i].total == expected.items[i].total);
        assert_true(sw_slice_equal(got.items[i].name, expected.items[i].name));
        assert_same_frame(shown, got.items[i].code_frame, whole, expected.items[i].code_frame);
    }
    SW_VEC_FREE(&expected);
    SW_VEC_FREE(&got);
}

static void compare_flames(const sw_profile *whole, const sw_packed_stacks *packed, sw_profile *shown,
                           const sw_flame_spec *spec)
{
    sw_flame expected;
    sw_flame got;
    assert_int_equal(sw_flame_build(whole, spec, &expected, &error), SW_OK);
    assert_int_equal(sw_packed_flame_build(packed, shown, spec, &got, &error), SW_OK);
    assert_int_equal(got.nodes.count, expected.nodes.count);
    for (size_t i = 0; i < got.nodes.count; i++) {
        const sw_flame_node *a = &got.nodes.items[i];
        const sw_flame_node *b = &expected.nodes.items[i];
        assert_memory_equal(a->sums, b->sums, sizeof a->sums);
        assert_true(a->parent == b->parent && a->depth == b->depth && a->cut_nodes == b->cut_nodes);
        assert_same_frame(shown, a->code_frame, whole, b->code_frame);
    }
    SW_VEC_FREE(&expected.nodes);
    SW_VEC_FREE(&got.nodes);
}

static void packed_stacks_give_the_answers_of_one_profile(void **state)
{
    (void)state;
    static const uint32_t frame_counts[] = {2, 4, 12, 100, 10000};
    for (size_t round = 0; round < ROUNDS; round++) {
        random_state = round;
        sw_profile whole;
        sw_profile part;
        assert_true(sw_profile_init(&whole, SW_DETAIL_ADDRESSES) && sw_profile_init(&part, SW_DETAIL_ADDRESSES));
        whole.divisor = part.divisor = 1 + round % 3;
        sw_flame_spec spec = {.function = sw_text(round % 4 == 3 ? "ab" : ""), .callers = round % 7 == 6};
        spec.search = sw_text(round % 11 % 3 == 2 ? "/^(b|é)$/" : "");
        sw_packed_stacks entries = {0};
        sw_packed_stacks trees = {0};
        for (uint32_t runs = 1 + random_below(RUNS_MAX); runs > 0; runs--) {
            for (uint32_t stacks = random_below(700); stacks > 0; stacks--)
                add_random_stack((sw_profile *[]){&whole, &part}, frame_counts[round % SW_COUNT(frame_counts)],
                                 round % 2 ? 1 : (sw_sum)1 << 90);
            assert_true(sw_packed_top_add(&entries, &part) && sw_packed_flame_add(&trees, &part, &spec));
            assert_true(sw_profile_drop_stacks(&part));
        }
        compare_tops(&whole, &entries, &part);
        for (spec.nodes_max = 0; spec.nodes_max < 1000; spec.nodes_max = spec.nodes_max * 4 + 1)
            compare_flames(&whole, &trees, &part, &spec);
        sw_packed_free(&entries);
        sw_packed_free(&trees);
        sw_profile_free(&whole);
        sw_profile_free(&part);
    }
}

/* Names of its own at the root, if `number` says so, and below them frames that are shown alike in several ways. */
static void make_service(sw_profile *service, uint32_t number)
{
    static const char *const names[] = {"", "[app]", "(truncated)", "<unknown>", "a", "b"};
    sw_interner *interner = &service->interner;
    assert_true(sw_profile_init(service, SW_DETAIL_EVERYTHING));
    sw_id module = sw_intern_module(interner, (sw_module){.name = sw_intern_string(interner, sw_text("/bin/app"))});
    char root[16];
    (void)snprintf(root, sizeof root, "main-%u", number % 4 ? number : 0);
    for (uint32_t stacks = 50 + random_below(300); stacks > 0; stacks--) {
        sw_id stack = 0;
        for (uint32_t depth = random_below(6); depth > 0; depth--) {
            sw_function function = {.name = sw_intern_string(interner, sw_text(stack ? names[random_below(6)] : root)),
                                    .start_line = random_below(2),
                                    .flags = stack && random_below(5) == 0 ? SW_FUNCTION_LOCAL_NAME : 0};
            sw_code_frame frame = {.function = sw_intern_function(interner, function),
                                   .module = random_below(2) ? module : 0,
                                   .line = random_below(2),
                                   .flags = stack && random_below(9) == 0 ? SW_CODE_FRAME_CUT : 0};
            stack = sw_intern_stack(interner, stack, sw_intern_code_frame(interner, frame));
        }
        assert_true(sw_profile_add(service, stack, (int)random_below(6) - 1));
    }
}

static void flush_all(sw_tally *tally, const sw_profile *from, sw_profile *into)
{
    assert_true(sw_tally_prepare(tally, &from->interner.symbols));
    for (sw_id stack = 0; stack < from->values.count; stack++)
        sw_tally_add(tally, stack, from->values.items[stack]);
    assert_int_equal(sw_tally_flush(tally, &from->interner.symbols, into, &error), SW_OK);
}

static void services_merged_by_a_sole_writer_give_the_same_answers(void **state)
{
    (void)state;
    random_state = 1;
    sw_profile whole;
    sw_profile part;
    assert_true(sw_profile_init(&whole, SW_DETAIL_FUNCTIONS) && sw_profile_init(&part, SW_DETAIL_FUNCTIONS));
    sw_tally usual = {0};
    sw_tally sole = {.is_sole_writer = true};
    sw_flame_spec spec = {0};
    sw_packed_stacks entries = {0};
    sw_packed_stacks trees = {0};
    for (uint32_t number = 1; number <= 30; number++) {
        sw_profile service;
        make_service(&service, number);
        flush_all(&usual, &service, &whole);
        flush_all(&sole, &service, &part);
        sw_profile_free(&service);
        if (number % 5)
            continue;
        sw_tally_forget_profile(&sole);
        assert_true(sw_packed_top_add(&entries, &part) && sw_packed_flame_add(&trees, &part, &spec));
        assert_true(sw_profile_drop_stacks(&part));
    }
    assert_true(part.total == whole.total && part.truncated == whole.truncated &&
                part.unsymbolized == whole.unsymbolized);
    compare_tops(&whole, &entries, &part);
    for (spec.nodes_max = 0; spec.nodes_max < 1000; spec.nodes_max = spec.nodes_max * 4 + 1)
        compare_flames(&whole, &trees, &part, &spec);

    sw_packed_reader reader;
    assert_true(sw_packed_read(&trees, &reader));
    reader.weight_min = INT64_MAX;
    sw_sum total = 0;
    size_t skipped = 0;
    for (sw_packed_node node; sw_packed_next(&reader, &node); skipped += node.skipped.descendants)
        total += node.self + node.skipped.total;
    assert_true(total == whole.total && skipped > 1000);

    sw_packed_reader_free(&reader);
    sw_tally_free(&usual);
    sw_tally_free(&sole);
    sw_packed_free(&entries);
    sw_packed_free(&trees);
    sw_profile_free(&whole);
    sw_profile_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(packed_stacks_give_the_answers_of_one_profile),
                                       cmocka_unit_test(services_merged_by_a_sole_writer_give_the_same_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
