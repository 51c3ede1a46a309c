/* The programs whose /debug/pprof the collector reads, each given as "URL service=NAME [SETTING=VALUE]...". */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/key_set.h"
#include "base/vec.h"
#include "model/labels.h"
#include "model/limits.h"

#define SW_SCRAPE_TARGETS_MAX 2000      /* that are listed */
#define SW_DISCOVERED_TARGETS_MAX 20000 /* of one source */
#define SW_SCRAPE_PROFILES 9

typedef struct {
    const char *const *lines; /* one for each target */
    size_t line_count;
    const char *const *sources; /* one for each source of discovered targets */
    size_t source_count;
    bool shares_discovered; /* with other gateways, as sw_scraper_take_share says */
    int64_t interval_ns;    /* for those that state none */
    int64_t timeout_ns;     /* besides the time for which a profile records */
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
    const char *url; /* what a profile's path is appended to. It holds no credentials */
    const char *tenant;
    sw_slice series;                       /* its labels, packed */
    unsigned profiles;                     /* a bit for each of sw_scrape_profiles */
    const char *paths[SW_SCRAPE_PROFILES]; /* NULL for a profile's usual one */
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

/* A target whose parts are being gathered. What has not been stated is NULL. It may be copied, as a template. */
typedef struct {
    sw_scrape_target target;
    const char *service;
    const char *profiles; /* unless the target has some */
    const char *interval;
    const char *duration;
    const char *address;
    sw_label labels[SW_LABELS_MAX]; /* borrowed */
    size_t label_count;
    sw_arena *arena;
    sw_error *error;
} sw_target_draft;

#define SW_TARGET_SETTINGS "service, label, tenant, profiles, interval, duration, token, user, password and ca_file"

/* An sw_setting_reader for those, whose context is a draft. */
sw_status sw_target_draft_set(void *context, sw_slice name, const char *value, sw_error *error);
sw_status sw_target_draft_set_url(sw_target_draft *line, const char *text);
/* Adds a label, unless its value is empty or the draft has one of that name. */
sw_status sw_target_draft_offer_label(sw_target_draft *line, sw_slice name, sw_slice value);
/* Checks it, and completes its `target`. */
sw_status sw_target_draft_settle(sw_target_draft *line, bool has_tenants);

/* Its place in sw_scrape_profiles; or SW_SCRAPE_PROFILES. */
size_t sw_scrape_profile_find(sw_slice name);

/* One allocation, for sw_free; or NULL. */
sw_scrape_target *sw_scrape_target_copy(const sw_scrape_target *target);
/* The same for two targets exactly when all their parts are. */
sw_identity sw_scrape_target_identity(const sw_scrape_target *target);

/* Fails if a target in `claimed` gives one of its series: two sources of one would be subtracted from each other, or
 * counted twice. */
sw_status sw_scrape_target_claim(const sw_scrape_target *target, sw_key_set *claimed, sw_error *error);

/* `targets` must be freed whatever the result. No error quotes a URL, a credential, or a word that might be part of
 * one. */
sw_status sw_scrape_targets_parse(const sw_scrape_settings *settings, sw_scrape_targets *targets, sw_error *error);
void sw_scrape_targets_free(sw_scrape_targets *targets);
