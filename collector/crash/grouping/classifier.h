/* Finds the group of each crash that a scan meets, at little more than the cost of reading its row. */
#pragma once

#include "crash/grouping/dependencies.h"
#include "crash/grouping/rules.h"
#include "crash/reprocessing.h"
#include "query/scan/scan.h"

#define SW_CLASSIFIER_COLUMNS                                                                      \
    (SW_BIT(SW_NAME) | SW_BIT(SW_ATTRIBUTES) | SW_BIT(SW_CRASH_MESSAGE) | SW_BIT(SW_CRASH_STACK) | \
     SW_BIT(SW_CRASH_ADDRESS))

/* What crashes with one signature, title and top code frame share. Its text lives as long as the classifier. */
typedef struct {
    sw_crash_signature signature;
    sw_slice name;
    sw_slice title;
    sw_identity former_id; /* of their group in release 0.1.0, if that is another and it may have stored them */
} sw_crash_variant;

/* Set `walks`, and the resolver's `symbols` and `tenant`. Everything else is zeroed. */
typedef struct {
    sw_crash_walks *walks;
    sw_resolver resolver;
    sw_symbol_dependencies *dependencies; /* if set, it gains those of the variants */
    bool has_walked;
    size_t events_read;

    SW_VEC(sw_crash_variant) variants;
    sw_key_set variant_digests; /* numbered like `variants` */
    sw_arena text;

    /* Of the present segment. */
    uint64_t segment_serial;
    const sw_symbols *symbols;
    sw_key_set memo_keys;
    SW_VEC(size_t) memo;

    /* Scratch. */
    sw_crash_facts facts;
    sw_buffer key;
    sw_buffer walk;
    sw_buffer title;
} sw_crash_classifier;

/* Gives the position in `variants` for a row of the visit's crashes, which has SW_CLASSIFIER_COLUMNS. `symbols` are
 * then the segment's. If a report or symbols that it needs are not at hand, the scan's coverage names them as
 * unreadable, and the result must not be kept. */
sw_status sw_crash_classify(sw_crash_classifier *classifier, sw_visit *visit, const sw_table *crashes, size_t row,
                            size_t *variant, sw_error *error);

/* Whether its uploads are crash reports, and not the recordings of Stackwell's own libraries. */
bool sw_layout_is_of_reports(const sw_layout *layout);

/* Whether the visit is of a Sentry event that release 0.1.0 stored. `strings` are the segment's. */
bool sw_visit_is_old_event(const sw_visit *visit, const sw_symbols *strings);

/* Call it before visits of another scan. It saves the walks that it made. */
void sw_crash_classifier_rewind(sw_crash_classifier *classifier);

/* Also saves them. */
void sw_crash_classifier_free(sw_crash_classifier *classifier);
