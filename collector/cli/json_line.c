#include "cli/json_line.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "encoding/json/writer.h"

void sw_json_line_put_raw(sw_buffer *line, const char *name, sw_slice value)
{
    sw_buffer_printf(line, "%c\"%s\":", line->size ? ',' : '{', name);
    sw_buffer_put(line, sw_slice_of(value.data, value.size - sw_slice_ends_with(value, "\n")));
}

void sw_json_line_put_string(sw_buffer *line, const char *name, sw_slice value)
{
    sw_buffer repaired = {0};
    if (sw_buffer_reserve(&repaired, 3 * value.size + 1))
        repaired.size = sw_utf8_repair(value, repaired.data, 3 * value.size);
    line->failed |= repaired.failed;
    sw_json_line_put_raw(line, name, sw_text(""));
    sw_json_writer json;
    sw_json_begin(&json, line);
    sw_json_put_string(&json, NULL, sw_buffer_slice(&repaired));
    sw_json_end(&json);
    line->size -= sw_slice_ends_with(sw_buffer_slice(line), "\n");
    sw_buffer_free(&repaired);
}

void sw_json_line_put_text(sw_buffer *line, const char *name, const char *value)
{
    sw_json_line_put_string(line, name, sw_text(value));
}

void sw_json_line_put_count(sw_buffer *line, const char *name, uint64_t value)
{
    sw_json_line_put_raw(line, name, sw_text(""));
    sw_buffer_printf(line, "%" PRIu64, value);
}

void sw_json_line_put_flag(sw_buffer *line, const char *name, bool value)
{
    sw_json_line_put_raw(line, name, sw_text(value ? "true" : "false"));
}

void sw_json_line_print(sw_buffer *line, FILE *out)
{
    sw_buffer_printf(line, "}\n");
    if (line->failed) {
        fputs("stackwell: there is no memory for the output\n", stderr);
        _exit(SW_EXIT_FAILURE);
    }
    sw_print_json(sw_buffer_slice(line), out);
    fflush(out);
    sw_buffer_free(line);
    *line = (sw_buffer){0};
}
