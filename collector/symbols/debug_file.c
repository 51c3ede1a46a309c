#include "symbols/debug_file.h"

#include "encoding/inflate.h"
#include "symbols/breakpad/breakpad.h"
#include "symbols/elf/file.h"
#include "symbols/index_codec.h"
#include "symbols/proguard/proguard.h"
#include "symbols/source_map/source_map.h"

bool sw_debug_file_detect(sw_slice head)
{
    return sw_elf_detect(head) || sw_breakpad_detect(head) || sw_index_detect(head) || sw_proguard_detect(head);
}

static sw_status refuse_unknown(sw_slice bytes, sw_error *error)
{
    static const char *const others[][2] = {{"Microsoft C/C++", "a PDB file"},
                                            {"MZ", "a Windows program"},
                                            {"\xCF\xFA\xED\xFE", "a Mach-O file"},
                                            {"\xCA\xFE\xBA\xBE", "a Mach-O file"}};
    if (bytes.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the file is empty");
    for (size_t i = 0; i < SW_COUNT(others); i++) {
        if (sw_slice_starts_with(bytes, others[i][0]))
            return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                           "it is %s; make a Breakpad .sym of it with dump_syms, and send that", others[i][1]);
    }
    if (sw_slice_starts_with(bytes, "MDMP"))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "it is a minidump, which is a crash report and holds no symbols");
    return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                   "it is neither an ELF file nor a Breakpad .sym, whose first line starts with MODULE, nor a source "
                   "map or a ProGuard map");
}

static sw_status read_text(sw_slice text, sw_index *index, sw_error *error)
{
    if (sw_breakpad_detect(text))
        return sw_breakpad_read(text, index, error);
    if (sw_proguard_detect(text))
        return sw_proguard_read(text, index, error);
    if (sw_source_map_detect(text))
        return sw_source_map_read(text, (sw_slice){0}, index, error);
    sw_buffer map = {0};
    sw_status status = sw_source_map_of_script(text, &map, error);
    if (status == SW_OK)
        status = sw_source_map_read(sw_buffer_slice(&map), text, index, error);
    sw_buffer_free(&map);
    return status == SW_ERR_NOT_FOUND ? refuse_unknown(text, error) : status;
}

sw_status sw_debug_file_read(sw_buffer *file, size_t inflated_bytes_max, const sw_elf_limits *limits, sw_index *index,
                             sw_buffer *warnings, sw_error *error)
{
    *index = (sw_index){0};
    sw_status status = SW_OK;
    if (sw_is_compressed(sw_buffer_slice(file))) {
        sw_buffer compressed = *file;
        *file = (sw_buffer){0};
        status = sw_inflate(sw_buffer_slice(&compressed), inflated_bytes_max, file, error);
        sw_buffer_free(&compressed);
    }
    sw_slice bytes = sw_buffer_slice(file);
    if (status == SW_OK && sw_elf_detect(bytes))
        status = sw_elf_process_run_on(file, limits, index, warnings, error);
    else if (status == SW_OK && sw_index_detect(bytes))
        status = sw_index_decode(bytes, index, error);
    else if (status == SW_OK)
        status = read_text(bytes, index, error);
    sw_buffer_free(file);
    return status;
}
