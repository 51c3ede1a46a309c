/* Finds the group of each crash that a scan meets, at little more than the cost of reading its row. */
#pragma once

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
} sw_crash_variant;

/* Set `walks`, and the resolver's `symbols` and `tenant`. Everything else is zeroed. */
typedef struct {
    sw_crash_walks *walks;
    sw_resolver resolver;
    bool has_walked;

    SW_VEC(sw_crash_variant) variants;
    sw_key_set variant_digests; /* numbered like `variants` */
    sw_arena text;

    /* Of the present segment. */
    uint64_t segment_serial;
    const sw_symbols *symbols;
    bool has_fingerprints;
    sw_key_set memo_keys;
    SW_VEC(size_t) memo;

    /* Scratch. */
    sw_crash_facts *facts;
    sw_buffer walk;
    sw_buffer title;
} sw_crash_classifier;

/* Gives the position in `variants` for a row of the visit's crashes, which has SW_CLASSIFIER_COLUMNS. `symbols` are
 * then the segment's. */
sw_status sw_crash_classify(sw_crash_classifier *classifier, sw_visit *visit, const sw_table *crashes, size_t row,
                            size_t *variant, sw_error *error);

/* Call it before visits of another scan. */
void sw_crash_classifier_rewind(sw_crash_classifier *classifier);

/* Also saves the walks that it made. */
void sw_crash_classifier_free(sw_crash_classifier *classifier);
