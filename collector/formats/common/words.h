/* The words that a reader itself spells: names that it looks for, and names and keys that it gives to records. */
#pragma once

#include "model/recording.h"

/* They need no cleaning. */
static inline sw_id sw_word(sw_recording *recording, const char *word)
{
    return sw_intern_string(&recording->interner, sw_text(word));
}

/* Each appends an attribute to `list`, which may be 0, and returns the longer list. Empty text adds none. */
static inline sw_id sw_with_text(sw_recording *recording, sw_id list, const char *key, sw_id text)
{
    return text ? sw_recording_text_attribute(recording, list, sw_word(recording, key), text) : list;
}

static inline sw_id sw_with_integer(sw_recording *recording, sw_id list, const char *key, int64_t value)
{
    return sw_recording_integer_attribute(recording, list, sw_word(recording, key), value);
}

static inline bool sw_is_one_of(sw_slice text, const char *const *words, size_t count)
{
    while (count > 0 && !sw_slice_is(text, words[count - 1]))
        count--;
    return count > 0;
}
