#include "cluster/dictionary.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "cluster/wrapping.h"
#include "model/bulk_import.h"
#include "store/head/symbol_list.h"

#define MAGIC "SWDICTIO"

sw_identity sw_service_identity(sw_slice tenant, sw_slice service)
{
    return sw_identity_add(sw_identity_add((sw_identity){0}, tenant), service);
}

sw_path sw_dictionary_key(size_t shard, const sw_dictionary_name *name)
{
    char service[SW_IDENTITY_TEXT_SIZE];
    return sw_path_make(SW_DICTIONARY_FOLDER "%zu/%" PRId64 "-%s-%" PRId64, shard, name->expires_s,
                        sw_identity_format(name->service, service), name->generation);
}

bool sw_dictionary_is_spent(const char *key, int64_t complete_until_ns)
{
    const char *name = strrchr(key, '/') + 1;
    int64_t expires_s = 0;
    return sw_parse_integer(sw_slice_of(name, strcspn(name, "-")), 0, INT64_MAX, &expires_s, &(sw_error){0}) == SW_OK &&
           expires_s < complete_until_ns / SW_SECOND - SW_DICTIONARY_REMOVAL_GRACE / SW_SECOND;
}

sw_identity sw_dictionary_digest(sw_slice object)
{
    return sw_identity_add((sw_identity){0}, object);
}

/* In the order of their ids. */
static void import_all(const sw_symbols *source, sw_interner *target)
{
    static const sw_table no_tables[SW_TABLES];
    sw_importer importer;
    target->failed |= !sw_importer_init(&importer, source, target);
    if (!target->failed)
        sw_import_in_bulk(&importer, no_tables);
    sw_importer_free(&importer);
}

void sw_dictionary_write(const sw_dictionary *earlier, const sw_symbols *added, sw_buffer *out)
{
    sw_interner all;
    sw_interner_init(&all);
    if (earlier)
        import_all(&earlier->interner.symbols, &all);
    import_all(added, &all);
    sw_buffer content = {.failed = all.failed};
    if (!all.failed)
        sw_symbol_list_write(&all.symbols, NULL, &content);
    sw_interner_free(&all);
    sw_wrap(MAGIC, SW_FORMAT_VERSION, &content, out);
    sw_buffer_free(&content);
}

static sw_status read_symbols(sw_slice object, sw_interner *interner, sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = sw_interner_init(interner) ? sw_unwrap(object, MAGIC, SW_FORMAT_VERSION, &content, error)
                                                  : SW_FAIL_MEMORY(error);
    sw_cursor in = sw_cursor_over(sw_buffer_slice(&content));
    if (status == SW_OK)
        status = sw_symbol_list_read(&in, interner, 0, error);
    sw_buffer_free(&content);
    return status;
}

sw_status sw_dictionary_read(sw_slice object, sw_dictionary_name name, sw_dictionary **made, sw_error *error)
{
    sw_dictionary *dictionary = sw_alloc(1, sizeof *dictionary);
    if (!dictionary)
        return SW_FAIL_MEMORY(error);
    atomic_init(&dictionary->users, 1);
    dictionary->name = name;
    dictionary->name.size = (int64_t)object.size;
    dictionary->name.digest = sw_dictionary_digest(object);
    sw_status status = read_symbols(object, &dictionary->interner, error);
    if (status == SW_OK)
        *made = dictionary;
    else
        sw_dictionary_release(dictionary);
    return status;
}

size_t sw_dictionary_bytes(const sw_dictionary *dictionary)
{
    return dictionary ? sizeof *dictionary + sw_interner_bytes(&dictionary->interner) : 0;
}

sw_dictionary *sw_dictionary_retain(sw_dictionary *dictionary)
{
    if (dictionary)
        atomic_fetch_add(&dictionary->users, 1);
    return dictionary;
}

void sw_dictionary_release(sw_dictionary *dictionary)
{
    if (!dictionary || atomic_fetch_sub(&dictionary->users, 1) > 1)
        return;
    sw_interner_free(&dictionary->interner);
    sw_free(dictionary);
}
