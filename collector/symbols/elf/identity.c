#include "symbols/elf/identity.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#define NOTE_GO_BUILD_ID 4

static sw_build_id go_build_id(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        Elf_Data *data =
            gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE ? elf_getdata(section, NULL) : NULL;
        GElf_Nhdr note;
        size_t name = 0;
        size_t content = 0;
        for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &content));) {
            const char *bytes = data->d_buf;
            if (note.n_type == NOTE_GO_BUILD_ID && note.n_namesz >= 3 && memcmp(bytes + name, "Go", 3) == 0)
                return sw_build_id_of_go(sw_slice_of(bytes + content, note.n_descsz));
        }
    }
    return (sw_build_id){0};
}

sw_build_id sw_elf_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? sw_build_id_of_bytes(sw_slice_of(bytes, (size_t)size)) : go_build_id(elf);
}

static sw_names_detail detail_of(const GElf_Shdr *header, const char *name)
{
    if (sw_slice_ends_with(sw_text(name), "debug_info") || sw_elf_is_go_table(name) ||
        strcmp(name, ".go.buildinfo") == 0)
        return SW_NAMES_LINES;
    return header->sh_type == SHT_SYMTAB ? SW_NAMES_FUNCTIONS : SW_NAMES_EXPORTS;
}

bool sw_elf_summarize(int file, sw_elf_summary *summary)
{
    *summary = (sw_elf_summary){0};
    Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(file, ELF_C_READ, NULL);
    size_t names = 0;
    bool is_elf = elf && elf_kind(elf) == ELF_K_ELF && elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn *section = NULL; is_elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || header.sh_type == SHT_NOBITS)
            continue;
        summary->detail = SW_MAX(summary->detail, detail_of(&header, name));
        summary->has_unwind_rules |= strcmp(name, ".eh_frame") == 0;
    }
    if (is_elf) {
        GElf_Word checksum = 0;
        const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
        snprintf(summary->debug_link, sizeof summary->debug_link, "%s", link && !strchr(link, '/') ? link : "");
        summary->build_id = sw_elf_build_id(elf);
    }
    elf_end(elf);
    return is_elf;
}
