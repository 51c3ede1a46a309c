#include "store/chunk/rollup_stacks.h"

#include "store/chunk/rollup_codec.h"

#define PAGE_SLOTS 256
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

static size_t page_bytes(const sw_stack_adder *adder, const sw_stack_sums *sums)
{
    return PAGE_SLOTS * lane_count(adder, sums->layout) * sizeof(int64_t);
}

/* Makes room to list a page for every slot that the layout has. */
static bool list_pages(const sw_stack_adder *adder, sw_stack_sums *sums)
{
    return SW_VEC_EXTEND(&sums->pages, adder->by_layout.items[sums->layout].slot_count / PAGE_SLOTS + 1);
}

static bool make_page(sw_stack_adder *adder, sw_stack_sums *sums, size_t page, size_t bytes_max)
{
    size_t bytes = page_bytes(adder, sums);
    if (adder->bytes + bytes > bytes_max || !(sums->pages.items[page] = sw_alloc(1, bytes)))
        return false;
    adder->bytes += bytes;
    sums->pages_made++;
    return true;
}

bool sw_stack_sums_add_upload(sw_stack_adder *adder, sw_stack_sums *sums, size_t bytes_max)
{
    if (!list_pages(adder, sums))
        return false;
    size_t lanes = lane_count(adder, sums->layout);
    size_t rows = adder->rows;
    const uint32_t *slots = adder->row_slots.items;
    int64_t *const *pages = sums->pages.items;
    bool overflows = false;
    for (size_t row = 0; row < rows; row++) {
        size_t page = slots[row] / PAGE_SLOTS;
        if (!pages[page] && !make_page(adder, sums, page, bytes_max))
            return false;
        int64_t *cells = pages[page] + slots[row] % PAGE_SLOTS * lanes;
        for (size_t lane = 0; lane < lanes; lane++) {
            if (adder->lanes[lane])
                overflows |= __builtin_add_overflow(cells[lane], sw_or_zero(adder->lanes[lane][row]), &cells[lane]);
        }
    }
    return !overflows;
}

bool sw_stack_sums_add(sw_stack_adder *adder, sw_stack_sums *sums, const sw_stack_sums *other, size_t bytes_max)
{
    if (other->pages_made && !list_pages(adder, sums))
        return false;
    size_t count = PAGE_SLOTS * lane_count(adder, sums->layout);
    bool overflows = false;
    for (size_t page = 0; page < other->pages.count; page++) {
        const int64_t *added = other->pages.items[page];
        if (!added)
            continue;
        if (!sums->pages.items[page] && !make_page(adder, sums, page, bytes_max))
            return false;
        int64_t *cells = sums->pages.items[page];
        for (size_t i = 0; i < count; i++)
            overflows |= __builtin_add_overflow(cells[i], added[i], &cells[i]);
    }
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

/* Of a gathered column: one more than the sums have slots, since a row is written before it is known to be kept. */
static size_t column_length(const sw_stack_sums *sums)
{
    return sums->pages_made * PAGE_SLOTS + 1;
}

/* `cells` has room for the halves' columns. */
static bool gather_rows(const sw_stack_adder *adder, const sw_stack_sums *sums, int64_t *cells,
                        sw_table halves[SW_ROLLUP_HALVES])
{
    const sw_layout *layout = &adder->layouts[sums->layout];
    size_t columns = 0;
    for (sw_rollup_half half = 0; half < SW_ROLLUP_HALVES; half++) {
        halves[half].columns[SW_SAMPLE_STACK] = cells + columns++ * column_length(sums);
        for (size_t type = 0; type < layout->type_count; type++) {
            if (half == SW_ROLLUP_LOW || layout->types[type].kind == SW_KIND_LEVEL)
                halves[half].columns[SW_SAMPLE_VALUES + type] = cells + columns++ * column_length(sums);
        }
    }
    size_t lanes = lane_count(adder, sums->layout);
    bool fits = true;
    for (size_t stack = 0; fits && sums->pages_made && stack < adder->stack_count; stack++) {
        size_t slot = adder->by_layout.items[sums->layout].slots[stack];
        size_t page = (slot - 1) / PAGE_SLOTS;
        if (slot && page < sums->pages.count && sums->pages.items[page])
            fits = gather_row(adder, layout, stack, sums->pages.items[page] + (slot - 1) % PAGE_SLOTS * lanes, halves);
    }
    return fits;
}

bool sw_stack_sums_encode(const sw_stack_adder *adder, const sw_stack_sums *sums, size_t rows_max,
                          sw_table_streams *streams)
{
    size_t columns = SW_ROLLUP_HALVES + lane_count(adder, sums->layout);
    int64_t *cells = sw_resize(NULL, columns * column_length(sums), sizeof *cells);
    sw_table halves[SW_ROLLUP_HALVES] = {0};
    bool is_kept = cells && gather_rows(adder, sums, cells, halves) && halves[SW_ROLLUP_LOW].rows <= rows_max;
    for (sw_rollup_half half = 0; half < SW_ROLLUP_HALVES; half++)
        sw_table_encode(is_kept ? &halves[half] : &(const sw_table){0}, SW_TABLE_SAMPLES, streams);
    sw_free(cells);
    return is_kept;
}

void sw_stack_sums_free(sw_stack_adder *adder, sw_stack_sums *sums)
{
    adder->bytes -= sums->pages_made * page_bytes(adder, sums);
    for (size_t page = 0; page < sums->pages.count; page++)
        sw_free(sums->pages.items[page]);
    SW_VEC_FREE(&sums->pages);
    *sums = (sw_stack_sums){.layout = sums->layout};
}
