#include "cli/service_check.h"

#include <ctype.h>

#include "encoding/json/reader.h"
#include "model/labels.h"

#define NEAREST_COUNT 3
#define BYTES_COMPARED ((size_t)128)

typedef struct {
    sw_slice name;
    size_t distance;
} candidate;

/* Levenshtein's, without regard to case. */
static size_t edit_distance(sw_slice a, sw_slice b)
{
    size_t row[BYTES_COMPARED + 1];
    size_t width = SW_MIN(b.size, BYTES_COMPARED);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < SW_MIN(a.size, BYTES_COMPARED); i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (tolower(a.data[i]) != tolower(b.data[j - 1]));
            diagonal = row[j];
            row[j] = SW_MIN(replaced, SW_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

/* `nearest` is in order, and has a spare place at its end. */
static void consider(candidate *nearest, size_t *count, candidate next)
{
    size_t place = *count;
    for (; place > 0 && nearest[place - 1].distance > next.distance; place--)
        nearest[place] = nearest[place - 1];
    nearest[place] = next;
    *count = SW_MIN(*count + 1, NEAREST_COUNT);
}

static sw_status find_among(sw_json names, sw_slice wanted, sw_error *error)
{
    candidate nearest[NEAREST_COUNT + 1];
    size_t count = 0;
    SW_JSON_EACH (each, names) {
        sw_slice name = sw_json_text(each);
        if (sw_slice_equal(name, wanted))
            return SW_OK;
        bool holds_it = name.size && memmem(name.data, name.size, wanted.data, wanted.size);
        consider(nearest, &count, (candidate){name, SW_MIN(edit_distance(wanted, name), holds_it ? 2 : SIZE_MAX)});
    }
    if (sw_json_failed(names))
        return SW_OK;
    sw_buffer list = {0};
    sw_buffer_printf(&list, "%s",
                     count == 0   ? "the collector has none"
                     : count == 1 ? "the nearest is"
                                  : "the nearest are");
    for (size_t i = 0; i < count; i++)
        sw_buffer_printf(&list, "%s \"%.*s\"", i ? "," : "", SW_QUOTE(nearest[i].name));
    const char *text = sw_buffer_text(&list);
    sw_status status =
        text ? SW_FAIL(error, SW_ERR_NOT_FOUND, "there is no service \"%.*s\"; %s", SW_QUOTE(wanted), text)
             : SW_FAIL_MEMORY(error);
    sw_buffer_free(&list);
    return status;
}

/* Empty unless the selector has service_name="NAME", with no escape in the name. */
static sw_slice service_in(const char *selector)
{
    static const char matcher[] = SW_SERVICE_LABEL "=\"";
    const char *found = selector ? strstr(selector, matcher) : NULL;
    if (!found || (found > selector && !strchr("{, ", found[-1])))
        return sw_text("");
    const char *name = found + strlen(matcher);
    size_t size = strcspn(name, "\"\\");
    return sw_slice_of(name, name[size] == '"' ? size : 0);
}

sw_status sw_services_check(sw_remote *remote, const char *service, const char *selector, sw_error *error)
{
    sw_slice wanted = service ? sw_text(service) : service_in(selector);
    if (wanted.size == 0)
        return SW_OK;
    sw_buffer target = {0};
    sw_buffer reply = {0};
    sw_buffer_printf(&target, "/v1/labels/" SW_SERVICE_LABEL "/values?from=0&limit=0");
    sw_status status = SW_OK;
    if (sw_remote_ask_aside(remote, &target, &reply)) {
        sw_json_document document;
        sw_error ignored;
        sw_json root = sw_json_open(&document, sw_buffer_slice(&reply), 0, &ignored);
        status = find_among(sw_json_require(root, "values"), wanted, error);
        sw_json_close(&document);
    }
    sw_buffer_free(&reply);
    sw_buffer_free(&target);
    return status;
}
