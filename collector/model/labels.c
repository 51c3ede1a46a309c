#include "model/labels.h"

#include "base/vec.h"

static int by_name(const void *a, const void *b)
{
    return sw_slice_compare(((const sw_label *)a)->name, ((const sw_label *)b)->name);
}

void sw_labels_pack(sw_label *labels, size_t count, sw_buffer *out)
{
    sw_sort(labels, count, sizeof *labels, by_name);
    for (size_t i = 0; i < count; i++) {
        sw_buffer_put_sized(out, labels[i].name);
        sw_buffer_put_sized(out, labels[i].value);
    }
}

bool sw_labels_next(sw_cursor *at, sw_label *label)
{
    if (sw_cursor_left(at) == 0)
        return false;
    label->name = sw_cursor_sized(at);
    label->value = sw_cursor_sized(at);
    return !at->failed;
}

sw_slice sw_labels_find(sw_slice packed, sw_slice name)
{
    sw_label label;
    for (sw_cursor at = sw_cursor_over(packed); sw_labels_next(&at, &label);) {
        if (sw_slice_equal(label.name, name))
            return label.value;
    }
    return sw_text("");
}

sw_status sw_label_parameter_parse(sw_slice text, sw_label *label, sw_error *error)
{
    const uint8_t *equals = memchr(text.data, '=', text.size);
    if (!equals)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter label: \"%.*s\" is not NAME=VALUE", SW_QUOTE(text));
    label->name = sw_slice_of(text.data, (size_t)(equals - text.data));
    label->value = sw_slice_after(text, label->name.size + 1);
    return SW_OK;
}
