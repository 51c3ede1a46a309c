/* Removes the traces of storage from a recording that was read back. */
#pragma once

#include "model/recording.h"

/* Moves the untimed samples behind the timed ones, in an order that follows from their content alone, and then numbers
 * the symbols by first use. False when memory runs out; the recording can then only be destroyed. */
bool sw_recording_make_canonical(sw_recording *recording);
