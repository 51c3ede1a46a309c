#include "query_world.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/finish.h"

upload uploads[UPLOAD_COUNT];
question questions[QUESTION_COUNT];
static unsigned seed;

static int below(int bound)
{
    return rand_r(&seed) % bound;
}

/* Service 1 sends many plain uploads, which roll up. Service 2 has times, threads and attributes. Service 3 sends so
 * seldom that its snapshots have distant neighbours, or none. */
static void invent_upload(upload *made, int index)
{
    int service = index % 100 == 0 ? 3 : 1 + (below(4) == 0);
    int instance = 1 + below(3);
    *made = (upload){.labels = {service, instance, service == 2 && instance > 1 ? 0 : 1 + instance % 2},
                     .level = service == 3 || below(5) == 0,
                     .start = below(10) ? index * SPAN_SECONDS / UPLOAD_COUNT / 10 * 10 : below(SPAN_SECONDS),
                     .duration = below(4) * 10,
                     .dropped = below(20) == 0,
                     .sample_count = (size_t)below(SAMPLES_MAX + 1)};
    for (size_t i = 0; i < made->sample_count; i++) {
        sample *each = &made->samples[i];
        *each = (sample){.stack = (size_t)below(SW_COUNT(stacks)), .value = 1 + below(1000), .offset = UNTIMED};
        each->value *= below(10) ? 1 : -1;
        if (!made->level && below(service == 2 ? 2 : 50) == 0)
            each->offset = below(100) - 20;
        for (int key = ZONE; service == 2 && key < KEY_COUNT; key++)
            each->keys[key] = below(3);
    }
}

static void invent_question(question *made)
{
    *made = (question){.level = below(3) == 0, .from = below(SPAN_SECONDS) - 900, .group_by = below(KEY_COUNT)};
    made->until = made->from + 1 + below(below(3) ? SPAN_SECONDS * 2 : 200);
    made->step = (made->until - made->from) / 200 + 1 + below(100);
    if (below(3) == 0)
        made->step = 1800 * (1 + below(2)); /* as rollups are aligned */
    made->matcher_count = (size_t)below(3);
    for (size_t i = 0; i < made->matcher_count; i++) {
        int key = below(KEY_COUNT);
        int first = below(SW_COUNT(values));
        int second = below(SW_COUNT(values));
        bool pattern = below(2);
        bool negated = below(2);
        unsigned listed = 1U << first | (pattern ? 1U << second : 0);
        made->matchers[i] = (matcher){.key = key, .accepted = negated ? ~listed : listed};
        static const char *const operators[2][2] = {{"=", "!="}, {"=~", "!~"}};
        size_t used = strlen(made->selector);
        (void)snprintf(made->selector + used, sizeof made->selector - used, "%s%s\"%s%s%s\",", key_names[key],
                       operators[pattern][negated], values[first], pattern ? "|" : "", pattern ? values[second] : "");
    }
}

static sw_id intern_stack(sw_recording *recording, const char *letters)
{
    sw_id stack = 0;
    for (; *letters; letters++) {
        sw_code_frame frame = {.line = stack ? 2 + (uint32_t)(*letters == 'c' && below(2)) : 1};
        if (*letters != '?')
            frame.function = sw_intern_function(
                &recording->interner, (sw_function){.name = sw_recording_string(recording, sw_slice_of(letters, 1))});
        stack = *letters == '!'
                    ? sw_recording_cut_root(recording)
                    : sw_intern_stack(&recording->interner, stack, sw_intern_code_frame(&recording->interner, frame));
    }
    return stack;
}

static void add_sample(sw_recording *recording, const sample *each)
{
    sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
    row.cells[SW_SAMPLE_STACK] = intern_stack(recording, stacks[each->stack]);
    row.cells[SW_SAMPLE_VALUES] = each->value;
    row.cells[SW_TIME] = each->offset == UNTIMED ? SW_ABSENT : each->offset * SW_SECOND;
    for (int key = ZONE; key <= ROUTE; key++) {
        if (each->keys[key])
            row.cells[SW_ATTRIBUTES] = sw_recording_text_attribute(
                recording, (sw_id)row.cells[SW_ATTRIBUTES], sw_recording_string(recording, sw_text(key_names[key])),
                sw_recording_string(recording, sw_text(values[each->keys[key]])));
    }
    if (each->keys[THREAD]) {
        sw_row track = sw_row_blank(SW_TABLE_TRACKS);
        track.cells[SW_NAME] = sw_recording_string(recording, sw_text(values[each->keys[THREAD]]));
        row.cells[SW_TRACK] = sw_recording_add(recording, &track);
    }
    sw_recording_add(recording, &row);
}

const char *type_of(bool level)
{
    return level ? "inuse_space" : "cpu";
}

void store_upload(sw_store *store, size_t index)
{
    sw_error error;
    const upload *each = &uploads[index];
    sw_recording *recording = sw_recording_create();
    size_t column = 0;
    sw_sample_type type = {.name = sw_text(type_of(each->level))};
    assert_int_equal(sw_recording_add_type(recording, type, &column, &error), SW_OK);
    for (size_t key = 0; key < LABEL_COUNT; key++)
        assert_int_equal(
            sw_recording_set_label(recording, sw_text(key_names[key]), sw_text(values[each->labels[key]]), &error),
            SW_OK);
    recording->layout.format = sw_text("test");
    recording->start_ns = (EPOCH + each->start) * SW_SECOND;
    recording->duration_ns = each->duration * SW_SECOND;
    recording->losses.dropped_samples = each->dropped;
    seed = (unsigned)index;
    for (size_t i = 0; i < each->sample_count; i++)
        add_sample(recording, &each->samples[i]);

    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    sw_identity content = sw_identity_add_number((sw_identity){0}, (int64_t)index);
    assert_int_equal(sw_recording_finish(recording, &options, content, &error), SW_OK);
    sw_upload_outcome outcome = sw_sink_apply_and_wait(sw_store_sink(store), recording);
    assert_true(outcome.status == SW_OK && !outcome.duplicate);
    sw_recording_destroy(recording);
}

int invent(void **state)
{
    (void)state;
    const char *given = getenv("TEST_SEED");
    seed = given ? (unsigned)strtoul(given, NULL, 10) : 1;
    int64_t numbers[SW_COUNT(values)] = {0};
    for (int i = 0; i < UPLOAD_COUNT; i++) {
        invent_upload(&uploads[i], i);
        uploads[i].number = ++numbers[uploads[i].labels[SERVICE]];
    }
    for (size_t i = 0; i < QUESTION_COUNT; i++)
        invent_question(&questions[i]);
    return 0;
}
