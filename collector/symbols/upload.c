#include "symbols/upload.h"

#include <pthread.h>

#include "symbols/debug_file.h"

#define ELF_CPU_SECONDS_MAX 120
#define ELF_MEMORY_BYTES_MIN ((size_t)64 << 20)

/* Part of the memory that reading takes is outside the account, so files are read one at a time. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;

static void add_advice(const sw_symbols_outcome *outcome, const sw_index *merged, sw_buffer *warnings)
{
    const sw_index_facts *facts = &outcome->file.facts;
    if (outcome->kept_richer_names)
        sw_buffer_printf(warnings, "the build's stored names are richer than this file's, and stay; delete them first "
                                   "to replace them\n");
    if (facts->detail < SW_NAMES_FUNCTIONS)
        sw_buffer_printf(warnings, "the file is stripped: upload the build's debug file too, for names and lines\n");
    if (facts->cpu != SW_CPU_OTHER && !facts->unwind_rules)
        sw_buffer_printf(warnings, "the build has no unwind rules yet, which minidumps need: upload the program or "
                                   "library itself too\n");
    if (sw_segments_are_unknown(&merged->segments))
        sw_buffer_printf(warnings, "the build was linked by lld or mold, so this file alone cannot name its profiles: "
                                   "upload the program or library itself too\n");
}

sw_status sw_symbol_store_upload(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_symbols_outcome *outcome,
                                 sw_buffer *warnings, sw_error *error)
{
    sw_elf_limits limits = {.memory_bytes_max = sw_memory_limit() ? SW_MAX(sw_memory_limit(), ELF_MEMORY_BYTES_MIN) : 0,
                            .cpu_seconds_max = ELF_CPU_SECONDS_MAX,
                            .check = upload->check,
                            .check_context = upload->check_context};
    sw_index index;
    pthread_mutex_lock(&reading);
    sw_status status = sw_debug_file_read(upload->body, upload->inflated_bytes_max, &limits, &index, warnings, error);
    pthread_mutex_unlock(&reading);

    if (status == SW_OK && !index.facts.name[0])
        sw_index_set_name(&index, upload->name);
    if (status == SW_OK)
        status = sw_symbol_store_add(symbols, upload->tenant, &index, outcome, error);
    if (status == SW_OK)
        add_advice(outcome, &index, warnings);
    sw_index_free(&index);
    return status;
}
