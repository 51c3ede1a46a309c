#include "model/names.h"

#include <ctype.h>

static bool any(bool (*test)(sw_slice, const char *), sw_slice name, const char *const *words)
{
    while (*words && !test(name, *words))
        words++;
    return *words != NULL;
}

/* The mark is not empty. For a name, memmem takes longer to prepare than this does to search. */
static const uint8_t *find(sw_slice name, const char *mark)
{
    size_t size = strlen(mark);
    for (size_t at = 0; at + size <= name.size && at < name.size; at++) {
        const uint8_t *found = memchr(name.data + at, mark[0], name.size - size - at + 1);
        if (!found || memcmp(found, mark, size) == 0)
            return found;
        at = (size_t)(found - name.data);
    }
    return NULL;
}

bool sw_name_is_any(sw_slice name, const char *const *words)
{
    return any(sw_slice_is, name, words);
}

bool sw_name_starts_with_any(sw_slice name, const char *const *words)
{
    return any(sw_slice_starts_with, name, words);
}

bool sw_name_contains_any(sw_slice name, const char *const *words)
{
    while (*words && !find(name, *words))
        words++;
    return *words != NULL;
}

bool sw_name_has_digit(sw_slice name)
{
    while (name.size && (unsigned)(name.data[name.size - 1] - '0') > 9)
        name.size--;
    return name.size > 0;
}

sw_slice sw_name_before(sw_slice name, const char *mark)
{
    const uint8_t *found = find(name, mark);
    return found && found > name.data ? sw_slice_of(name.data, (size_t)(found - name.data)) : name;
}

sw_slice sw_name_before_any(sw_slice name, const char *const *marks)
{
    for (; *marks; marks++)
        name = sw_name_before(name, *marks);
    return name;
}

sw_slice sw_name_after_last(sw_slice name, char mark)
{
    const uint8_t *found = name.size ? memrchr(name.data, mark, name.size - 1) : NULL;
    return found ? sw_slice_after(name, (size_t)(found + 1 - name.data)) : name;
}

sw_slice sw_name_without_prefix(sw_slice name, const char *prefix)
{
    size_t size = strlen(prefix);
    return name.size > size && sw_slice_starts_with(name, prefix) ? sw_slice_after(name, size) : name;
}

sw_slice sw_name_without_ending(sw_slice name, const char *ending)
{
    size_t size = strlen(ending);
    if (name.size > size && sw_slice_ends_with(name, ending))
        name.size -= size;
    return name;
}

sw_slice sw_path_file_name(sw_slice path)
{
    size_t start = path.size;
    while (start > 0 && path.data[start - 1] != '/' && path.data[start - 1] != '\\')
        start--;
    return sw_slice_after(path, start);
}

static uint8_t *take(sw_name_pool *pool, size_t size)
{
    uint8_t *bytes = sw_arena_bytes(&pool->arena, size);
    pool->failed |= !bytes;
    return bytes;
}

static bool is_serial_digit(sw_slice name, size_t at, bool is_hex)
{
    return at < name.size && (is_hex ? isxdigit(name.data[at]) : isdigit(name.data[at]));
}

sw_slice sw_name_drop_serials(sw_name_pool *pool, sw_slice name, const char *const *marks, bool is_hex)
{
    uint8_t *out = sw_name_has_digit(name) && sw_name_contains_any(name, marks) ? take(pool, name.size) : NULL;
    if (!out)
        return name;
    size_t size = 0;
    for (size_t at = 0; at < name.size;) {
        size_t start = at;
        if (is_serial_digit(name, at, is_hex) && any(sw_slice_ends_with, sw_slice_of(name.data, at), marks)) {
            while (is_serial_digit(name, at, is_hex) ||
                   (is_serial_digit(name, at + 1, false) && (name.data[at] == '_' || name.data[at] == '.')))
                at++;
        }
        if (at == start)
            out[size++] = name.data[at++];
    }
    return sw_slice_of(out, size);
}

sw_slice sw_name_drop_arguments(sw_name_pool *pool, sw_slice name, const char *brackets)
{
    uint8_t *out = name.size && memchr(name.data, brackets[0], name.size) ? take(pool, name.size) : NULL;
    if (!out)
        return name;
    size_t size = 0;
    size_t depth = 0;
    for (size_t at = 0; at < name.size; at++) {
        char byte = (char)name.data[at];
        sw_slice kept = sw_slice_of(out, size);
        if (byte == brackets[0] &&
            (depth || (size && (isalnum(out[size - 1]) || out[size - 1] == '_' || out[size - 1] == '}') &&
                       !sw_slice_ends_with(kept, "operator"))))
            depth++;
        else if (depth)
            depth -= byte == brackets[1] && name.data[at - 1] != '-';
        else
            out[size++] = name.data[at];
    }
    return depth ? name : sw_slice_of(out, size);
}

sw_slice sw_name_join(sw_name_pool *pool, sw_slice left, sw_slice right)
{
    uint8_t *out = left.size && right.size ? take(pool, left.size + 1 + right.size) : NULL;
    if (!out)
        return right;
    memcpy(out, left.data, left.size);
    out[left.size] = '.';
    memcpy(out + left.size + 1, right.data, right.size);
    return sw_slice_of(out, left.size + 1 + right.size);
}
