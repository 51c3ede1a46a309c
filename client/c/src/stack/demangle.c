/* libiberty's callback forms allocate nothing; the others end the process when memory runs out. */
#include "stack/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "base/bytes.h"

#define STYLE (DMGL_PARAMS | DMGL_ANSI)

typedef struct {
    sw_bytes text;
    size_t size_max;
} readable_name;

static void append(const char *piece, size_t size, void *context)
{
    readable_name *readable = context;
    size_t room = readable->size_max - readable->text.size;
    sw_bytes_append(&readable->text, piece, size < room ? size : room);
}

void sw_demangle(char *name, size_t capacity)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return;
    readable_name readable = {.size_max = capacity - 1};
    /* Rust first: its older names are also valid C++ ones, with a hash at the end. */
    int understood = rust_demangle_callback(name, STYLE, append, &readable);
    if (!understood) {
        readable.text.size = 0;
        understood = cplus_demangle_v3_callback(name, STYLE, append, &readable);
    }
    if (understood && readable.text.size && !readable.text.failed) {
        memcpy(name, readable.text.data, readable.text.size);
        name[readable.text.size] = '\0';
    }
    sw_bytes_free(&readable.text);
}
