/* The programs whose /debug/pprof the collector reads, each given as "URL service=NAME [SETTING=VALUE]...". */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "model/labels.h"

#define SW_SCRAPE_TARGETS_MAX 2000
#define SW_SCRAPE_PROFILES 9

typedef struct {
    const char *const *lines; /* one for each target */
    size_t line_count;
    int64_t interval_ns; /* for those that state none */
    int64_t timeout_ns;  /* besides the time for which a profile records */
    size_t body_bytes_max;
    bool has_tenants; /* there are tokens, so that more than the default tenant can be read */
} sw_scrape_settings;

typedef enum {
    SW_SCRAPE_AS_IS,
    SW_SCRAPE_TIMED,      /* the target records for as many seconds as it is asked to */
    SW_SCRAPE_CUMULATIVE, /* its amounts run from the start of the process */
} sw_scrape_kind;

typedef struct {
    const char *name;
    const char *path;
    const char *stored_name; /* the first part of its type ids */
    sw_scrape_kind kind;
} sw_scrape_profile;

extern const sw_scrape_profile sw_scrape_profiles[SW_SCRAPE_PROFILES];

typedef struct {
    size_t number;   /* its place in the list, from 1 */
    const char *url; /* what a profile's path is appended to. It holds no credentials */
    const char *tenant;
    sw_slice series;   /* its labels, packed */
    unsigned profiles; /* a bit for each of sw_scrape_profiles */
    int64_t interval_ns;
    int64_t timed_seconds;

    /* Each may be NULL. The first three go to the target and nowhere else. */
    const char *token;
    const char *user;
    const char *password;
    const char *ca_file;
} sw_scrape_target;

typedef struct {
    SW_VEC(sw_scrape_target) list;
    sw_arena arena;
} sw_scrape_targets;

/* `targets` must be freed whatever the result. No error quotes a URL, a credential, or a word that might be part of
 * one. */
sw_status sw_scrape_targets_parse(const sw_scrape_settings *settings, sw_scrape_targets *targets, sw_error *error);
void sw_scrape_targets_free(sw_scrape_targets *targets);
