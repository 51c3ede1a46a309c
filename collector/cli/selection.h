/* The options with which `top`, `diff` and `export` choose samples. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"

typedef struct {
    const char *service;
    const char *selector;
    const char *type;
    const char *from;
    const char *until;
    const char *cohort;
    const char *span;
    const char *span_min;
    const char *span_max;
    bool outside;
} sw_selection_settings;

#define SW_DEFAULT_TYPE "cpu"

/* Rows for a table of options whose `settings` type has a member `selection`. */
/* clang-format off */
#define SW_SELECTION_OPTIONS(settings) \
    {"service", SW_OPTION_TEXT, offsetof(settings, selection.service), "NAME", NULL, "only this service"}, \
    {"selector", SW_OPTION_TEXT, offsetof(settings, selection.selector), "SELECTOR", NULL, \
     "only what matches, as in '{service_name=\"api\",zone=~\"eu.*\"}'"}, \
    {"type", SW_OPTION_TEXT, offsetof(settings, selection.type), "TYPE", NULL, \
     "cpu, samples, wall, alloc_space, inuse_space... (default " SW_DEFAULT_TYPE ")"}, \
    {"from", SW_OPTION_TEXT, offsetof(settings, selection.from), "TIME", NULL, \
     "now-1h, Unix seconds or RFC 3339 (default everything)"}, \
    {"until", SW_OPTION_TEXT, offsetof(settings, selection.until), "TIME", NULL, "the same (default now)"}, \
    {"cohort", SW_OPTION_WORD, offsetof(settings, selection.cohort), "COHORT", NULL, \
     "only samples inside render frames that were over_budget, or within_budget"}, \
    {"span", SW_OPTION_TEXT, offsetof(settings, selection.span), "NAME", NULL, "only samples inside these spans"}, \
    {"span-min", SW_OPTION_TEXT, offsetof(settings, selection.span_min), "DURATION", NULL, \
     "only samples inside spans at least this long"}, \
    {"span-max", SW_OPTION_TEXT, offsetof(settings, selection.span_max), "DURATION", NULL, "or at most this long"}, \
    {"outside", SW_OPTION_FLAG, offsetof(settings, selection.outside), NULL, NULL, \
     "the samples outside those render frames or spans instead"}
/* clang-format on */

/* Writes a selector for one value of a label, with the matchers of `selector`, which may be NULL, after it. */
void sw_selector_narrow(const char *selector, const char *label, sw_slice value, sw_buffer *out);

/* Appends a query parameter that selects the service and what the selector matches. Either may be NULL. */
void sw_selection_add_selector(const char *service, const char *selector, const char *parameter, sw_buffer *target);

/* Each appends query parameters: the selector and the range; the type and the cohort. */
void sw_selection_add_scope(const sw_selection_settings *selection, sw_buffer *target);
void sw_selection_add_samples(const sw_selection_settings *selection, sw_buffer *target);
