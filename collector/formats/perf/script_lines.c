/* A command may hold spaces, digits and colons, so a heading is read outwards from its time, or else from its event.
 * Where bare numbers could be several things, the width that perf pads each to tells them apart. */
#include "formats/perf/script_lines.h"

#include "base/clock.h"
#include "encoding/text_fields.h"
#include "model/names.h"

/* With the space before them. */
#define THREAD_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17

/* All that precedes a tracepoint's own text fits in these. */
#define WORDS_MAX 24

typedef struct {
    sw_slice text;
    size_t width; /* with the gap before it */
} word;

static word take_word(sw_slice *line)
{
    size_t start = 0;
    while (start < line->size && sw_is_gap(line->data[start]))
        start++;
    size_t end = start;
    while (end < line->size && !sw_is_gap(line->data[end]))
        end++;
    word taken = {sw_slice_after(sw_slice_of(line->data, end), start), end};
    *line = sw_slice_after(*line, end);
    return taken;
}

static sw_slice from(sw_slice line, const uint8_t *start)
{
    return sw_slice_after(line, (size_t)(start - line.data));
}

static bool is_address(sw_slice text)
{
    uint64_t address = 0;
    return sw_word_to_number(text, 16, &address);
}

/* Absent unless it is one. perf writes -1 for a thread that has ended. */
static int64_t number_of(sw_slice text)
{
    uint64_t number = 0;
    if (sw_slice_is(text, "-1"))
        return -1;
    return sw_word_to_number(text, 10, &number) && number <= INT64_MAX ? (int64_t)number : SW_ABSENT;
}

/* "6709.771979:", or with nine digits. */
static int64_t time_of(sw_slice text)
{
    if (!sw_slice_ends_with(text, ":"))
        return SW_ABSENT;
    sw_slice whole = sw_name_before(text, ".");
    size_t digits = text.size - SW_MIN(whole.size + 2, text.size);
    if (digits != 6 && digits != 9)
        return SW_ABSENT;
    int64_t seconds = number_of(whole);
    int64_t fraction = number_of(sw_slice_of(text.data + whole.size + 1, digits));
    if (seconds < 0 || seconds >= SW_START_MAX / SW_SECOND || fraction < 0)
        return SW_ABSENT;
    return seconds * SW_SECOND + fraction * (digits == 6 ? SW_MICROSECOND : 1);
}

static bool is_cpu(sw_slice text)
{
    return text.size > 2 && text.data[0] == '[' && text.data[text.size - 1] == ']' &&
           number_of(sw_slice_of(text.data + 1, text.size - 2)) != SW_ABSENT;
}

static bool read_thread(sw_slice text, sw_perf_sample *sample)
{
    sw_slice first = sw_name_before(text, "/");
    bool has_both = first.size < text.size;
    int64_t thread_id = number_of(has_both ? sw_slice_after(text, first.size + 1) : text);
    if (thread_id == SW_ABSENT || number_of(first) == SW_ABSENT)
        return false;
    sample->thread_id = thread_id;
    sample->process_id = has_both ? number_of(first) : SW_ABSENT;
    return true;
}

/* What -F +misc and +tod put between the thread and the time. */
static bool is_extra(sw_slice text)
{
    bool is_date = text.size == 10 && text.data[4] == '-' && text.data[7] == '-';
    bool is_time_of_day = text.size > 9 && text.data[2] == ':' && text.data[5] == ':' && text.data[8] == '.';
    return is_date || is_time_of_day || sw_name_is_any(text, SW_WORDS("K", "U", "H", "G", "g", "KE", "UE"));
}

/* Reads the words before the time or the period. `is_padded` unless the line has visibly lost its padding. */
static void read_task(const word *words, size_t count, bool is_padded, sw_perf_sample *sample)
{
    size_t plain = count;
    while (plain > 1 && is_extra(words[plain - 1].text))
        plain--;
    bool has_cpu = plain > 0 && is_cpu(words[plain - 1].text);
    plain -= has_cpu;
    if (plain > 0 &&
        (words[plain - 1].width + (plain == 1) >= THREAD_WIDTH || has_cpu || !is_padded ||
         sw_slice_contains(words[plain - 1].text, "/")) &&
        read_thread(words[plain - 1].text, sample))
        count = plain - 1;
    else if (has_cpu)
        count = plain;
    if (count > 0) {
        sw_slice last = words[count - 1].text;
        sample->command = sw_slice_of(words[0].text.data, (size_t)(last.data + last.size - words[0].text.data));
    }
}

/* The last padded address: that of the data, with -F +addr, comes before that of the code. */
static sw_slice find_frame(sw_slice text)
{
    sw_slice found = {0};
    for (sw_slice left = text; left.size;) {
        word next = take_word(&left);
        if (next.width >= ADDRESS_WIDTH && is_address(next.text))
            found = from(text, next.text.data);
    }
    return found;
}

static bool is_event(sw_slice text)
{
    return text.size > 1 && sw_slice_ends_with(text, ":");
}

/* In a line without a time. A command such as "tmux: server" ends before the number that precedes an event. */
static size_t find_event(const word *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sw_perf_sample ignored;
        bool follows_number = i > 0 && (read_thread(words[i - 1].text, &ignored) || is_cpu(words[i - 1].text));
        bool is_last = i + 1 == count;
        if (is_event(words[i].text) && (follows_number || is_last))
            return i;
    }
    return count;
}

sw_perf_heading sw_perf_heading_parse(sw_slice line)
{
    sw_perf_heading heading = {
        .sample = {.process_id = SW_ABSENT, .thread_id = SW_ABSENT, .time_ns = SW_ABSENT, .period = SW_ABSENT}};
    sw_perf_sample *sample = &heading.sample;
    word words[WORDS_MAX] = {0};
    size_t count = 0;
    for (sw_slice left = line; left.size && count < WORDS_MAX;) {
        word next = take_word(&left);
        if (next.width >= ADDRESS_WIDTH && is_address(next.text))
            break;
        words[count++] = next;
    }

    size_t next = 0;
    while (next < count && (sample->time_ns = time_of(words[next].text)) == SW_ABSENT)
        next++;
    if (next < count) {
        size_t padding = words[next].width - words[next].text.size;
        read_task(words, next, padding + sw_name_before(words[next].text, ".").size >= THREAD_WIDTH, sample);
        next++;
        if (next < count && (sample->period = number_of(words[next].text)) != SW_ABSENT)
            next++;
    } else {
        next = find_event(words, count);
        bool has_period = next > 0 && words[next - 1].width + (next == 1) >= PERIOD_WIDTH &&
                          (sample->period = number_of(words[next - 1].text)) != SW_ABSENT;
        read_task(words, next - has_period, true, sample);
    }
    if (sample->period < 0)
        sample->period = SW_ABSENT;
    if (next < count && is_event(words[next].text)) {
        sample->event = sw_slice_of(words[next].text.data, words[next].text.size - 1);
        next++;
    }

    heading.rest = next ? from(line, words[next - 1].text.data + words[next - 1].text.size) : line;
    heading.frame = find_frame(heading.rest);
    heading.rest = sw_without_gaps(heading.rest);
    if (!heading.frame.size && next < count && is_address(words[next].text) &&
        sw_perf_frame_parse(heading.rest).states_file)
        heading.frame = heading.rest;
    return heading;
}

bool sw_perf_line_is_frame(sw_slice line)
{
    sw_slice rest = line;
    word first = take_word(&rest);
    if (!is_address(first.text))
        return false;
    if (line.data[0] == '\t')
        return true;
    /* Its tab may have become spaces, or be gone. A command may look like an address too. */
    if (first.width == ADDRESS_WIDTH || (first.width < ADDRESS_WIDTH && !sw_perf_frame_parse(line).states_file))
        return false;
    sw_perf_heading heading = sw_perf_heading_parse(line);
    return heading.sample.time_ns == SW_ABSENT && !heading.sample.event.size &&
           (first.width > ADDRESS_WIDTH || !find_frame(rest).size);
}

/* The size of "SYMBOL" in "SYMBOL+0x1f". */
static size_t size_without_offset(sw_slice symbol)
{
    size_t size = symbol.size;
    while (size > 0 && is_address(sw_slice_of(symbol.data + size - 1, 1)))
        size--;
    return size > 3 && size < symbol.size && sw_slice_ends_with(sw_slice_of(symbol.data, size), "+0x") ? size - 3
                                                                                                       : symbol.size;
}

sw_perf_frame sw_perf_frame_parse(sw_slice text)
{
    sw_perf_frame frame = {0};
    sw_word_to_number(take_word(&text).text, 16, &frame.address);
    text = sw_name_before_any(text, SW_WORDS(" insn: ", " ilen: ", " ABI:"));
    text.size = text.size ? (size_t)(sw_without_gaps(text).data - text.data) + sw_without_gaps(text).size : 0;
    frame.symbol = sw_without_gaps(text);
    /* Symbols and paths both have parentheses of their own. */
    for (size_t open = sw_slice_ends_with(text, ")") ? text.size - 1 : 0; open > 1 && !frame.states_file; open--) {
        if (text.data[open - 1] != '(' || text.data[open - 2] != ' ')
            continue;
        sw_slice symbol = sw_slice_of(text.data, open - 2);
        sw_slice file = sw_slice_of(text.data + open, text.size - open - 1);
        frame.is_inlined = sw_slice_is(file, "inlined");
        frame.states_file = frame.is_inlined || sw_name_starts_with_any(file, SW_WORDS("/", "[", "./")) ||
                            size_without_offset(symbol) < symbol.size || sw_slice_ends_with(symbol, "[unknown]");
        if (frame.states_file) {
            frame.symbol = sw_without_gaps(symbol);
            frame.file = frame.is_inlined || sw_slice_is(file, "[unknown]") ? frame.file : file;
        }
    }
    frame.symbol.size = size_without_offset(frame.symbol);
    if (sw_slice_is(frame.symbol, "[unknown]"))
        frame.symbol.size = 0;
    return frame;
}

bool sw_perf_source_line_parse(sw_slice line, sw_perf_source_line *source)
{
    *source = (sw_perf_source_line){0};
    if (line.size < 3 || !sw_slice_starts_with(line, "  ") || sw_is_gap(line.data[2]))
        return false;
    sw_slice text = sw_name_before_any(sw_slice_after(line, 2), SW_WORDS(" (inlined)", " (discriminator", " insn: "));
    source->is_inlined = sw_slice_ends_with(line, " (inlined)");
    sw_slice digits = sw_name_after_last(text, ':');
    uint64_t number = 0;
    if (digits.size < text.size && sw_word_to_number(digits, 10, &number) && number <= UINT32_MAX) {
        source->line = (uint32_t)number;
        source->file = sw_slice_of(text.data, number ? text.size - digits.size - 1 : 0);
    } else if (!sw_slice_ends_with(text, "]") && !sw_slice_ends_with(text, ":?") &&
               size_without_offset(text) == text.size) {
        return false;
    }
    return sw_perf_heading_parse(line).sample.time_ns == SW_ABSENT;
}
