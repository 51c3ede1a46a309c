/* The annotations that Crashpad writes into a dump: the process's, and then each module's. */
#include "crash/minidump/reader.h"

#define WHAT "an annotation"
#define PAIR_SIZE 8
#define OBJECT_SIZE 12
#define MODULE_LINK_SIZE 12
#define OBJECT_IS_TEXT 1

static void add(sw_minidump_reader *in, uint64_t name_offset, uint64_t value_offset)
{
    if (in->dump->annotations.count == SW_MINIDUMP_ANNOTATIONS_MAX)
        return;
    sw_label annotation = {.name = sw_minidump_keep(in, sw_minidump_sized(in, name_offset, WHAT))};
    annotation.value = sw_minidump_keep(in, sw_minidump_sized(in, value_offset, WHAT));
    if (annotation.name.size && !SW_VEC_PUSH(&in->dump->annotations, annotation))
        sw_minidump_out_of_memory(in);
}

/* Many modules may point at one long list, so no list is read to its end. */
static sw_slice list_at(sw_minidump_reader *in, sw_slice record, size_t at, size_t entry_size, size_t count_max)
{
    sw_slice list =
        sw_minidump_list(in, sw_minidump_located(in, record, at, WHAT), entry_size, "a list of annotations");
    return sw_slice_of(list.data, SW_MIN(list.size, count_max * entry_size));
}

static void add_pairs(sw_minidump_reader *in, sw_slice record, size_t at)
{
    sw_slice pairs = list_at(in, record, at, PAIR_SIZE, SW_MINIDUMP_ANNOTATIONS_MAX);
    for (; pairs.size; pairs = sw_slice_after(pairs, PAIR_SIZE))
        add(in, sw_number_at(pairs, 0, 4), sw_number_at(pairs, 4, 4));
}

void sw_minidump_read_annotations(sw_minidump_reader *in, sw_slice crashpad_stream)
{
    add_pairs(in, crashpad_stream, 36);
    sw_slice links = list_at(in, crashpad_stream, 44, MODULE_LINK_SIZE, SW_MINIDUMP_ANNOTATIONS_MAX);
    for (; links.size; links = sw_slice_after(links, MODULE_LINK_SIZE)) {
        sw_slice module = sw_minidump_located(in, links, 4, WHAT);
        add_pairs(in, module, 12);
        sw_slice objects = list_at(in, module, 20, OBJECT_SIZE, SW_MINIDUMP_ANNOTATIONS_MAX);
        for (; objects.size; objects = sw_slice_after(objects, OBJECT_SIZE)) {
            if (sw_number_at(objects, 4, 2) == OBJECT_IS_TEXT)
                add(in, sw_number_at(objects, 0, 4), sw_number_at(objects, 8, 4));
        }
    }
}
