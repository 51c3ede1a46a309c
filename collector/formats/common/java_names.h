/* A JVM gives generated classes a new number or address on every run, which would keep their stacks from merging. The
 * lasting names are Pyroscope's: "App$$Lambda$17/0x00007f01.run" becomes "App$$Lambda_.run". */
#pragma once

#include "model/recording.h"

/* Appends the lasting name of a class. */
void sw_java_put_class(sw_slice name, sw_buffer *out);

/* Renames the recording's functions that belong to such classes. Its references need not have been checked. */
void sw_java_settle_names(sw_recording *recording);
