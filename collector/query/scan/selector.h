/* Selectors, in Prometheus's style: {service_name="api", zone=~"eu.*", "a b"!=""}. docs/queries.md has the grammar.
 * This knows only how to test a value; query/scan/scan.h decides which value a matcher is given. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

#define SW_MATCHERS_MAX 64

/* Belongs to one thread at a time. NULL is the selector with no matchers, wherever one is taken. */
typedef struct sw_selector sw_selector;

/* Empty text and "{}" select everything. A failure gives the position of the fault, in characters from 1. */
sw_status sw_selector_parse(sw_slice text, sw_selector **selector, sw_error *error);
/* One selector with the matchers of all the texts. */
sw_status sw_selector_parse_all(const sw_slice *texts, size_t count, sw_selector **selector, sw_error *error);
void sw_selector_free(sw_selector *selector);

size_t sw_selector_count(const sw_selector *selector);
sw_slice sw_selector_name(const sw_selector *selector, size_t matcher);

/* The later matchers move down by one. */
void sw_selector_remove(sw_selector *selector, size_t matcher);

/* `value` is valid UTF-8. Fails with SW_ERR_LIMIT when a regular expression takes too long to decide. */
sw_status sw_selector_test(sw_selector *selector, size_t matcher, sw_slice value, bool *matches, sw_error *error);
