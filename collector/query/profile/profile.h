/* A profile: stacks merged from any number of segments, each with an exact sum.
 *
 * Values are first added up by stack id in a tally, which touches no names. Flushing the tally then merges the stacks
 * that it saw into the profile, at a cost that follows their number and not the size of the segment. */
#pragma once

#include "base/status.h"
#include "base/sum.h"
#include "model/interner.h"
#include "query/scan/coverage.h"
#include "store/segment.h"

/* What tells two code frames apart. With the first three, each merged code frame has a function that bears
 * the shown name (sw_code_frame_name), and is blank in what the detail leaves out. */
typedef enum {
    SW_DETAIL_FUNCTIONS, /* the name; and the function's file, line and column if it has SW_FUNCTION_LOCAL_NAME */
    SW_DETAIL_LINES,     /* those, the function's file, and the code frame's line */
    SW_DETAIL_ADDRESSES, /* those, the module and the offset */
    SW_DETAIL_EVERYTHING,
    /* Only whether it has a name, and the module if it has none. Calls between equal code frames are left out, so the
     * stacks of a whole fleet become few. */
    SW_DETAIL_UNNAMED_MODULES,
} sw_detail;

typedef struct {
    sw_detail detail;
    bool script_leaves; /* each stack ends at its innermost named script function, or is empty if it has none */
    sw_interner interner;
    SW_VEC(sw_sum) values; /* by stack: the sum of the samples that end there. As long as the table of stacks */
    sw_sum total;
    sw_sum truncated;    /* the part of the total in stacks that were cut short */
    sw_sum unsymbolized; /* and in stacks whose innermost code frame has no function name */
    sw_sum unsampled;    /* and in stacks under SW_NOT_SAMPLED */
    /* 1 for amounts, or SW_SPREAD_WHOLE if they are spread. For levels every sum is value times nanoseconds, over this
     * many. */
    sw_sum divisor;
    int64_t spread_uploads;                   /* of those that count only in part */
    SW_VEC(struct sw_known_path) known_paths; /* the call paths that tallies have merged, with what each became */
    sw_hash_index path_index;
} sw_profile;

/* False when memory runs out; it must still be freed. */
bool sw_profile_init(sw_profile *profile, sw_detail detail);
void sw_profile_free(sw_profile *profile);

/* One of the profile's sums, in the unit of the answer. */
static inline sw_sum sw_profile_scale(const sw_profile *profile, sw_sum sum)
{
    return sw_sum_divide(sum, profile->divisor);
}

/* Sets the values of the coverage that come from stacks. */
void sw_profile_cover(const sw_profile *profile, sw_coverage *coverage);

/* For stacks made by hand in the profile's own interner. False when memory runs out, or the interner has failed. */
bool sw_profile_add(sw_profile *profile, sw_id stack, sw_sum value);

/* The memory that its stacks take. */
size_t sw_profile_bytes(const sw_profile *profile);

/* Frees its stacks and symbols, and keeps its totals. False when memory runs out. */
bool sw_profile_drop_stacks(sw_profile *profile);

/* Adds to a profile another that has the same detail and divisor. */
sw_status sw_profile_merge(sw_profile *into, const sw_profile *from, sw_error *error);

/* Orders two code frames of one set of symbols by what they say, whatever their ids: first by function name. */
int sw_code_frame_compare(const sw_symbols *symbols, sw_id a, sw_id b);

/* Sums by stack id, for one set of symbols at a time. A zeroed tally is empty; keep one for a whole query.
 * Running out of memory is sticky, and is reported by sw_tally_flush. */
typedef struct {
    SW_VEC(int64_t) sums;     /* by stack */
    SW_VEC(sw_id) touched;    /* the stacks whose sums may not be 0 */
    SW_VEC(sw_id) waiting;    /* more of them, which the next flush leaves */
    SW_VEC(sw_sum) spill;     /* by stack: what did not fit in `sums`. Empty until something does not */
    struct sw_merger *merger; /* for flushing */
    /* May be set while the profile has no stacks, if nothing else will add to it until it drops them again. Most of its
     * symbols then stay out of the interner's indexes, which is quicker. */
    bool is_sole_writer;
    bool failed;
} sw_tally;

/* Makes room for the stacks of `symbols`. Call it before adding any of them. False when memory runs out. */
bool sw_tally_prepare(sw_tally *tally, const sw_symbols *symbols);

void sw_tally_add(sw_tally *tally, sw_id stack, sw_sum value);

/* Adds `count` rows of two columns, each times `weight`: the rows listed in `picked`, or the first ones if it is NULL.
 * Either column may be NULL, and a value may be SW_ABSENT. */
void sw_tally_add_rows(sw_tally *tally, const int64_t *stacks, const int64_t *values, const uint32_t *picked,
                       size_t count, sw_sum weight);

/* Merges the sums into the profile and empties the tally, also on failure. SW_SYMBOLS_CODE is scope enough. */
sw_status sw_tally_flush(sw_tally *tally, const sw_symbols *symbols, sw_profile *profile, sw_error *error);

/* For flushing in parts: leaves all but `most` of the sums out of the next flush. False if none are left at all. A
 * flush that fails drops them too. */
bool sw_tally_next_part(sw_tally *tally, size_t most);

/* Keeps the sums, for a profile that has dropped its stacks. */
void sw_tally_forget_profile(sw_tally *tally);

/* Sums may be by call path in place of stack, for one profile with SW_DETAIL_FUNCTIONS. The profile remembers what
 * each became, so a flush comes in two steps. The first adds the paths that it knows, and says whether others are left.
 * Only those need the segment's symbols. With `symbols` NULL, they are dropped. */
bool sw_tally_prepare_paths(sw_tally *tally, const sw_call_paths *paths);
bool sw_tally_flush_known_paths(sw_tally *tally, const sw_call_paths *paths, sw_profile *profile);
sw_status sw_tally_flush_new_paths(sw_tally *tally, const sw_call_paths *paths, const sw_symbols *symbols,
                                   sw_profile *profile, sw_error *error);

/* For finding stacks instead of adding to them: attach, locate any number, and end with sw_tally_flush. False when
 * memory runs out. */
bool sw_tally_attach(sw_tally *tally, const sw_symbols *symbols, sw_profile *profile);

/* The profile's stack that this one merges into. */
sw_id sw_tally_locate(sw_tally *tally, sw_id stack);

/* The same for a call path, which the profile then knows. Recalling one that it knows needs no symbols. */
sw_id sw_tally_locate_path(sw_tally *tally, const sw_call_paths *paths, sw_id path);
bool sw_profile_recall_path(const sw_profile *profile, const sw_call_paths *paths, sw_id path, sw_id *stack);

void sw_tally_free(sw_tally *tally);
