#include "formats/legacy_pprof/memory_map.h"

#include "encoding/text_fields.h"
#include "model/names.h"

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void read_mapping(sw_native_stacks *stacks, sw_slice line, sw_slice program)
{
    sw_slice range = sw_take_word(&line);
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    sw_code_file file = {.kind = SW_CODE_IN_FILE};
    if (!sw_word_to_number(sw_name_before(range, "-"), 16, &start) ||
        !sw_word_to_number(sw_name_after_last(range, '-'), 16, &end) || !sw_slice_contains(sw_take_word(&line), "x") ||
        !sw_word_to_number(sw_take_word(&line), 16, &offset) || !sw_slice_contains(sw_take_word(&line), ":") ||
        !sw_word_to_number(sw_take_word(&line), 10, &file.inode) || line.size == 0)
        return;
    file.path = sw_recording_string(stacks->recording, sw_slice_is(line, "$build") ? program : line);
    sw_code_mapping mapping = {offset - start, sw_native_stacks_add_file(stacks, file)};
    stacks->user = sw_native_stacks_map(stacks, stacks->user, start, end, mapping);
}

void sw_memory_map_read(sw_native_stacks *stacks, sw_slice text)
{
    sw_slice program = sw_text("");
    while (text.size && !sw_recording_failed(stacks->recording)) {
        sw_slice line = sw_take_line(&text);
        if (sw_slice_starts_with(line, "build="))
            program = sw_name_without_prefix(line, "build=");
        else
            read_mapping(stacks, line, program);
    }
}

void sw_legacy_stacks_close(sw_native_stacks *stacks)
{
    if (stacks->places.keys.count && !stacks->local)
        sw_recording_warn(stacks->recording, "its stacks are addresses without build ids, which symbols cannot name "
                                             "later; use `stackwell push` where the binaries are");
    sw_native_stacks_free(stacks);
}
