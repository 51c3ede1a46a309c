/* Selectors, in Prometheus's style: {service_name="api", zone=~"eu.*", "a b"!=""}. The grammar is in
 * docs/reference/queries.md. This only tests values; query/scan/scan.h decides which value a matcher is given. */
#pragma once

#include "base/hash.h"
#include "base/status.h"

#define SW_MATCHERS_MAX 64

/* NULL is the selector with no matchers, wherever one is taken. */
typedef struct sw_selector sw_selector;

/* One thread's working memory for regular expressions. It starts as NULL. */
typedef struct pcre2_real_match_data_8 sw_match_data;

/* Empty text and "{}" select everything. A failure gives the position of the fault, in characters from 1. */
sw_status sw_selector_parse(sw_slice text, sw_selector **selector, sw_error *error);
/* One selector with the matchers of all the texts. */
sw_status sw_selector_parse_all(const sw_slice *texts, size_t count, sw_selector **selector, sw_error *error);
void sw_selector_free(sw_selector *selector);

size_t sw_selector_count(const sw_selector *selector);
sw_slice sw_selector_name(const sw_selector *selector, size_t matcher);

/* Extends an identity by all that a matcher says. */
sw_identity sw_selector_identify(const sw_selector *selector, size_t matcher, sw_identity identity);

/* The later matchers move down by one. */
void sw_selector_remove(sw_selector *selector, size_t matcher);

/* `value` is valid UTF-8. Fails with SW_ERR_LIMIT when a regular expression takes too long to decide. Threads
 * may share a selector if each brings its own match data. */
sw_status sw_selector_test_with(const sw_selector *selector, sw_match_data **data, size_t matcher, sw_slice value,
                                bool *matches, sw_error *error);
void sw_match_data_free(sw_match_data *data);

/* The same with the selector's own match data, for one thread at a time. */
sw_status sw_selector_test(sw_selector *selector, size_t matcher, sw_slice value, bool *matches, sw_error *error);
