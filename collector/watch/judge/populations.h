/* A population is the instances of a service that run one release in one environment. Judges compare nothing across
 * environments, and look for steps and leaks within one population. */
#pragma once

#include "watch/judge/judge.h"

/* The names of a series' population, which borrow from its labels. */
typedef struct {
    const char *environment_label;
    sw_slice environment;
    sw_slice version;
} sw_population_names;

sw_population_names sw_population_names_of(sw_slice labels);
bool sw_population_is(const sw_population *population, sw_population_names names);

/* Appends the selector of its uploads: with `whole`, of all its labels, and otherwise of its release alone. */
void sw_population_selector(const sw_population *population, const char *service, bool whole, sw_buffer *out);

/* The release that this one replaced or runs beside; or NULL. */
const sw_population *sw_population_base(const sw_watched *service, const sw_population *population);

/* The release of its environment that came last of those that ran at this time, or soon after; or NULL. */
const sw_population *sw_population_running(const sw_watched *service, const sw_population *population, int64_t time_ns);

/* Whether it has run long enough to be past its warm-up, or as long as it ever will. `alone_ns` is how long that takes
 * if it has no base. */
bool sw_population_is_settled(const sw_judge *judge, const sw_population *population, int64_t alone_ns);
bool sw_population_has_ended(const sw_judge *judge, const sw_population *population);

/* A scan of one population's uploads. It must not move. */
typedef struct {
    sw_coverage coverage;
    sw_selector *selector;
    sw_scan *scan;
} sw_population_scan;

/* Close it whatever the result. Without a population it is of the whole service. */
sw_status sw_population_scan_open(sw_population_scan *scan, const sw_judge *judge, const sw_population *population,
                                  sw_range range, sw_error *error);
void sw_population_scan_close(sw_population_scan *scan);

/* One pass over the uploads that start in the range: of a scan, and of a population. */
sw_status sw_visit_starts(sw_scan *scan, const sw_pass *pass, sw_error *error);
sw_status sw_population_visit(const sw_judge *judge, const sw_population *population, sw_range range,
                              const sw_pass *pass, sw_error *error);

/* Whether a judge that suspects nothing may read so many uploads of deferred heads, which it is then charged for. */
bool sw_judge_may_read(const sw_judge *judge, int64_t deferred_uploads);
