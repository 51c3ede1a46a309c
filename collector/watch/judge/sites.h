/* Adds up one upload at a time by site: the code that a value is put down to, known by a key that lasts across
 * releases (model/stable_names.h). */
#pragma once

#include "watch/judge/metrics.h"

typedef enum {
    SW_SITE_LEAF,    /* the innermost function */
    SW_SITE_CALLER,  /* the innermost that is not the runtime's */
    SW_SITE_THROUGH, /* the function with the key `through`, wherever it is in the stack */
} sw_site_rule;

typedef struct {
    sw_slice name;
    uint64_t hash; /* of its key */
    double value;  /* in the upload that was last read */
} sw_site;

/* Start with the first two. Site 0 takes what has no other. */
typedef struct {
    sw_site_rule rule;
    sw_slice through;
    bool is_of_one_release; /* its keys are then cheaper, and no good for other releases */

    sw_key_set keys;
    SW_VEC(sw_site) all; /* numbered like the keys */
    /* These are of the upload that was last read. Render frames have no sites: the slow ones go to site 0. */
    SW_VEC(uint32_t) touched;
    double total;
    double extent; /* the seconds that it recorded, or its render frames */

    uint64_t segment_serial;   /* set it to 0 between scans */
    SW_VEC(uint32_t) by_frame; /* these two hold a site plus 1 */
    SW_VEC(uint32_t) by_stack;
    sw_arena names;
    sw_buffer scratch;
} sw_sites;

/* The upload must have the metric, unless that is of a table of its own. */
sw_status sw_sites_read(sw_sites *sites, sw_visit *visit, sw_metric_id metric, sw_error *error);
void sw_sites_free(sw_sites *sites);

/* The rule by which a metric's sites are told apart. */
sw_site_rule sw_site_rule_of(sw_metric_id metric);

/* The upload's sum of a metric of samples, from its header where that has it. */
sw_status sw_upload_total(sw_visit *visit, sw_metric_id metric, double *total, sw_error *error);

/* For how long it recorded amounts. One that does not say is taken to be of the usual length. */
double sw_upload_seconds(const sw_visit *visit);
