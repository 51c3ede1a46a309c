/* Copies out what names a code object, since it may be gone by the time Python looks.
 *
 * A record is its size, its first line, and four parts: the module's name, the function's, the file's, and the table of
 * lines. A part is its size, the width of its characters, and its bytes. Numbers have 32 bits. Equal records are kept
 * once, so a program that compiles the same text again and again adds nothing. */
#include "native.h"

#if PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_dict.h>
#define NAME_OF(code) (code).co_qualname
#else
#define NAME_OF(code) (code).co_name
#endif
#if PY_VERSION_HEX >= 0x030A0000
#define LINES_OF(code) (code).co_linetable
#else
#define LINES_OF(code) (code).co_lnotab
#endif

enum {
    FUNCTIONS_BYTES_MAX = 16 << 20,
    TEXT_CHARACTERS_MAX = 1024,
    LINES_BYTES_MAX = 256 << 10,
    CACHE_SLOTS = 2048,
    INDEX_SLOTS = 1 << 16,
    INDEX_PROBES_MAX = 64,
    DICT_ENTRIES_SEARCHED = 5,
};

typedef struct {
    const void *code, *globals, *name, *file, *lines;
    int first_line;
    bool is_function; /* and not the body of a module or a class, whose address is soon used again */
    int64_t seen_ns;
    sw_function function;
} cached;

sw_buffer sw_functions;
static cached cache[CACHE_SLOTS];
static uint32_t record_index[INDEX_SLOTS]; /* by the hash of a record: its number, plus 1 */
static PyObject *name_key;

bool sw_functions_init(void)
{
    name_key = PyUnicode_InternFromString("__name__");
    return name_key != NULL;
}

/* Where a dictionary's entries start, and how many there are. */
static const char *find_entries(const char *keys, Py_ssize_t *count)
{
#if PY_VERSION_HEX >= 0x030B0000
    PyDictKeysObject head;
    if (!sw_peek(&head, keys, sizeof head) || head.dk_log2_index_bytes > 32)
        return NULL;
    *count = head.dk_nentries;
    return keys + offsetof(PyDictKeysObject, dk_indices) + ((size_t)1 << head.dk_log2_index_bytes);
#else
    struct {
        Py_ssize_t references, size, lookup, usable, entries;
    } head;
    if (!sw_peek(&head, keys, sizeof head))
        return NULL;
    *count = head.entries;
    return keys + sizeof head + (size_t)head.size * (head.size <= 0xff ? 1 : head.size <= 0xffff ? 2 : 4);
#endif
}

/* __name__ is among the first entries of a module's globals, and every kind of entry has its value after its key. */
static const void *find_module_name(const void *globals)
{
    PyDictObject dict;
    Py_ssize_t count = 0;
    const char *entries = sw_peek(&dict, globals, sizeof dict) ? find_entries((char *)dict.ma_keys, &count) : NULL;
    const void *words[3 * DICT_ENTRIES_SEARCHED];
    if (count < 1 || !sw_peek(words, entries, sizeof words))
        return NULL;
    for (size_t at = 0; at + 1 < sizeof words / sizeof *words && at < 3 * (size_t)count; at++)
        if (words[at] == name_key)
            return words[at + 1];
    return NULL;
}

static bool add_part(sw_buffer *record, const char *from, size_t size, uint32_t width)
{
    static char part[LINES_BYTES_MAX];
    uint32_t head[] = {(uint32_t)size, width};
    return (!size || sw_peek(part, from, size)) && sw_buffer_add(record, head, sizeof head, SIZE_MAX) &&
           sw_buffer_add(record, part, size, SIZE_MAX);
}

/* Anything but a plain string gives an empty part. */
static bool add_text(sw_buffer *record, const void *object)
{
    PyASCIIObject text;
    if (!sw_peek(&text, object, sizeof text) || text.ob_base.ob_type != &PyUnicode_Type || !text.state.compact)
        return add_part(record, NULL, 0, 1);
    uint32_t width = text.state.kind;
    const char *data = (const char *)object + (text.state.ascii ? sizeof text : sizeof(PyCompactUnicodeObject));
    return (width == 1 || width == 2 || width == 4) &&
           add_part(record, data, Py_MIN((size_t)text.length, TEXT_CHARACTERS_MAX) * width, width);
}

static bool add_lines(sw_buffer *record, const void *object)
{
    PyVarObject bytes;
    return sw_peek(&bytes, object, sizeof bytes) && bytes.ob_base.ob_type == &PyBytes_Type &&
           add_part(record, (const char *)object + offsetof(PyBytesObject, ob_sval),
                    (size_t)bytes.ob_size <= LINES_BYTES_MAX ? (size_t)bytes.ob_size : 0, 1);
}

static uint32_t intern(const sw_buffer *record)
{
    uint32_t hash = 0;
    for (size_t at = 0; at < record->size; at++)
        hash = (hash ^ (unsigned char)record->data[at]) * 16777619;
    for (uint32_t probe = 0; probe < INDEX_PROBES_MAX; probe++) {
        uint32_t *slot = &record_index[((hash >> 8) + probe) % INDEX_SLOTS];
        if (!*slot) {
            if (!sw_buffer_add(&sw_functions, record->data, record->size, FUNCTIONS_BYTES_MAX))
                break;
            *slot = (uint32_t)(sw_functions.size - record->size + 1);
        }
        if (*slot - 1 + record->size <= sw_functions.size &&
            memcmp(sw_functions.data + *slot - 1, record->data, record->size) == 0)
            return *slot - 1;
    }
    return SW_FUNCTION_UNNAMED;
}

static bool describe(sw_function *function, const PyCodeObject *code, const void *globals)
{
    static sw_buffer record;
    uint32_t head[] = {0, (uint32_t)Py_MAX(code->co_firstlineno, 0)};
    record.size = 0;
    if (!sw_buffer_add(&record, head, sizeof head, SIZE_MAX) || !add_text(&record, find_module_name(globals)) ||
        !add_text(&record, NAME_OF(*code)) || !add_text(&record, code->co_filename) ||
        !add_lines(&record, LINES_OF(*code)))
        return false;
    bool is_generator = code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
    head[0] = (uint32_t)record.size;
    memcpy(record.data, head, sizeof head);
#if PY_VERSION_HEX >= 0x030B0000
    *function =
        (sw_function){intern(&record), 2 * (int64_t)code->_co_firsttraceable, 2 * code->ob_base.ob_size, is_generator};
#else
    *function = (sw_function){intern(&record), 0, INT32_MAX, is_generator};
#endif
    return true;
}

const sw_function *sw_function_find(const void *code, const void *globals, bool is_alive, int64_t now_ns,
                                    int64_t trusted_since_ns)
{
    cached *slot = &cache[((uint64_t)(uintptr_t)code * UINT64_C(0x9E3779B97F4A7C15) >> 40) % CACHE_SLOTS];
    if (!code)
        return NULL;
    bool is_known = slot->code == code && slot->globals == globals;
    if (is_known && slot->seen_ns >= (slot->is_function ? trusted_since_ns : now_ns))
        return &slot->function;

    PyCodeObject copy;
    if (is_alive)
        memcpy(&copy, code, sizeof copy);
    if ((!is_alive && !sw_peek(&copy, code, sizeof copy)) || ((PyObject *)&copy)->ob_type != &PyCode_Type)
        return NULL;
    if (!is_known || slot->name != NAME_OF(copy) || slot->file != copy.co_filename || slot->lines != LINES_OF(copy) ||
        slot->first_line != copy.co_firstlineno) {
        sw_function function;
        if (!describe(&function, &copy, globals))
            return NULL;
        *slot = (cached){code,
                         globals,
                         NAME_OF(copy),
                         copy.co_filename,
                         LINES_OF(copy),
                         copy.co_firstlineno,
                         (copy.co_flags & CO_OPTIMIZED) != 0,
                         now_ns,
                         function};
    }
    slot->seen_ns = now_ns;
    return &slot->function;
}
