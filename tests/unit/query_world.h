/* Seeded uploads and questions for the property test of queries. All times are whole seconds, so that levels can be
 * checked second by second. */
#pragma once

#include "store/store.h"

#define EPOCH 1700000000
#define SPAN_SECONDS 7200
#define UPLOAD_COUNT 1200
#define QUESTION_COUNT 80
#define SAMPLES_MAX 6
#define STEPS_MAX 256
#define UNTIMED INT32_MIN

/* Each letter is a function, outermost first. "!" marks a cut stack, and "?" is a code frame without a name. */
static const char *const stacks[] = {"", "a", "ab", "aba", "abac", "ac", "b", "bc?", "!c", "!cb"};
static const char functions[] = "abc!?";

enum {
    SERVICE,
    INSTANCE,
    ZONE,
    LABEL_COUNT,
    ROUTE = LABEL_COUNT,
    THREAD,
    KEY_COUNT
};
/* The zone is a label of some series, and an attribute in others. Value 0 is none. */
static const char *const key_names[] = {"service_name", "instance", "zone", "route", "thread_name"};
static const char *const values[] = {"", "v1", "v2", "v3"};

typedef struct {
    size_t stack;
    int64_t value;
    int offset; /* or UNTIMED */
    int keys[KEY_COUNT];
} sample;

typedef struct {
    int labels[LABEL_COUNT];
    bool level;
    bool deleted;
    int start;
    int duration;
    int dropped;
    int64_t number;
    size_t sample_count;
    sample samples[SAMPLES_MAX];
} upload;

typedef struct {
    int key;
    unsigned accepted; /* a bit for each value */
} matcher;

typedef struct {
    bool level;
    int from;
    int until;
    int step;
    int group_by;
    size_t matcher_count;
    matcher matchers[2];
    char selector[128];
    sw_identity replies; /* a hash of the first ones, which the later ones must equal */
} question;

extern upload uploads[UPLOAD_COUNT];
extern question questions[QUESTION_COUNT];

/* Fills both, from TEST_SEED or 1. A cmocka set-up. */
int invent(void **state);

const char *type_of(bool level);
void store_upload(sw_store *store, size_t index);
