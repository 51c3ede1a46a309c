/* Picks the message of a panic out of what a Go or Rust program writes to its standard error, and keeps nothing else of
 * that. All of this is safe in a signal handler, and makes no system call. */
#pragma once

#include "upload/crash_note.h"

/* Each is given every write. The second is true if a panic's text begins there. */
void sw_panic_text_read_go(const char *text, size_t size);
bool sw_panic_text_read_rust(const char *text, size_t size);

/* Whether the calling thread has written the latest one, and it has not been taken. */
bool sw_panic_text_is_new(void);

/* If so, puts its kind and message in the note. */
void sw_panic_text_take(sw_crash_note *note);
