#include "base/words.h"

#define BLANKS " \t"

sw_status sw_words_take(char **text, char **word, sw_error *error)
{
    char *in = *word = *text + strspn(*text, BLANKS);
    char *out = in;
    char quote = 0;
    for (; *in && (quote || !strchr(BLANKS, *in)); in++) {
        if ((unsigned char)*in < ' ')
            return SW_FAIL(error, SW_ERR_MALFORMED, "it holds a control character");
        if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '"' || *in == '\'') && (out == *word || out[-1] == '='))
            quote = *in;
        else
            *out++ = *in;
    }
    *text = in + (*in != '\0');
    *out = '\0';
    return quote ? SW_FAIL(error, SW_ERR_MALFORMED, "a quote is not closed") : SW_OK;
}

static sw_status read_setting(char **text, sw_setting_reader *read, void *context, sw_error *error)
{
    char *word = NULL;
    SW_TRY(sw_words_take(text, &word, error));
    const char *value = strchrnul(word, '=');
    sw_slice name = sw_slice_of(word, (size_t)(value - word));
    if (!*value++ || !*value)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "it is not SETTING=VALUE; put no spaces around \"=\", and quote a value that has any");
    return read(context, name, value, error);
}

sw_status sw_words_read_settings(char *text, sw_setting_reader *read, void *context, sw_error *error)
{
    for (size_t number = 2; *(text += strspn(text, BLANKS)) && *text != '#'; number++)
        SW_TRY_AT(read_setting(&text, read, context, error), error, "word %zu", number);
    return SW_OK;
}

sw_status sw_settings_set(const sw_setting *settings, size_t count, const char *known, sw_slice name, const char *value,
                          sw_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!sw_slice_is(name, settings[i].name))
            continue;
        if (*settings[i].value)
            return SW_FAIL(error, SW_ERR_MALFORMED, "%s is given twice", settings[i].name);
        *settings[i].value = value;
        return SW_OK;
    }
    return SW_FAIL(error, SW_ERR_MALFORMED, "there is no such setting; they are %s", known);
}
