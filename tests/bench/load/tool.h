/* What every part of the load generator uses. It is a short-lived tool: any failure ends it with a message. */
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "encoding/json/writer.h"

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For calls that return false or NULL when memory runs out. */
#define NEED(allocated) ((allocated) ? (void)0 : die("out of memory"))

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t item_size);

int64_t read_clock_ns(clockid_t clock);

/* Runs `work` on that many threads, and waits for them all. */
void run_threads(size_t count, void *(*work)(void *), void *context);
size_t core_count(void);

/* Each command prints one JSON object. Its members go between these two calls. */
sw_json_writer *reply_begin(void);
void reply_end(void);

/* SplitMix64. One is seeded for each upload, so that a load does not depend on how threads share it out. */
typedef struct {
    uint64_t state;
} generator;

generator random_seeded(uint64_t seed, uint64_t upload);
uint64_t random_below(generator *random, uint64_t bound);
/* In (0, 1). */
double random_unit(generator *random);
/* At least 1. `sigma` is the standard deviation of its logarithm. */
int64_t random_log_normal(generator *random, double median, double sigma);
