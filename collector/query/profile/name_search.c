#include "query/profile/name_search.h"

/* As a matcher, which has the limits that keep an expression from running long. */
static sw_status compile(sw_slice expression, sw_selector **pattern, sw_error *error)
{
    sw_buffer text = {0};
    sw_buffer_put(&text, sw_text("name=~\"(?i).*?(?:"));
    for (size_t i = 0; i < expression.size; i++) {
        if (expression.data[i] == '"' || expression.data[i] == '\\')
            sw_buffer_put_byte(&text, '\\');
        sw_buffer_put_byte(&text, expression.data[i]);
    }
    sw_buffer_put(&text, sw_text(").*\""));
    sw_status status = text.failed ? SW_FAIL_MEMORY(error) : sw_selector_parse(sw_buffer_slice(&text), pattern, error);
    sw_buffer_free(&text);
    return status;
}

void sw_name_search_begin(sw_name_search *search, sw_slice text)
{
    *search = (sw_name_search){0};
    sw_list_search_begin(&search->plain, text);
    if (text.size > 2 && text.data[0] == '/' && text.data[text.size - 1] == '/' &&
        compile(sw_slice_of(text.data + 1, text.size - 2), &search->pattern, &search->failure) == SW_ERR_MEMORY)
        search->status = SW_ERR_MEMORY;
}

bool sw_name_search_finds(sw_name_search *search, sw_slice name)
{
    if (!search->pattern)
        return sw_list_search_finds(&search->plain, sw_cell_text(name));
    bool matches = false;
    if (search->status == SW_OK)
        search->status = sw_selector_test(search->pattern, 0, name, &matches, &search->failure);
    return search->status == SW_OK && matches;
}

sw_status sw_name_search_end(sw_name_search *search, sw_error *error)
{
    sw_selector_free(search->pattern);
    SW_TRY(sw_list_search_end(&search->plain, error));
    if (search->status == SW_ERR_LIMIT)
        return SW_FAIL(error, SW_ERR_LIMIT, "parameter q: the regular expression takes too long on a function's name");
    return search->status == SW_OK ? SW_OK : SW_FAIL_MEMORY(error);
}
