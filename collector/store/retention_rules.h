/* How long each tenant's and service's data is kept. A retention of 0 is for ever. */
#pragma once

#include "store/store.h"

/* TENANT=DURATION or TENANT/SERVICE=DURATION, where the tenant of a service may be "*". The rule borrows the text. */
sw_status sw_retention_rule_parse(const char *text, sw_retention_rule *rule, sw_error *error);

/* A rule that names both wins over one that names the service, and that over one that names the tenant. Of equals, the
 * last counts. */
int64_t sw_retention_of(const sw_store_options *options, sw_slice tenant, sw_slice service);

/* The longest of any service of the tenant. With an empty name, of any tenant. */
int64_t sw_retention_longest(const sw_store_options *options, sw_slice tenant);
