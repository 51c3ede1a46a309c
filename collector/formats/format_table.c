#include "formats/format.h"

#if __has_include("formats/kui.h")
#include "formats/kui.h"
#endif
#if __has_include("formats/native.h")
#include "formats/native.h"
#endif
#if __has_include("formats/pprof.h")
#include "formats/pprof.h"
#endif
#if __has_include("formats/field.h")
#include "formats/field.h"
#endif
#if __has_include("formats/gecko.h")
#include "formats/gecko.h"
#endif
#if __has_include("formats/firefox_processed.h")
#include "formats/firefox_processed.h"
#endif
#if __has_include("formats/webkit.h")
#include "formats/webkit.h"
#endif
#if __has_include("formats/safari.h")
#include "formats/safari.h"
#endif
#if __has_include("formats/v8.h")
#include "formats/v8.h"
#endif
#if __has_include("formats/chrome_trace.h")
#include "formats/chrome_trace.h"
#endif
#if __has_include("formats/contention.h")
#include "formats/contention.h"
#endif
#if __has_include("formats/folded.h")
#include "formats/folded.h"
#endif

const sw_format *const sw_formats[] = {
#if __has_include("formats/kui.h")
    &sw_format_kui,
#endif
#if __has_include("formats/native.h")
    &sw_format_native,
#endif
#if __has_include("formats/pprof.h")
    &sw_format_pprof,
#endif
#if __has_include("formats/field.h")
    &sw_format_field,
#endif
#if __has_include("formats/gecko.h")
    &sw_format_gecko,
#endif
#if __has_include("formats/firefox_processed.h")
    &sw_format_firefox_processed,
#endif
#if __has_include("formats/webkit.h")
    &sw_format_webkit,
#endif
#if __has_include("formats/safari.h")
    &sw_format_safari,
#endif
#if __has_include("formats/v8.h")
    &sw_format_v8,
#endif
#if __has_include("formats/chrome_trace.h")
    &sw_format_chrome_trace,
#endif
#if __has_include("formats/contention.h")
    &sw_format_contention_json,
#endif
#if __has_include("formats/contention.h")
    &sw_format_contention_text,
#endif
#if __has_include("formats/contention.h")
    &sw_format_contention_binary,
#endif
#if __has_include("formats/folded.h")
    &sw_format_folded,
    &sw_format_lines,
#endif
};
const size_t sw_format_count = SW_COUNT(sw_formats);
