/* Java Flight Recorder files, from the JDK and from async-profiler. docs/reference/formats/jfr.md says what is kept.
 * The option `rate_hz` overrides the file's sampling period, and `contexts` names the labels of its events. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_jfr;

/* The attribute of the recording that holds async-profiler's `event` setting, such as "itimer". */
#define SW_JFR_EVENT_ATTRIBUTE "jfr_event"
