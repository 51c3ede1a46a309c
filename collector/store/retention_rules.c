#include "store/retention_rules.h"

#include "base/quantity.h"
#include "store/blobs/source.h"

sw_status sw_retention_rule_parse(const char *text, sw_retention_rule *rule, sw_error *error)
{
    const char *equals = strrchr(text, '=');
    sw_slice names = sw_slice_of(text, equals ? (size_t)(equals - text) : 0);
    const char *slash = memchr(text, '/', names.size);
    rule->tenant = slash ? sw_slice_of(text, (size_t)(slash - text)) : names;
    rule->service = sw_slice_after(names, rule->tenant.size + (slash != NULL));
    bool any_tenant = slash && sw_slice_is(rule->tenant, "*");
    if (!equals || !(any_tenant || sw_blob_name_is_valid(rule->tenant)) || (slash && rule->service.size == 0) ||
        sw_slice_contains(rule->service, "*"))
        return SW_FAIL(error, SW_ERR_MALFORMED, "write TENANT=DURATION, TENANT/SERVICE=DURATION or */SERVICE=DURATION");
    rule->tenant.size = any_tenant ? 0 : rule->tenant.size;
    return sw_parse_duration(sw_text(equals + 1), &rule->retention_ns, error);
}

static bool covers(sw_slice ruled, sw_slice name)
{
    return ruled.size == 0 || sw_slice_equal(ruled, name);
}

int64_t sw_retention_of(const sw_store_options *options, sw_slice tenant, sw_slice service)
{
    int64_t retention_ns = options->retention_ns;
    int best = 0;
    for (size_t i = 0; i < options->retention_rule_count; i++) {
        const sw_retention_rule *rule = &options->retention_rules[i];
        int rank = 2 * (rule->service.size > 0) + (rule->tenant.size > 0);
        if (rank >= best && covers(rule->tenant, tenant) && covers(rule->service, service)) {
            best = rank;
            retention_ns = rule->retention_ns;
        }
    }
    return retention_ns;
}

int64_t sw_retention_longest(const sw_store_options *options, sw_slice tenant)
{
    int64_t longest_ns = sw_retention_of(options, tenant, sw_text(""));
    for (size_t i = 0; longest_ns && i < options->retention_rule_count; i++) {
        const sw_retention_rule *rule = &options->retention_rules[i];
        int64_t retention_ns = tenant.size ? sw_retention_of(options, tenant, rule->service) : rule->retention_ns;
        longest_ns = retention_ns ? SW_MAX(longest_ns, retention_ns) : 0;
    }
    return longest_ns;
}
