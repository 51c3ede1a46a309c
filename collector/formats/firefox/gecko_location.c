#include "formats/firefox/gecko_location.h"

#include <ctype.h>

#define NUMBER_DIGITS_MAX 9

static const uint8_t *find(sw_slice text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

static sw_slice before(sw_slice text, const uint8_t *end)
{
    return sw_slice_of(text.data, (size_t)(end - text.data));
}

/* Takes `mark` and a number off the end of the text. Gives -1, and leaves the text alone, if they are not there. */
static int64_t take_number(sw_slice *text, uint8_t mark)
{
    size_t start = text->size;
    while (start > 0 && isdigit(text->data[start - 1]))
        start--;
    if (start < 2 || start == text->size || text->size - start > NUMBER_DIGITS_MAX || text->data[start - 1] != mark)
        return -1;
    int64_t number = 0;
    for (size_t i = start; i < text->size; i++)
        number = number * 10 + (text->data[i] - '0');
    text->size = start - 1;
    return number;
}

/* Reads "url:line" or "url:line:column". */
static bool take_place(sw_slice text, sw_gecko_location *location)
{
    int64_t last = take_number(&text, ':');
    if (last < 0)
        return false;
    int64_t first = take_number(&text, ':');
    location->line = (uint32_t)(first < 0 ? last : first);
    location->column = first < 0 ? -1 : last;

    /* A script that another loaded is written "loader -> script". */
    for (const uint8_t *arrow = find(text, " -> "); arrow; arrow = find(text, " -> "))
        text = sw_slice_after(text, (size_t)(arrow - text.data) + strlen(" -> "));
    location->file = text;
    location->kind = SW_GECKO_SCRIPT;
    return true;
}

/* Splits "name (inside)". Both parts may hold parentheses of their own. */
static bool split(sw_slice text, sw_slice *name, sw_slice *inside)
{
    if (!sw_slice_ends_with(text, ")"))
        return false;
    size_t open = 0;
    int64_t depth = 0;
    for (size_t at = text.size - 1; at > 0; at--) {
        depth += (text.data[at] == ')') - (text.data[at] == '(');
        if (text.data[at] != '(' || text.data[at - 1] != ' ')
            continue;
        open = at;
        if (depth <= 0)
            break;
    }
    if (open == 0)
        return false;
    *name = sw_slice_of(text.data, open - 1);
    *inside = sw_slice_of(text.data + open + 1, text.size - open - 2);
    return true;
}

/* A label may end in a url with a port, as in "PresShell::Paint http://localhost:1234". */
static bool is_bare_script(sw_slice text, const sw_gecko_location *place)
{
    const uint8_t *space = find(text, " ");
    sw_slice word = space ? before(text, space) : text;
    if (find(word, "/"))
        return true;
    return !find(word, "::") && (place->column >= 0 || sw_slice_starts_with(text, "self-hosted"));
}

static bool take_symbol(sw_slice text, sw_gecko_location *location)
{
    const uint8_t *start = find(text, " (in ");
    if (!start)
        return false;
    sw_slice rest = sw_slice_after(text, (size_t)(start - text.data) + strlen(" (in "));
    const uint8_t *end = find(rest, ")");
    if (!end)
        return false;
    /* An offset or a source line may follow. */
    sw_slice tail = sw_slice_after(rest, (size_t)(end - rest.data) + 1);
    if (tail.size && !sw_slice_starts_with(tail, " + ") && !sw_slice_starts_with(tail, " ("))
        return false;
    *location = (sw_gecko_location){.kind = SW_GECKO_SYMBOL, .name = before(text, start), .file = before(rest, end)};
    return true;
}

sw_gecko_location sw_gecko_location_parse(sw_slice text)
{
    sw_gecko_location location = {0};
    if (take_symbol(text, &location))
        return location;

    sw_slice script = text;
    if (sw_slice_ends_with(text, "]")) {
        script.size--;
        if (take_number(&script, '[') < 0)
            script = text;
    }
    sw_slice inside = {0};
    if (split(script, &location.name, &inside) ? take_place(inside, &location)
                                               : take_place(script, &location) && is_bare_script(script, &location))
        return location;
    return (sw_gecko_location){.kind = SW_GECKO_LABEL, .name = text};
}
