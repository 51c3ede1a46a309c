#include "formats/chrome/conventions.h"

bool sw_chrome_is_main_thread(sw_slice name)
{
    static const char *const main_threads[] = {"CrBrowserMain", "CrGpuMain", "CrRendererMain", "CrUtilityMain",
                                               "JavaScriptMainThread"};
    return sw_is_one_of(name, main_threads, SW_COUNT(main_threads));
}

bool sw_chrome_is_pause(sw_slice name)
{
    static const char *const pauses[] = {
        "BlinkGC.AtomicPhase",         "GCEvent",       "MajorGC", "MinorGC", "V8.GCCompactor", "V8.GCFinalizeMC",
        "V8.GCFinalizeMCReduceMemory", "V8.GCScavenger"};
    return sw_is_one_of(name, pauses, SW_COUNT(pauses));
}

void sw_chrome_add_readings(sw_trace *trace, sw_id process, sw_slice name, sw_slice id, sw_id arguments,
                            int64_t time_ns)
{
    const sw_symbols *symbols = &trace->recording->interner.symbols;
    for (sw_id list = arguments; list;) {
        sw_attribute reading = symbols->attributes.items[list];
        list = reading.previous;
        double level = reading.kind == SW_ATTRIBUTE_REAL ? sw_cell_to_real(reading.value) : (double)reading.value;
        if (reading.kind == SW_ATTRIBUTE_TEXT &&
            !sw_json_parse_real(sw_symbols_string(symbols, reading.value), &level)) {
            SW_RECORDING_SKIPPED(trace->recording, 1,
                                 "counter values that are not numbers were left out, first in \"%.*s\"",
                                 SW_QUOTE(name));
            continue;
        }
        sw_slice series = sw_symbols_string(symbols, reading.key);
        sw_buffer_clear(&trace->key);
        sw_buffer_printf(&trace->key, "%.*s", SW_QUOTE(name));
        if (id.size)
            sw_buffer_printf(&trace->key, "[%.*s]", SW_QUOTE(id));
        if (!sw_slice_is(series, "value"))
            sw_buffer_printf(&trace->key, ".%.*s", SW_QUOTE(series));
        sw_trace_allocated(trace, !trace->key.failed);
        sw_trace_add_gauge(trace, process, sw_recording_string(trace->recording, sw_buffer_slice(&trace->key)), time_ns,
                           level);
    }
}
