#include "cli/terminal.h"

#include <math.h>
#include <stdarg.h>

static bool is_c1_control(sw_slice text, size_t at)
{
    return text.data[at] == 0xC2 && at + 1 < text.size && (text.data[at + 1] & 0xE0) == 0x80;
}

void sw_print_json(sw_slice json, FILE *out)
{
    for (size_t i = 0; i < json.size; i++) {
        uint8_t byte = json.data[i];
        if (is_c1_control(json, i))
            fprintf(out, "\\u%04x", json.data[++i]);
        else if (byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t' && byte != '\r'))
            fprintf(out, "\\u%04x", byte);
        else
            putc_unlocked(byte, out);
    }
}

void sw_print_escaped(sw_slice text, FILE *out)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (is_c1_control(text, i))
            fprintf(out, "\\x%02x", text.data[++i]);
        else if (byte < ' ' || byte == 0x7F)
            fprintf(out, "\\x%02x", byte);
        else
            fputc(byte, out);
    }
}

void sw_print_line(FILE *out, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    sw_print_escaped(sw_text(line), out);
    fputc('\n', out);
    fflush(out);
}

typedef struct {
    const char *name;
    double size;
} scale;

static void format_scaled(double value, const scale *scales, size_t count, char out[SW_AMOUNT_TEXT_SIZE])
{
    size_t chosen = 0;
    while (chosen + 1 < count && fabs(value) >= scales[chosen + 1].size)
        chosen++;
    snprintf(out, SW_AMOUNT_TEXT_SIZE, "%.*f %s", chosen ? 2 : 0, value / scales[chosen].size, scales[chosen].name);
}

static void format_count(double value, char out[SW_AMOUNT_TEXT_SIZE])
{
    char digits[42];
    snprintf(digits, sizeof digits, "%.0f", fabs(value));
    size_t used = 0;
    if (value < 0)
        out[used++] = '-';
    for (size_t i = 0, count = strlen(digits); i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            out[used++] = ',';
        out[used++] = digits[i];
    }
    out[used] = '\0';
}

const char *sw_amount_format(double value, sw_slice unit, char out[SW_AMOUNT_TEXT_SIZE])
{
    static const scale times[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 6e10}, {"h", 3.6e12}};
    static const scale sizes[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                  {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"PiB", 0x1p50}};
    if (value != 0 && sw_slice_is(unit, "nanoseconds"))
        format_scaled(value, times, SW_COUNT(times), out);
    else if (value != 0 && sw_slice_is(unit, "bytes"))
        format_scaled(value, sizes, SW_COUNT(sizes), out);
    else
        format_count(value, out);
    return out;
}
