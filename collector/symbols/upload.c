#include "symbols/upload.h"

#include <pthread.h>

#include "symbols/debug_file.h"
#include "symbols/links.h"
#include "symbols/source_map/source_map.h"

#define ELF_CPU_SECONDS_MAX 120
#define ELF_MEMORY_BYTES_MIN ((size_t)64 << 20)

/* Part of the memory that reading takes is outside the account, so files are read one at a time. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static void add_advice(const sw_symbols_outcome *outcome, const sw_index *merged, sw_buffer *warnings)
{
    const sw_index_facts *facts = &outcome->file.facts;
    if (facts->kind == SW_INDEX_SOURCE_MAP && !facts->functions)
        sw_buffer_printf(warnings, "no function is known: upload the minified script with its map, so that crashes get "
                                   "the names of functions too\n");
    if (facts->kind != SW_INDEX_NATIVE)
        return;
    if (outcome->kept_richer_names)
        sw_buffer_printf(warnings, "the build's stored names are richer than this file's, and stay; delete them first "
                                   "to replace them\n");
    if (facts->detail < SW_NAMES_FUNCTIONS)
        sw_buffer_printf(warnings, "the file is stripped: upload the build's debug file too, for names and lines\n");
    bool has_program = merged->segments.count && !merged->segments.inferred;
    if (facts->cpu != SW_CPU_OTHER && !facts->unwind_rules && !has_program)
        sw_buffer_printf(warnings, "the build has no unwind rules yet, which minidumps need: upload the program or "
                                   "library itself too\n");
    if (sw_segments_are_unknown(&merged->segments))
        sw_buffer_printf(warnings, "the build was linked by lld or mold, so this file alone cannot name its profiles: "
                                   "upload the program or library itself too\n");
}

static sw_status add_links(sw_symbol_store *symbols, const sw_symbol_upload *upload, const sw_index *index,
                           sw_slice address, sw_error *error)
{
    sw_blobs *blobs = sw_symbol_store_blobs(symbols);
    const sw_debug_id *id = &index->facts.debug_id;
    sw_map_link link = {upload->service, upload->release, address};
    if (address.size || (index->facts.kind == SW_INDEX_PROGUARD && link.release.size))
        SW_TRY(sw_links_add(blobs, upload->tenant, &link, id, error));
    link = (sw_map_link){.address = sw_index_string(&index->names.strings, index->maps.marker_file)};
    return link.address.size ? sw_links_add(blobs, upload->tenant, &link, id, error) : SW_OK;
}

sw_status sw_symbol_store_upload_index(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_index *index,
                                       sw_symbols_outcome *outcome, sw_error *error)
{
    sw_index_facts *facts = &index->facts;
    bool is_source_map = facts->kind == SW_INDEX_SOURCE_MAP;
    sw_slice name = upload->name;
    name.size -= is_source_map && sw_slice_ends_with(name, ".map") ? strlen(".map") : 0;
    if (name.size && (is_source_map || !facts->name[0]))
        sw_index_set_name(index, name);
    sw_debug_id stated = sw_debug_id_parse(upload->proguard_uuid);
    if (facts->kind == SW_INDEX_PROGUARD && stated.text[0])
        facts->debug_id = stated;
    SW_TRY(sw_symbol_store_add(symbols, upload->tenant, index, outcome, error));
    name = name.size ? name : sw_text(facts->name);
    return add_links(symbols, upload, index, is_source_map ? name : (sw_slice){0}, error);
}

sw_status sw_symbol_upload_read(const sw_symbol_upload *upload, sw_index *index, sw_buffer *warnings, sw_error *error)
{
    sw_elf_limits limits = {.memory_bytes_max = sw_memory_limit() ? SW_MAX(sw_memory_limit(), ELF_MEMORY_BYTES_MIN) : 0,
                            .cpu_seconds_max = ELF_CPU_SECONDS_MAX,
                            .check = upload->check,
                            .check_context = upload->check_context};
    *index = (sw_index){0};
    pthread_mutex_lock(&reading);
    sw_status status =
        upload->script.size
            ? sw_source_map_read(sw_buffer_slice(upload->body), upload->script, index, error)
            : sw_debug_file_read(upload->body, upload->inflated_bytes_max, &limits, index, warnings, error);
    pthread_mutex_unlock(&reading);
    const sw_index_facts *facts = &index->facts;
    if (status != SW_OK || !upload->build_id.size || sw_index_is_of(facts, upload->build_id))
        return status;
    return SW_FAIL(error, SW_ERR_CONFLICT, "the file is of the build %s, and not of %.*s",
                   facts->build_id.text[0] ? facts->build_id.text : facts->debug_id.text, SW_QUOTE(upload->build_id));
}

sw_status sw_symbol_store_upload(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_symbols_outcome *outcome,
                                 sw_buffer *warnings, sw_error *error)
{
    sw_index index;
    sw_status status = sw_symbol_upload_read(upload, &index, warnings, error);
    if (status == SW_OK)
        status = sw_symbol_store_upload_index(symbols, upload, &index, outcome, error);
    if (status == SW_OK)
        add_advice(outcome, &index, warnings);
    sw_index_free(&index);
    return status;
}
