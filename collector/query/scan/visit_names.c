/* Gives a scan's callers a segment's symbols and stacks with the names that the tenant's debug files add. A segment is
 * named when its stacks are first wanted, and the result is kept for later queries. */
#include "query/scan/state.h"

sw_status sw_visit_strings(sw_visit *visit, const sw_symbols **symbols, sw_error *error)
{
    sw_scan *scan = visit->scan;
    *symbols = scan->all_symbols;
    if (!*symbols)
        SW_TRY(sw_segment_symbols(visit->segment, SW_SYMBOLS_ALL, symbols, error));
    scan->all_symbols = *symbols;
    return SW_OK;
}

static sw_status stored_symbols(sw_visit *visit, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error)
{
    if (scope == SW_SYMBOLS_CODE && !visit->scan->all_symbols)
        return sw_segment_symbols(visit->segment, scope, symbols, error);
    return sw_visit_strings(visit, symbols, error);
}

/* A chunk never changes, and a head only grows. */
static sw_named_key key_of(const sw_visit *visit, const sw_symbols *stored)
{
    const sw_scan *scan = visit->scan;
    sw_identity place =
        sw_identity_add(sw_identity_add((sw_identity){0}, scan->resolver.tenant), visit->partition->service);
    place = sw_identity_add(place, sw_text(sw_segment_name(visit->segment)));
    sw_identity content = sw_identity_add(place, sw_slice_of(sw_segment_summary(visit->segment), sizeof(sw_summary)));
    content = sw_identity_add_number(content, (int64_t)stored->stacks.count);
    return (sw_named_key){place, sw_identity_add_number(content, (int64_t)scan->symbols_version)};
}

static sw_status find_or_make_names(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    sw_resolver *resolver = &scan->resolver;
    sw_named_cache *cache = sw_symbol_store_named_cache(resolver->symbols);
    if (resolver->loaded.count == 0)
        scan->symbols_version = sw_symbol_store_version(resolver->symbols, resolver->tenant);
    const sw_symbols *symbols = NULL;
    SW_TRY(stored_symbols(visit, SW_SYMBOLS_CODE, &symbols, error));
    sw_named_key key = key_of(visit, symbols);
    scan->kept_names = sw_named_cache_find(cache, key);
    if (scan->kept_names)
        return SW_OK;

    bool applies = false;
    SW_TRY(sw_naming_applies(resolver, symbols, &applies, error));
    if (!applies)
        return SW_OK;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    SW_TRY(sw_naming_run(resolver, symbols, &scan->named, error));
    /* Each query must meet a damaged index for itself, in order to report it. */
    if (resolver->unreadable.keys.count == 0 &&
        scan->symbols_version == sw_symbol_store_version(resolver->symbols, resolver->tenant))
        scan->kept_names = sw_named_cache_keep(cache, key, &scan->named);
    return SW_OK;
}

static sw_status name_segment(sw_visit *visit, sw_error *error)
{
    sw_scan *scan = visit->scan;
    if (!scan->resolver.symbols || scan->naming_settled)
        return SW_OK;
    sw_status status = find_or_make_names(visit, error);
    if (status == SW_ERR_MEMORY) { /* leave room for a caller that goes on without names */
        sw_scan_forget_names(scan);
        sw_resolver_free(&scan->resolver);
    }
    SW_TRY(status);
    if (scan->kept_names)
        scan->named = scan->kept_names->named;
    SW_TRY(sw_scan_note_unreadable(scan, &scan->resolver.unreadable, error));
    scan->naming_settled = true;
    return SW_OK;
}

sw_status sw_visit_symbols(sw_visit *visit, sw_symbols_scope scope, const sw_symbols **symbols, sw_error *error)
{
    if (visit->unnamed)
        return stored_symbols(visit, scope, symbols, error);
    SW_TRY(name_segment(visit, error));
    *symbols = &visit->scan->named.symbols;
    return visit->scan->named.stacks ? SW_OK : stored_symbols(visit, scope, symbols, error);
}

sw_status sw_visit_use_paths(sw_visit *visit, const sw_call_paths **paths, sw_error *error)
{
    *paths = NULL;
    SW_TRY(name_segment(visit, error));
    if (!visit->scan->named.stacks)
        SW_TRY(sw_segment_use_paths(visit->segment, paths, error));
    visit->paths = *paths;
    return SW_OK;
}

sw_status sw_visit_name_rows(sw_visit *visit, sw_table_id id, uint32_t columns, const sw_table **table, sw_error *error)
{
    sw_scan *scan = visit->scan;
    columns = scan->resolver.symbols && !visit->unnamed ? sw_stack_columns(id, columns) : 0;
    if (columns)
        SW_TRY(name_segment(visit, error));
    size_t rows = (*table)->rows;
    if (!columns || !rows || !scan->named.stacks)
        return SW_OK;

    sw_named_rows *copy = &scan->named_rows[id];
    if (!SW_VEC_RESERVE(&copy->cells, rows * (size_t)__builtin_popcount(columns)))
        return SW_FAIL_MEMORY(error);
    copy->table = **table;
    for (int64_t *cells = copy->cells.items; columns; columns &= columns - 1, cells += rows) {
        int64_t **column = &copy->table.columns[__builtin_ctz(columns)];
        if (!*column)
            continue;
        for (size_t row = 0; row < rows; row++)
            cells[row] = scan->named.stacks[(*column)[row]];
        *column = cells;
    }
    *table = &copy->table;
    return SW_OK;
}

sw_status sw_visit_read_rollup(sw_visit *visit, size_t rollup, size_t part, sw_rollup_half half, uint32_t columns,
                               const sw_table **table, sw_error *error)
{
    SW_TRY(sw_segment_read_rollup(visit->segment, rollup, part, half, columns, table, error));
    return sw_visit_name_rows(visit, SW_TABLE_SAMPLES, columns, table, error);
}

void sw_scan_forget_names(sw_scan *scan)
{
    if (!scan->resolver.symbols)
        return;
    if (scan->kept_names)
        sw_named_cache_release(sw_symbol_store_named_cache(scan->resolver.symbols), scan->kept_names);
    else
        sw_named_symbols_free(&scan->named);
    scan->kept_names = NULL;
    scan->named = (sw_named_symbols){0};
    /* Indexes stay loaded for the next segment, unless a query over many builds has gathered too many. */
    if (scan->resolver.loaded_bytes > sw_share_bytes(SW_SHARE_QUERY_SYMBOLS))
        sw_resolver_free(&scan->resolver);
    for (size_t i = 0; i < SW_TABLES; i++)
        SW_VEC_FREE(&scan->named_rows[i].cells);
    scan->naming_settled = false;
}
