#include "crash/grouping/facts.h"

#include "base/search.h"
#include "model/crash_words.h"
#include "model/names.h"

/* No stack lies below this address: a fault there comes of a null pointer. */
#define NULL_PAGES_END 0x10000

bool sw_crash_says_overflow(sw_slice name)
{
    return sw_slice_contains(name, "Recursion") || sw_slice_contains(name, "StackOverflow") ||
           sw_slice_contains(name, "STACK_OVERFLOW") || sw_slice_is(name, "SystemStackError") ||
           sw_slice_is(name, "RangeError");
}

static bool add_exception(sw_crash_facts *facts, sw_crash_exception exception, int64_t address)
{
    if (sw_slice_is(exception.name, "RangeError"))
        exception.is_no_overflow = !sw_slice_contains(exception.message, "call stack");
    else
        exception.is_no_overflow = address >= 0 && address < NULL_PAGES_END && !sw_crash_says_overflow(exception.name);
    return SW_VEC_PUSH(&facts->exceptions, exception);
}

static sw_slice text_of(const sw_symbols *symbols, sw_id list, const char *key)
{
    const sw_attribute *found = sw_attribute_find(symbols, list, sw_text(key));
    return found && found->kind == SW_ATTRIBUTE_TEXT ? sw_symbols_string(symbols, found->value) : sw_text("");
}

/* Its lane is named "TYPE: MESSAGE". Only an event's may be just "TYPE": another such lane is a coroutine. */
static bool add_cause(sw_crash_facts *facts, const sw_crash_rows *rows, size_t lane, sw_id stack)
{
    const sw_symbols *symbols = rows->symbols;
    sw_slice title = sw_symbols_string(symbols, sw_table_ref(rows->tracks, SW_NAME, lane));
    sw_id list = sw_table_ref(rows->tracks, SW_ATTRIBUTES, lane);
    const sw_attribute *parent = sw_attribute_find(symbols, list, sw_text(SW_EXCEPTION_PARENT_KEY));
    if (!rows->is_report && !sw_slice_contains(title, ": "))
        return true;
    sw_slice link = text_of(symbols, list, SW_EXCEPTION_LINK_KEY);
    size_t last = facts->exceptions.count - 1;
    sw_crash_exception cause = {.name = sw_name_before(title, ": "),
                                .module = text_of(symbols, list, SW_EXCEPTION_MODULE_KEY),
                                .role = sw_slice_is(link, SW_LINK_SUPPRESSED) ? SW_EXCEPTION_SUPPRESSED
                                        : sw_slice_is(link, SW_LINK_MEMBER)   ? SW_EXCEPTION_MEMBER
                                                                              : SW_EXCEPTION_CAUSE,
                                .parent = (uint32_t)(parent ? SW_MIN((size_t)parent->value, last) : last),
                                .stack = stack};
    cause.message = sw_slice_after(title, SW_MIN(title.size, cause.name.size + 2));
    return add_exception(facts, cause, SW_ABSENT);
}

sw_crash_rows sw_crash_rows_of_report(const sw_recording *recording)
{
    return (sw_crash_rows){.symbols = &recording->interner.symbols,
                           .attributes = recording->attributes,
                           .is_report = true,
                           .crashes = &recording->tables[SW_TABLE_CRASHES],
                           .threads = &recording->tables[SW_TABLE_CRASH_THREADS],
                           .tracks = &recording->tables[SW_TABLE_TRACKS]};
}

bool sw_crash_facts_read(sw_crash_facts *facts, const sw_crash_rows *rows)
{
    const sw_symbols *symbols = facts->symbols = rows->symbols;
    facts->annotations = sw_table_ref(rows->crashes, SW_ATTRIBUTES, rows->row);
    facts->fingerprint = text_of(symbols, facts->annotations, SW_FINGERPRINT_KEY);
    facts->platform = text_of(symbols, rows->attributes, SW_EVENT_PLATFORM_KEY);
    facts->template = text_of(symbols, rows->attributes, SW_MESSAGE_TEMPLATE_KEY);
    facts->error_code = text_of(symbols, rows->attributes, SW_ERROR_CODE_KEY);
    facts->exceptions.count = 0;
    sw_crash_exception thrown = {
        .name = sw_symbols_string(symbols, sw_table_ref(rows->crashes, SW_NAME, rows->row)),
        .module = text_of(symbols, rows->attributes, SW_EXCEPTION_MODULE_KEY),
        .message = sw_symbols_string(symbols, sw_table_ref(rows->crashes, SW_CRASH_MESSAGE, rows->row)),
        .stack = sw_table_ref(rows->crashes, SW_CRASH_STACK, rows->row)};
    bool ok = add_exception(facts, thrown, sw_table_number(rows->crashes, SW_CRASH_ADDRESS, rows->row));
    const sw_table *threads = rows->threads;
    SW_SEARCH(first, 0, threads->rows, sw_table_ref(threads, SW_CRASH_THREAD_CRASH, first) <= rows->row);
    for (size_t row = first; ok && row < threads->rows; row++) {
        if (sw_table_ref(threads, SW_CRASH_THREAD_CRASH, row) != rows->row + 1)
            break;
        sw_id track = sw_table_ref(rows->threads, SW_TRACK, row);
        if (track && sw_table_ref(rows->tracks, SW_TRACK_KIND, track - 1) == SW_TRACK_IS_LANE)
            ok = add_cause(facts, rows, track - 1, sw_table_ref(rows->threads, SW_CRASH_THREAD_STACK, row));
    }
    return ok;
}

bool sw_crash_facts_add_frames(sw_crash_facts *facts, const sw_symbols *symbols)
{
    facts->frames.count = 0;
    for (size_t i = 0; i < facts->exceptions.count; i++) {
        sw_crash_exception *exception = &facts->exceptions.items[i];
        exception->first = facts->frames.count;
        exception->depth = 0;
        for (sw_id at = exception->stack; at && exception->depth < SW_SIGNATURE_DEPTH_MAX; exception->depth++) {
            if (!SW_VEC_PUSH(&facts->frames, sw_crash_frame_of(symbols, symbols->stacks.items[at].code_frame)))
                return false;
            at = symbols->stacks.items[at].parent;
        }
    }
    return true;
}

void sw_crash_facts_free(sw_crash_facts *facts)
{
    SW_VEC_FREE(&facts->exceptions);
    SW_VEC_FREE(&facts->frames);
}
