#include "store/chunk/column.h"

#include "model/tables.h"

/* Tokens below 64 are the number itself. Then come four for each power of two up to 2^32, and two for each above. */
#define DIRECT_TOKENS 64
#define DIRECT_BITS 6
#define WIDE_BITS 32
#define FIRST_WIDE_TOKEN (DIRECT_TOKENS + (WIDE_BITS - DIRECT_BITS) * 4)
#define NUMBER_TOKENS (FIRST_WIDE_TOKEN + (64 - WIDE_BITS) * 2)
#define ABSENT_TOKEN 255

#define ZIGZAG_FLAG 8
#define WIDEST_STEP 56 /* bits that one unaligned 8-byte access is sure to cover */

static struct {
    uint64_t least[256];
    uint64_t mask[256];
    uint8_t extra_bits[256];
} token_meaning;

/* By number. Looking one up is quicker than counting its bits. */
static uint8_t small_tokens[1 << 14];

__attribute__((constructor)) static void describe_tokens(void)
{
    uint64_t least = 0;
    for (unsigned token = 0; token < NUMBER_TOKENS; token++) {
        unsigned extra = 0;
        if (token >= FIRST_WIDE_TOKEN)
            extra = WIDE_BITS + (token - FIRST_WIDE_TOKEN) / 2 - 1;
        else if (token >= DIRECT_TOKENS)
            extra = DIRECT_BITS + (token - DIRECT_TOKENS) / 4 - 2;
        token_meaning.least[token] = least;
        token_meaning.mask[token] = (UINT64_C(1) << extra) - 1;
        token_meaning.extra_bits[token] = (uint8_t)extra;
        if (least < SW_COUNT(small_tokens))
            memset(small_tokens + least, (int)token, (size_t)1 << extra);
        least += UINT64_C(1) << extra;
    }
}

static inline unsigned top_bit(uint64_t number)
{
    return 63 - (unsigned)__builtin_clzll(number | 1);
}

static inline uint8_t token_of(uint64_t number)
{
    if (__builtin_expect(number < SW_COUNT(small_tokens) << 16, 1)) {
        unsigned shift = 8 * ((number >= SW_COUNT(small_tokens)) + (number >= SW_COUNT(small_tokens) << 8));
        return (uint8_t)(small_tokens[number >> shift] + 4 * shift);
    }
    unsigned top = top_bit(number);
    if (top >= WIDE_BITS)
        return (uint8_t)(FIRST_WIDE_TOKEN + (top - WIDE_BITS) * 2 + (number >> (top - 1) & 1));
    return (uint8_t)(DIRECT_TOKENS + (top - DIRECT_BITS) * 4 + (number >> (top - 2) & 3));
}

/* Differences wrap, and wrap back when decoded. */
static inline int64_t remainder_of(sw_column_method method, int64_t cell, int64_t previous, const int64_t *other,
                                   size_t row)
{
    if (method == SW_METHOD_DELTA)
        return (int64_t)((uint64_t)cell - (uint64_t)previous);
    if (method == SW_METHOD_BELOW)
        return (int64_t)((uint64_t)sw_or_zero(other[row]) - (uint64_t)cell);
    return cell;
}

static bool find_multiple(const int64_t *cells, const int64_t *other, size_t rows, int64_t *factor)
{
    size_t first = 0;
    while (first < rows && sw_or_zero(other[first]) == 0 && cells[first] == other[first])
        first++;
    if (first < rows && (sw_or_zero(other[first]) == 0 || cells[first] == SW_ABSENT))
        return false;
    *factor = first < rows ? cells[first] / other[first] : 1;
    for (size_t row = first; row < rows; row++) {
        int64_t product = SW_ABSENT;
        if ((other[row] != SW_ABSENT && __builtin_mul_overflow(other[row], *factor, &product)) || product != cells[row])
            return false;
    }
    return true;
}

/* Whichever prediction leaves the fewest bits, judged on a spread of rows. */
static sw_column_method choose_prediction(const int64_t *cells, const int64_t *other, size_t rows)
{
    size_t cost[SW_METHODS] = {0};
    size_t stride = rows / 64 | 1;
    for (size_t row = rows > 1; row < rows; row += stride) {
        if (cells[row] == SW_ABSENT)
            continue;
        int64_t previous = row ? sw_or_zero(cells[row - 1]) : 0;
        cost[SW_METHOD_PLAIN] += top_bit(sw_zigzag(cells[row]));
        cost[SW_METHOD_DELTA] +=
            top_bit(sw_zigzag(remainder_of(SW_METHOD_DELTA, cells[row], previous, other, row))) + 1;
        if (other)
            cost[SW_METHOD_BELOW] +=
                top_bit(sw_zigzag(remainder_of(SW_METHOD_BELOW, cells[row], previous, other, row)));
    }
    /* Small numbers are whole tokens, whose entropy no difference lowers. */
    bool small = cost[SW_METHOD_PLAIN] <= (rows + stride - 1) / stride * (DIRECT_BITS - 2);
    sw_column_method best = !small && cost[SW_METHOD_DELTA] < cost[SW_METHOD_PLAIN] ? SW_METHOD_DELTA : SW_METHOD_PLAIN;
    return other && cost[SW_METHOD_BELOW] < cost[best] ? SW_METHOD_BELOW : best;
}

static uint64_t common_factor(uint64_t a, uint64_t b)
{
    while (a) {
        uint64_t rest = b % a;
        b = a;
        a = rest;
    }
    return b;
}

/* Divides its multiples by a multiplication: an odd number has an inverse modulo 2^64, and the twos are shifted out. */
typedef struct {
    uint64_t inverse;
    uint64_t quotient_max;
    unsigned twos;
} exact_divisor;

static exact_divisor exact_divisor_of(uint64_t factor)
{
    unsigned twos = (unsigned)__builtin_ctzll(factor);
    uint64_t odd = factor >> twos;
    uint64_t inverse = odd; /* right in three bits, and each of Newton's steps doubles those */
    for (int step = 0; step < 5; step++)
        inverse *= 2 - odd * inverse;
    return (exact_divisor){.inverse = inverse, .quotient_max = UINT64_MAX / factor, .twos = twos};
}

static inline bool divides(exact_divisor divisor, uint64_t number)
{
    uint64_t product = number * divisor.inverse;
    return (product >> divisor.twos | product << (-divisor.twos & 63)) <= divisor.quotient_max;
}

/* Sets the plan's factor and zigzag. Returns the bits that any remainder has. */
static inline __attribute__((always_inline)) uint64_t measure_remainders(sw_column_plan *plan, sw_column_method method,
                                                                         const int64_t *cells, const int64_t *other,
                                                                         size_t rows)
{
    uint64_t factor = 0;
    exact_divisor divisor = {.inverse = 1}; /* which divides only 0 */
    int64_t bits = 0;
    int64_t previous = 0;
    size_t row = 0;
    for (; row < rows && factor != 1; row++) {
        if (cells[row] == SW_ABSENT)
            continue;
        int64_t remainder = remainder_of(method, cells[row], previous, other, row);
        previous = cells[row];
        bits |= remainder;
        uint64_t size = remainder < 0 ? 0 - (uint64_t)remainder : (uint64_t)remainder;
        if (!divides(divisor, size))
            divisor = exact_divisor_of(factor = common_factor(factor, size));
    }
    for (; row < rows && bits >= 0; row++) {
        bool is_present = cells[row] != SW_ABSENT;
        bits |= remainder_of(method, cells[row], previous, other, row) & -(int64_t)is_present;
        previous = is_present ? cells[row] : previous;
    }
    plan->zigzag = bits < 0;
    plan->factor = factor == 0 || factor > INT64_MAX ? 1 : (int64_t)factor;
    return (uint64_t)bits;
}

typedef struct {
    uint8_t *next;
    uint64_t held; /* the bits of the unfinished byte */
    unsigned count;
} bit_writer;

/* Needs eight bytes of room. */
static inline void put_bits(bit_writer *out, uint64_t bits, unsigned count)
{
    out->held |= bits << out->count;
    out->count += count;
    uint64_t ordered = htole64(out->held);
    memcpy(out->next, &ordered, sizeof ordered);
    out->next += out->count / 8;
    out->held >>= out->count & ~7U;
    out->count &= 7;
}

static inline __attribute__((always_inline)) void write_streams(sw_column_plan *plan, sw_column_method method,
                                                                const int64_t *cells, const int64_t *other, size_t rows,
                                                                sw_buffer *tokens, sw_buffer *bits)
{
    enum {
        BATCH = 4096
    };
    uint64_t any_bits = measure_remainders(plan, method, cells, other, rows);
    if (!sw_buffer_reserve(tokens, rows))
        return;
    size_t tokens_start = tokens->size;
    tokens->size += rows;
    if (method == SW_METHOD_PLAIN && plan->factor == 1 && any_bits < DIRECT_TOKENS) {
        uint8_t *token = tokens->data + tokens_start;
        for (size_t row = 0; row < rows; row++)
            token[row] = cells[row] == SW_ABSENT ? ABSENT_TOKEN : (uint8_t)cells[row];
        return;
    }
    size_t bits_start = bits->size;

    const exact_divisor divisor = exact_divisor_of((uint64_t)plan->factor);
    const bool zigzag = plan->zigzag;
    int64_t previous = 0;
    bit_writer out = {0};
    for (size_t row = 0; row < rows;) {
        size_t end = SW_MIN(row + BATCH, rows);
        if (!sw_buffer_reserve(bits, (end - row + 2) * sizeof(uint64_t)))
            return;
        uint8_t *token = tokens->data + tokens_start;
        for (out.next = bits->data + bits->size; row < end; row++) {
            if (cells[row] == SW_ABSENT) {
                token[row] = ABSENT_TOKEN;
                continue;
            }
            int64_t remainder = remainder_of(method, cells[row], previous, other, row);
            previous = cells[row];
            remainder = (int64_t)((uint64_t)(remainder >> divisor.twos) * divisor.inverse);
            uint64_t number = zigzag ? sw_zigzag(remainder) : (uint64_t)remainder;
            uint8_t chosen = token[row] = token_of(number);
            unsigned extra = token_meaning.extra_bits[chosen];
            number &= token_meaning.mask[chosen];
            if (extra > WIDEST_STEP) {
                put_bits(&out, number & UINT32_MAX, 32);
                number >>= 32;
                extra -= 32;
            }
            put_bits(&out, number, extra);
        }
        bits->size = (size_t)(out.next - bits->data);
    }
    if (out.count)
        sw_buffer_put_byte(bits, (uint8_t)out.held);
    plan->bit_bytes = bits->size - bits_start;
}

sw_column_plan sw_column_encode(int64_t *const *columns, size_t column, size_t near, size_t rows, sw_buffer *tokens,
                                sw_buffer *bits)
{
    const int64_t *cells = columns[column];
    size_t same = 1;
    while (same < rows && cells[same] == cells[0])
        same++;
    if (same == rows)
        return (sw_column_plan){.method = SW_METHOD_CONSTANT, .factor = cells[0]};

    /* Only a column that is usually read with this one may predict it: one that it is near, or another value. */
    sw_column_plan plan = {.method = SW_METHOD_MULTIPLE};
    for (plan.other = 0; plan.other < column; plan.other++) {
        bool related = (near && plan.other == near) || (!near && plan.other >= SW_SAMPLE_VALUES);
        if (related && columns[plan.other] && find_multiple(cells, columns[plan.other], rows, &plan.factor))
            return plan;
    }

    const int64_t *other = near ? columns[near] : NULL;
    plan = (sw_column_plan){.method = choose_prediction(cells, other, rows), .other = (uint8_t)near};
    if (plan.method == SW_METHOD_PLAIN)
        write_streams(&plan, SW_METHOD_PLAIN, cells, other, rows, tokens, bits);
    else if (plan.method == SW_METHOD_DELTA)
        write_streams(&plan, SW_METHOD_DELTA, cells, other, rows, tokens, bits);
    else
        write_streams(&plan, SW_METHOD_BELOW, cells, other, rows, tokens, bits);
    return plan;
}

/* At least WIDEST_STEP bits from `position` on, with zeros past the end. */
static inline uint64_t peek_bits(sw_slice bits, size_t position)
{
    uint64_t word = 0;
    size_t start = position / 8;
    if (__builtin_expect(start + sizeof word <= bits.size, 1)) {
        memcpy(&word, bits.data + start, sizeof word);
        word = le64toh(word);
    } else {
        for (size_t end = bits.size; end > start; end--)
            word = word << 8 | bits.data[end - 1];
    }
    return word >> position % 8;
}

/* Reads rows for as long as they are of the commonest kind, as stacks and counts are, and returns how many. */
static inline __attribute__((always_inline)) size_t read_plainly(sw_column_method method,
                                                                 const uint8_t *restrict tokens, sw_slice bits,
                                                                 size_t rows, int64_t *restrict cells,
                                                                 size_t *bit_position)
{
    uint64_t previous = 0;
    size_t row = 0;
    if (bits.size < sizeof(uint64_t)) {
        for (; row < rows && tokens[row] < DIRECT_TOKENS; row++)
            cells[row] = (int64_t)(previous = tokens[row] + (method == SW_METHOD_DELTA ? previous : 0));
        return row;
    }
    const size_t last_safe = (bits.size - sizeof(uint64_t)) * 8;
    size_t position = 0;
    for (; row < rows && position <= last_safe && tokens[row] < FIRST_WIDE_TOKEN; row++) {
        uint8_t token = tokens[row];
        uint64_t word;
        memcpy(&word, bits.data + position / 8, sizeof word);
        uint64_t number = token_meaning.least[token] + (le64toh(word) >> position % 8 & token_meaning.mask[token]);
        position += token_meaning.extra_bits[token];
        cells[row] = (int64_t)(previous = number + (method == SW_METHOD_DELTA ? previous : 0));
    }
    *bit_position = position;
    return row;
}

static inline __attribute__((always_inline)) bool read_streams(const sw_column_plan *plan, sw_column_method method,
                                                               const uint8_t *tokens, sw_slice bits,
                                                               const int64_t *other, size_t rows, int64_t *cells)
{
    const uint64_t factor = (uint64_t)plan->factor;
    const bool zigzag = plan->zigzag;
    const bool mixed = bits.size > rows / 16; /* then a branch on the token would often be guessed wrong */
    size_t position = 0;
    size_t row = 0;
    if (factor == 1 && !zigzag && method != SW_METHOD_BELOW)
        row = read_plainly(method, tokens, bits, rows, cells, &position);
    uint64_t previous = row ? (uint64_t)cells[row - 1] : 0;
    for (; row < rows; row++) {
        uint8_t token = tokens[row];
        uint64_t number = token;
        if (mixed || token >= DIRECT_TOKENS) {
            uint64_t extra = peek_bits(bits, position);
            if (__builtin_expect(token >= FIRST_WIDE_TOKEN, 0)) {
                cells[row] = SW_ABSENT;
                if (token == ABSENT_TOKEN)
                    continue;
                if (token >= NUMBER_TOKENS)
                    return false;
                extra = (extra & UINT32_MAX) | peek_bits(bits, position + 32) << 32;
            }
            number = token_meaning.least[token] + (extra & token_meaning.mask[token]);
            position += token_meaning.extra_bits[token];
        }
        number = (zigzag ? (uint64_t)sw_unzigzag(number) : number) * factor;
        if (method == SW_METHOD_DELTA)
            number = previous += number;
        else if (method == SW_METHOD_BELOW)
            number = (uint64_t)sw_or_zero(other[row]) - number;
        cells[row] = (int64_t)number;
    }
    return (position + 7) / 8 == bits.size;
}

bool sw_column_decode(const sw_column_plan *plan, const uint8_t *tokens, sw_slice bits, const int64_t *other,
                      size_t rows, int64_t *cells)
{
    const int64_t factor = plan->factor;
    switch (plan->method) {
    case SW_METHOD_CONSTANT:
        for (size_t row = 0; row < rows; row++)
            cells[row] = factor;
        return true;
    case SW_METHOD_MULTIPLE:
        for (size_t row = 0; row < rows; row++)
            cells[row] = other[row] == SW_ABSENT ? SW_ABSENT : (int64_t)((uint64_t)other[row] * (uint64_t)factor);
        return true;
    case SW_METHOD_PLAIN:
        return read_streams(plan, SW_METHOD_PLAIN, tokens, bits, other, rows, cells);
    case SW_METHOD_DELTA:
        return read_streams(plan, SW_METHOD_DELTA, tokens, bits, other, rows, cells);
    default:
        return read_streams(plan, SW_METHOD_BELOW, tokens, bits, other, rows, cells);
    }
}

void sw_column_plan_write(const sw_column_plan *plan, sw_buffer *out)
{
    sw_buffer_put_varint(out, plan->method | (plan->zigzag ? ZIGZAG_FLAG : 0));
    sw_buffer_put_signed(out, plan->factor);
    if (sw_column_needs_other(plan))
        sw_buffer_put_varint(out, plan->other);
    if (sw_column_has_tokens(plan))
        sw_buffer_put_varint(out, plan->bit_bytes);
}

sw_column_plan sw_column_plan_read(sw_cursor *in, size_t column)
{
    uint64_t code = sw_cursor_varint(in);
    if ((code & ~(uint64_t)ZIGZAG_FLAG) >= SW_METHODS)
        code = sw_cursor_fail(in);
    sw_column_plan plan = {.method = (sw_column_method)(code & ~(uint64_t)ZIGZAG_FLAG), .zigzag = code & ZIGZAG_FLAG};
    plan.factor = sw_cursor_signed(in);
    if (sw_column_needs_other(&plan))
        plan.other = (uint8_t)sw_cursor_below(in, column);
    if (sw_column_has_tokens(&plan))
        plan.bit_bytes = sw_cursor_below(in, UINT64_C(1) << 40);
    return plan;
}
