#include "formats/common/fractions.h"

#include <math.h>

#include "base/sum.h"

/* From here on a double holds no fraction. */
#define FRACTIONS_BELOW 0x1p52

/* The fractions of one innermost function. */
typedef struct {
    size_t first;
    size_t count;
    double sum;
} group;

double sw_fraction_split(double value, int64_t *whole)
{
    if (fabs(value) >= FRACTIONS_BELOW)
        return 0;
    *whole = (int64_t)floor(value);
    return value - floor(value);
}

void sw_fractions_add(sw_fractions *fractions, sw_recording *recording, sw_id row, double part)
{
    if (part <= 0 || !row || sw_recording_failed(recording))
        return;
    const sw_symbols *symbols = &recording->interner.symbols;
    sw_id stack = sw_table_ref(&recording->tables[SW_TABLE_SAMPLES], SW_SAMPLE_STACK, row - 1);
    sw_id function = symbols->code_frames.items[symbols->stacks.items[stack].code_frame].function;
    if (!SW_VEC_PUSH(fractions, (sw_fraction){.part = part, .row = row, .function = function}))
        sw_recording_fail(recording);
}

static int compare_places(const void *left, const void *right)
{
    const sw_fraction *a = left;
    const sw_fraction *b = right;
    return a->function != b->function ? SW_ORDER(a->function, b->function) : SW_ORDER(a->row, b->row);
}

static int compare_remainders(const void *left, const void *right)
{
    const group *a = left;
    const group *b = right;
    int order = SW_ORDER(b->sum - floor(b->sum), a->sum - floor(a->sum));
    return order ? order : SW_ORDER(a->first, b->first);
}

/* Each row gets what the running sum gains by it, so that no rounding error builds up. */
static void deal_group(const sw_fraction *fractions, const group *among, int64_t units, sw_recording *recording,
                       size_t column)
{
    sw_table *samples = &recording->tables[SW_TABLE_SAMPLES];
    double sum = 0;
    int64_t dealt = 0;
    for (const sw_fraction *each = fractions + among->first; each < fractions + among->first + among->count; each++) {
        sum += each->part;
        int64_t due = llround(sum / among->sum * (double)units);
        sw_sum value = (sw_sum)sw_or_zero(sw_table_number(samples, column, each->row - 1)) + due - dealt;
        if (!sw_table_set(samples, SW_TABLE_SAMPLES, column, each->row - 1, sw_sum_clamp(value)))
            sw_recording_fail(recording);
        dealt = due;
    }
}

/* The largest remainder method, among functions. */
void sw_fractions_deal(sw_fractions *fractions, sw_recording *recording, size_t column)
{
    SW_VEC(group) groups = {0};
    SW_VEC_SORT(fractions, compare_places);
    for (size_t i = 0; i < fractions->count;) {
        group next = {.first = i};
        for (; i < fractions->count && fractions->items[i].function == fractions->items[next.first].function; i++)
            next.sum += fractions->items[i].part;
        next.count = i - next.first;
        if (!SW_VEC_PUSH(&groups, next))
            sw_recording_fail(recording);
    }
    double remainders = 0;
    for (size_t i = 0; i < groups.count; i++)
        remainders += groups.items[i].sum - floor(groups.items[i].sum);
    size_t rounded_up = (size_t)llround(remainders);
    SW_VEC_SORT(&groups, compare_remainders);
    for (size_t i = 0; i < groups.count; i++)
        deal_group(fractions->items, &groups.items[i], (int64_t)groups.items[i].sum + (i < rounded_up), recording,
                   column);
    SW_VEC_FREE(&groups);
}
