/* Lines of the form `URL SETTING=VALUE...`, as scrape targets and receivers are written. Their errors quote nothing,
 * since any word may be a secret. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Cuts the next word out of `*text`, in place. Blanks within quotes belong to the word, and the quotes do not. */
sw_status sw_words_take(char **text, char **word, sw_error *error);

typedef sw_status sw_setting_reader(void *context, sw_slice name, const char *value, sw_error *error);

/* Reads the words after the first, in place, up to a comment. */
sw_status sw_words_read_settings(char *text, sw_setting_reader *read, void *context, sw_error *error);

typedef struct {
    const char *name;
    const char **value; /* NULL until it is given */
} sw_setting;

/* Sets the one of that name. `known` lists them for the error. */
sw_status sw_settings_set(const sw_setting *settings, size_t count, const char *known, sw_slice name, const char *value,
                          sw_error *error);
