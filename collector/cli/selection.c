#include "cli/selection.h"

#include "cli/remote.h"
#include "model/labels.h"

void sw_selector_narrow(const char *selector, const char *label, sw_slice value, sw_buffer *out)
{
    sw_buffer_printf(out, "{%s=\"", label);
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            sw_buffer_put_byte(out, '\\');
        sw_buffer_put_byte(out, byte == '\n' ? 'n' : byte);
    }
    const char *matchers = selector ? selector + strspn(selector, " \t") : "";
    bool braced = *matchers == '{';
    matchers += braced;
    matchers += strspn(matchers, " \t");
    sw_buffer_printf(out, "\"%s%s%s", *matchers && *matchers != '}' ? "," : "", matchers, braced ? "" : "}");
}

void sw_selection_add_selector(const char *service, const char *selector, const char *parameter, sw_buffer *target)
{
    sw_buffer joined = {0};
    if (service)
        sw_selector_narrow(selector, SW_SERVICE_LABEL, sw_text(service), &joined);
    sw_target_add(target, parameter, service ? sw_buffer_text(&joined) : selector);
    target->failed |= joined.failed;
    sw_buffer_free(&joined);
}

void sw_selection_add_scope(const sw_selection_settings *selection, sw_buffer *target)
{
    sw_selection_add_selector(selection->service, selection->selector, "selector", target);
    sw_target_add(target, "from", selection->from ? selection->from : "0");
    sw_target_add(target, "until", selection->until);
}

void sw_selection_add_samples(const sw_selection_settings *selection, sw_buffer *target)
{
    sw_target_add(target, "type", selection->type ? selection->type : SW_DEFAULT_TYPE);
    sw_target_add(target, "cohort", selection->cohort);
    sw_target_add(target, "span", selection->span);
    sw_target_add(target, "span_min", selection->span_min);
    sw_target_add(target, "span_max", selection->span_max);
    sw_target_add(target, "outside", selection->outside ? "true" : NULL);
}
