#include "formats/format.h"

#include "formats/android/contention.h"
#include "formats/chrome/trace.h"
#include "formats/chrome/v8.h"
#include "formats/chrome/v8_heap.h"
#include "formats/field/field.h"
#include "formats/field/step.h"
#include "formats/firefox/gecko.h"
#include "formats/firefox/processed.h"
#include "formats/folded/folded.h"
#include "formats/jfr/jfr.h"
#include "formats/kui/kui.h"
#include "formats/legacy_pprof/legacy_pprof.h"
#include "formats/native/native.h"
#include "formats/otlp/otlp.h"
#include "formats/perf/perf.h"
#include "formats/perfetto/perfetto.h"
#include "formats/pprof/pprof.h"
#include "formats/speedscope/speedscope.h"
#include "formats/webkit/safari.h"
#include "formats/webkit/webkit.h"

const sw_format *const sw_formats[] = {
    &sw_format_kui,
    &sw_format_jfr,
    &sw_format_perf_data,
    &sw_format_legacy_cpu,
    &sw_format_legacy_text,
    &sw_format_native,
    &sw_format_pprof,
    &sw_format_otlp,
    &sw_format_otlp_json,
    &sw_format_perfetto,
    &sw_format_speedscope,
    &sw_format_field,
    &sw_format_gecko,
    &sw_format_firefox_processed,
    &sw_format_webkit,
    &sw_format_safari,
    &sw_format_v8,
    &sw_format_v8_heap,
    &sw_format_chrome_trace,
    &sw_format_contention_json,
    &sw_format_contention_text,
    &sw_format_contention_binary,
    &sw_format_perf_script,
    &sw_format_folded,
    &sw_format_lines,
};
const size_t sw_format_count = SW_COUNT(sw_formats);

const sw_step_codec sw_step_codecs[SW_STEP_KINDS] = {
    [SW_STEP_FIELD_PAGE] = {sw_field_step_write, sw_field_step_read},
};
