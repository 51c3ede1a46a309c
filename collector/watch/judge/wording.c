#include "watch/judge/wording.h"

#include <ctype.h>
#include <inttypes.h>

#define QUOTED_BYTES_MAX 160

void sw_draft_quote(sw_draft *draft, sw_slice text)
{
    size_t size = SW_MIN(text.size, QUOTED_BYTES_MAX);
    while (size && size < text.size && (text.data[size] & 0xC0) == 0x80)
        size--;
    for (size_t i = 0; i < size; i++)
        sw_buffer_put_byte(&draft->title, text.data[i] < ' ' ? ' ' : text.data[i]);
    if (size < text.size)
        sw_buffer_printf(&draft->title, "...");
}

void sw_draft_begin(sw_draft *draft, const sw_judge *judge, sw_finding_kind kind, const sw_population *population)
{
    *draft = (sw_draft){.item = SW__WATCH__CASE__INIT, .names = SW__WATCH__POPULATION__INIT};
    draft->item.kind = kind;
    draft->item.population = &draft->names;
    if (!population)
        return;
    draft->names.environment_label = population->environment_label;
    draft->names.environment = population->environment;
    draft->names.version = population->version;
    sw_draft_quote(draft, sw_text(judge->service->name));
    if (*population->version) {
        sw_buffer_put_byte(&draft->title, ' ');
        sw_draft_quote(draft, sw_text(population->version));
    }
    if (*population->environment) {
        sw_buffer_printf(&draft->title, " in ");
        sw_draft_quote(draft, sw_text(population->environment));
    }
}

void sw_draft_link(sw_draft *draft, const char *name, sw_slice value)
{
    sw_buffer_printf(&draft->link, "%s%s=", draft->link.size ? "&" : "/?", name);
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        sw_buffer_printf(&draft->link, isalnum(byte) || byte == '.' || byte == '_' || byte == '-' ? "%c" : "%%%02X",
                         byte);
    }
}

void sw_draft_link_range(sw_draft *draft, const char *prefix, sw_range range)
{
    sw_buffer_printf(&draft->link, "&%sfrom=%" PRId64 "&%suntil=%" PRId64, prefix, SW_MAX(range.from_ns, 0) / SW_SECOND,
                     prefix, (range.until_ns + SW_SECOND - 1) / SW_SECOND);
}

void sw_draft_link_selector(sw_draft *draft, const char *name, const sw_judge *judge, const sw_population *population,
                            bool whole)
{
    sw_buffer text = {0};
    sw_population_selector(population, judge->service->name, whole, &text);
    sw_draft_link(draft, name, sw_buffer_slice(&text));
    draft->link.failed |= text.failed;
    sw_buffer_free(&text);
}

sw_status sw_draft_open(sw_draft *draft, sw_judge *judge, sw_slice subject, int64_t number, sw_error *error)
{
    sw_case *item = &draft->item;
    sw_identity cause = sw_identity_add(sw_identity_add((sw_identity){0}, judge->selection.tenant), subject);
    cause = sw_identity_add(sw_identity_add(cause, judge->selection.service), sw_text(draft->names.environment));
    cause = sw_identity_add_number(sw_identity_add_number(cause, item->kind), number);
    item->cause_high = cause.high;
    item->cause_low = cause.low;
    item->function = (char *)sw_buffer_text(&draft->function);
    item->title = (char *)sw_buffer_text(&draft->title);
    item->link = (char *)sw_buffer_text(&draft->link);
    item->followed_until_ns = item->seen_ns;
    sw_status status =
        item->function && item->title && item->link ? sw_case_open(judge->service, item, error) : SW_FAIL_MEMORY(error);
    sw_buffer_free(&draft->function);
    sw_buffer_free(&draft->title);
    sw_buffer_free(&draft->link);
    return status;
}

void sw_put_number(sw_buffer *out, double number)
{
    sw_buffer_printf(out, "%.*f", number >= 9.95 || number == 0 ? 0 : number >= 0.095 ? 1 : 2, number);
}

void sw_put_bytes(sw_buffer *out, double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < SW_COUNT(units); unit++)
        bytes /= 1024;
    sw_put_number(out, bytes);
    sw_buffer_printf(out, " %s", units[unit]);
}
