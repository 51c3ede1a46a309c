#include "store/chunk/rollup_stacks.h"

#include "store/chunk/rollup_codec.h"

#define LOW_MASK (((int64_t)1 << SW_ROLLUP_LOW_BITS) - 1)

static size_t lane_count(const sw_stack_adder *adder, size_t layout)
{
    return adder->layouts[layout].type_count + sw_layout_level_count(&adder->layouts[layout]);
}

static bool find_slots(sw_stack_adder *adder, size_t layout, const sw_table *samples, size_t bytes_max)
{
    if (!SW_VEC_EXTEND(&adder->by_layout, layout + 1) || !SW_VEC_RESERVE(&adder->row_slots, samples->rows))
        return false;
    sw_stack_slots *own = &adder->by_layout.items[layout];
    if (!own->slots) {
        size_t bytes = adder->bytes + adder->stack_count * sizeof *own->slots;
        own->slots = bytes <= bytes_max ? sw_alloc(adder->stack_count, sizeof *own->slots) : NULL;
        if (!own->slots)
            return false;
        adder->bytes = bytes;
    }
    for (size_t row = 0; row < samples->rows; row++) {
        uint32_t *slot = &own->slots[sw_table_ref(samples, SW_SAMPLE_STACK, row)];
        if (*slot == 0)
            *slot = ++own->slot_count;
        adder->row_slots.items[row] = *slot - 1;
    }
    return true;
}

static bool weigh(const int64_t *values, size_t rows, int64_t weight, int64_t *low, int64_t *high)
{
    for (size_t row = 0; row < rows; row++) {
        sw_sum product = (sw_sum)(values ? sw_or_zero(values[row]) : 0) * weight;
        low[row] = (int64_t)(product & LOW_MASK);
        high[row] = (int64_t)(product >> SW_ROLLUP_LOW_BITS);
        if (high[row] != product >> SW_ROLLUP_LOW_BITS || high[row] == SW_ABSENT)
            return false;
    }
    return true;
}

bool sw_stack_adder_take(sw_stack_adder *adder, size_t layout, const sw_table *samples, int64_t hold_ns,
                         size_t bytes_max)
{
    const sw_layout *types = &adder->layouts[layout];
    size_t rows = adder->rows = samples->rows;
    if (!find_slots(adder, layout, samples, bytes_max) ||
        !SW_VEC_RESERVE(&adder->cells, SW_ROLLUP_HALVES * sw_layout_level_count(types) * rows))
        return false;
    int64_t *spare = adder->cells.items;
    for (size_t type = 0, high_lane = types->type_count; type < types->type_count; type++) {
        adder->lanes[type] = samples->columns[SW_SAMPLE_VALUES + type];
        if (types->types[type].kind != SW_KIND_LEVEL)
            continue;
        if (!weigh(adder->lanes[type], rows, hold_ns / adder->hold_unit_ns, spare, spare + rows))
            return false;
        adder->lanes[type] = spare;
        adder->lanes[high_lane++] = spare + rows;
        spare += SW_ROLLUP_HALVES * rows;
    }
    return true;
}

void sw_stack_adder_free(sw_stack_adder *adder)
{
    for (size_t i = 0; i < adder->by_layout.count; i++)
        sw_free(adder->by_layout.items[i].slots);
    SW_VEC_FREE(&adder->by_layout);
    SW_VEC_FREE(&adder->row_slots);
    SW_VEC_FREE(&adder->cells);
}

/* Makes room for every slot that the layout has. */
static bool grow(sw_stack_adder *adder, sw_stack_sums *sums, size_t bytes_max)
{
    size_t needed = adder->by_layout.items[sums->layout].slot_count;
    if (sums->slot_count >= needed)
        return true;
    size_t lanes = lane_count(adder, sums->layout);
    size_t count = SW_MIN(needed + needed / 4, adder->stack_count);
    size_t added = (count - sums->slot_count) * lanes * sizeof *sums->cells;
    int64_t *cells = adder->bytes + added <= bytes_max ? sw_resize(sums->cells, count * lanes, sizeof *cells) : NULL;
    if (!cells)
        return false;
    memset(cells + sums->slot_count * lanes, 0, added);
    adder->bytes += added;
    sums->cells = cells;
    sums->slot_count = count;
    return true;
}

bool sw_stack_sums_add_upload(sw_stack_adder *adder, sw_stack_sums *sums, size_t bytes_max)
{
    if (!grow(adder, sums, bytes_max))
        return false;
    size_t lanes = lane_count(adder, sums->layout);
    size_t rows = adder->rows;
    const uint32_t *slots = adder->row_slots.items;
    bool overflows = false;
    for (size_t lane = 0; lane < lanes; lane++) {
        const int64_t *values = adder->lanes[lane];
        int64_t *cells = sums->cells + lane;
        for (size_t row = 0; values && row < rows; row++) {
            int64_t *sum = &cells[slots[row] * lanes];
            overflows |= __builtin_add_overflow(*sum, sw_or_zero(values[row]), sum);
        }
    }
    return !overflows;
}

bool sw_stack_sums_add(sw_stack_adder *adder, sw_stack_sums *sums, const sw_stack_sums *other, size_t bytes_max)
{
    if (other->slot_count == 0)
        return true;
    if (!grow(adder, sums, bytes_max))
        return false;
    bool overflows = false;
    size_t count = SW_MIN(sums->slot_count, other->slot_count) * lane_count(adder, sums->layout);
    for (size_t i = 0; i < count; i++)
        overflows |= __builtin_add_overflow(sums->cells[i], other->cells[i], &sums->cells[i]);
    return !overflows;
}

/* Appends a stack's row to each half in which it is not all 0. */
static bool gather_row(const sw_stack_adder *adder, const sw_layout *layout, size_t stack, const int64_t *lanes,
                       sw_table halves[SW_ROLLUP_HALVES])
{
    sw_table *low = &halves[SW_ROLLUP_LOW];
    sw_table *high = &halves[SW_ROLLUP_HIGH];
    bool any_low = false;
    bool any_high = false;
    for (size_t type = 0, high_lane = layout->type_count; type < layout->type_count; type++) {
        int64_t value = lanes[type];
        if (layout->types[type].kind == SW_KIND_LEVEL) {
            int64_t *carried = &high->columns[SW_SAMPLE_VALUES + type][high->rows];
            if (__builtin_add_overflow(lanes[high_lane++], value >> SW_ROLLUP_LOW_BITS, carried) ||
                !sw_rollup_high_fits(*carried, adder->hold_unit_ns))
                return false;
            any_high |= *carried != 0;
            value &= LOW_MASK;
        }
        if (value == SW_ABSENT)
            return false;
        low->columns[SW_SAMPLE_VALUES + type][low->rows] = value;
        any_low |= value != 0;
    }
    low->columns[SW_SAMPLE_STACK][low->rows] = high->columns[SW_SAMPLE_STACK][high->rows] = (int64_t)stack;
    low->rows += any_low;
    high->rows += any_high;
    return true;
}

bool sw_stack_sums_encode(const sw_stack_adder *adder, const sw_stack_sums *sums, sw_table_streams *streams)
{
    const sw_layout *layout = &adder->layouts[sums->layout];
    size_t lanes = lane_count(adder, sums->layout);
    size_t rows_max = sums->slot_count + 1;
    int64_t *cells = sw_resize(NULL, (SW_ROLLUP_HALVES + lanes) * rows_max, sizeof *cells);
    if (!cells)
        return false;
    sw_table halves[SW_ROLLUP_HALVES] = {0};
    size_t columns = 0;
    for (sw_rollup_half half = 0; half < SW_ROLLUP_HALVES; half++) {
        halves[half].columns[SW_SAMPLE_STACK] = cells + columns++ * rows_max;
        for (size_t type = 0; type < layout->type_count; type++) {
            if (half == SW_ROLLUP_LOW || layout->types[type].kind == SW_KIND_LEVEL)
                halves[half].columns[SW_SAMPLE_VALUES + type] = cells + columns++ * rows_max;
        }
    }
    bool fits = true;
    for (size_t stack = 0; fits && sums->slot_count && stack < adder->stack_count; stack++) {
        size_t slot = adder->by_layout.items[sums->layout].slots[stack];
        if (slot && slot <= sums->slot_count)
            fits = gather_row(adder, layout, stack, sums->cells + (slot - 1) * lanes, halves);
    }
    for (sw_rollup_half half = 0; fits && half < SW_ROLLUP_HALVES; half++)
        sw_table_encode(&halves[half], SW_TABLE_SAMPLES, streams);
    sw_free(cells);
    return fits;
}

void sw_stack_sums_free(sw_stack_adder *adder, sw_stack_sums *sums)
{
    adder->bytes -= sums->slot_count * lane_count(adder, sums->layout) * sizeof *sums->cells;
    sw_free(sums->cells);
    *sums = (sw_stack_sums){.layout = sums->layout};
}
