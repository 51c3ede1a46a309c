#include "symbols/elf/file.h"

#include <dwarf.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <zstd.h>

#include "symbols/elf/go_table.h"
#include "symbols/elf/identity.h"
#include "symbols/elf/reader.h"

#define COMPRESSED_WITH_ZSTD 2
#define WIDEST_PAGE 0x200000

typedef struct {
    sw_elf_reader in;
    uint64_t file_size;
    Elf_Scn *all_symbols;
    Elf_Scn *exported_symbols;
    bool has_dwarf;
    bool is_go;
    SW_VEC(sw_go_section) loaded_data;
    SW_VEC(void *) inflated;
} elf_job;

bool sw_elf_detect(sw_slice bytes)
{
    return sw_slice_starts_with(bytes, ELFMAG);
}

static sw_status refuse(sw_error *error, const char *part)
{
    return SW_FAIL(error, SW_ERR_MALFORMED, "the ELF file is cut or damaged: %s cannot be read: %s", part,
                   elf_errmsg(-1));
}

static sw_status check_extent(const elf_job *job, uint64_t offset, uint64_t size, const char *part, sw_error *error)
{
    if (offset <= job->file_size && size <= job->file_size - offset)
        return SW_OK;
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "the ELF file is cut or damaged: %.100s takes %" PRIu64 " bytes from byte %" PRIu64
                   ", and the file has %" PRIu64,
                   part, size, offset, job->file_size);
}

static sw_status read_header(elf_job *job, sw_error *error)
{
    GElf_Ehdr *header = &job->in.header;
    if (!job->in.elf || !gelf_getehdr(job->in.elf, header))
        return refuse(error, "its header");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "it is an ELF file, but not a program, a shared library or the debug file of one");
    if (header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        job->in.builder.index->facts.cpu = header->e_machine == EM_X86_64    ? SW_CPU_X86_64
                                           : header->e_machine == EM_AARCH64 ? SW_CPU_ARM64
                                                                             : SW_CPU_OTHER;
    return check_extent(job, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize, "its list of sections",
                        error);
}

/* libelf inflates only zlib. What is put in the section's data here is what libdw gets. */
static sw_status inflate_section(elf_job *job, Elf_Scn *section, GElf_Shdr *header, const char *name, sw_error *error)
{
    GElf_Chdr compression;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getchdr(section, &compression))
        return refuse(error, name);
    if (compression.ch_type != COMPRESSED_WITH_ZSTD)
        return elf_compress(section, 0, 0) < 0 ? refuse(error, name) : SW_OK;

    size_t skipped = gelf_fsize(job->in.elf, ELF_T_CHDR, 1, EV_CURRENT);
    void *plain = SW_VEC_RESERVE(&job->inflated, 1) ? sw_resize(NULL, compression.ch_size, 1) : NULL;
    if (!plain)
        return SW_FAIL_MEMORY(error);
    job->inflated.items[job->inflated.count++] = plain;
    if (ZSTD_decompress(plain, compression.ch_size, (const char *)data->d_buf + skipped, data->d_size - skipped) !=
        compression.ch_size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the ELF file is damaged: %.100s cannot be decompressed", name);
    data->d_buf = plain;
    data->d_size = compression.ch_size;
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_size = compression.ch_size;
    return gelf_update_shdr(section, header) ? SW_OK : refuse(error, name);
}

/* libdw knows sections by their names. */
static sw_status hide_section(Elf_Scn *section, GElf_Shdr *header, sw_error *error)
{
    header->sh_name = 0;
    return gelf_update_shdr(section, header) ? SW_OK : refuse(error, "a section");
}

/* The lines of code that the linker discarded count up from address 0, and libdw would sort them in among those of the
 * code that is really there. So each DW_LNE_set_address of 0 is given an address that no program has. */
static void move_discarded_lines(const elf_job *job, Elf_Scn *section)
{
    size_t address_size = job->in.header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    const uint8_t to_zero[3 + 8] = {0, (uint8_t)(1 + address_size), DW_LNE_set_address};
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return;
    uint8_t *end = (uint8_t *)data->d_buf + data->d_size;
    for (uint8_t *at = data->d_buf; (at = memmem(at, (size_t)(end - at), to_zero, 3 + address_size)); at += 3)
        memset(at + 3, 0xF0, address_size);
}

static bool is_debug_section(const char *name, const char *part)
{
    name += name[0] == '.';
    name += name[0] == 'z';
    return strncmp(name, "debug_", strlen("debug_")) == 0 && strncmp(name + strlen("debug_"), part, strlen(part)) == 0;
}

static bool note_for_go(elf_job *job, Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    job->is_go |= sw_elf_is_go_table(name) || strcmp(name, ".go.buildinfo") == 0;
    Elf_Data *data = header->sh_type == SHT_PROGBITS &&
                             (header->sh_flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_COMPRESSED)) == SHF_ALLOC
                         ? elf_getdata(section, NULL)
                         : NULL;
    return !data || !data->d_buf ||
           SW_VEC_PUSH(&job->loaded_data,
                       (sw_go_section){header->sh_addr, sw_slice_of(data->d_buf, data->d_size),
                                       header->sh_flags & SHF_WRITE,
                                       sw_elf_is_go_table(name) || strcmp(name, ".data.rel.ro") == 0});
}

static sw_status read_section(elf_job *job, Elf_Scn *section, size_t names, sw_error *error)
{
    sw_elf_reader *in = &job->in;
    GElf_Shdr header;
    const char *name = gelf_getshdr(section, &header) ? elf_strptr(in->elf, names, header.sh_name) : NULL;
    if (!name)
        return refuse(error, "a section's name");
    if ((header.sh_flags & SHF_EXECINSTR) && header.sh_addr && header.sh_size &&
        !SW_VEC_PUSH(&in->code, (sw_elf_range){header.sh_addr, header.sh_addr + header.sh_size}))
        return SW_FAIL_MEMORY(error);
    if (header.sh_type == SHT_NOBITS || header.sh_size == 0)
        return SW_OK;
    SW_TRY(check_extent(job, header.sh_offset, header.sh_size, name, error));
    if (!note_for_go(job, section, &header, name))
        return SW_FAIL_MEMORY(error);

    if (strcmp(name, ".gnu_debugaltlink") == 0 || is_debug_section(name, "sup")) {
        sw_buffer_printf(in->warnings, "dwz moved part of its DWARF to a shared file, which is not read; some inlined "
                                       "calls may lack names\n");
        return hide_section(section, &header, error);
    }
    /* These are often most of the file, and libdw would inflate them. */
    if (is_debug_section(name, "loc") || is_debug_section(name, "mac") || is_debug_section(name, "pub"))
        return hide_section(section, &header, error);

    if (header.sh_type == SHT_SYMTAB)
        job->all_symbols = section;
    else if (header.sh_type == SHT_DYNSYM)
        job->exported_symbols = section;
    else if (strcmp(name, ".eh_frame") == 0)
        in->eh_frame = section;
    else if (is_debug_section(name, "frame"))
        in->debug_frame = section;
    job->has_dwarf |= is_debug_section(name, "info");
    if (header.sh_flags & SHF_COMPRESSED)
        SW_TRY(inflate_section(job, section, &header, name, error));
    else if (strcmp(name, ".zdebug_line") == 0 && elf_compress_gnu(section, 0, 0) < 0)
        return refuse(error, name);
    if (is_debug_section(name, "line") && !is_debug_section(name, "line_"))
        move_discarded_lines(job, section);
    return SW_OK;
}

static sw_status read_sections(elf_job *job, sw_error *error)
{
    size_t names = 0;
    if (elf_getshdrstrndx(job->in.elf, &names) != 0)
        return refuse(error, "its list of sections");
    for (Elf_Scn *section = NULL; (section = elf_nextscn(job->in.elf, section));)
        SW_TRY(read_section(job, section, names, error));
    SW_VEC_SORT(&job->in.code, sw_compare_addresses);
    return SW_OK;
}

/* `objcopy --only-keep-debug` keeps the segments' addresses, but not their places in the file. Those follow from how
 * linkers work: each is put at the first place after the one before that agrees with its address within a page. */
static sw_status read_segments(elf_job *job, sw_error *error)
{
    sw_index_segments *segments = &job->in.builder.index->segments;
    size_t count = 0;
    if (elf_getphdrnum(job->in.elf, &count) != 0)
        return refuse(error, "its list of segments");
    bool is_first = true;
    uint64_t end = 0;
    for (int i = 0; (size_t)i < count && i < INT_MAX; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(job->in.elf, i, &header))
            return refuse(error, "its list of segments");
        if (header.p_type != PT_LOAD)
            continue;
        if (is_first)
            job->in.base = header.p_vaddr;
        is_first = false;
        uint64_t page = header.p_align && header.p_align <= WIDEST_PAGE ? header.p_align : WIDEST_PAGE;
        bool is_whole = header.p_filesz == header.p_memsz;
        uint64_t offset = is_whole ? header.p_offset : end + (header.p_vaddr - end) % page;
        end = offset + header.p_memsz;
        if (!(header.p_flags & PF_X) || segments->count == SW_INDEX_SEGMENTS_MAX)
            continue;
        segments->inferred |= !is_whole;
        segments->items[segments->count++] = (sw_index_segment){offset, header.p_memsz, header.p_vaddr - job->in.base};
    }
    return SW_OK;
}

static sw_status read_build_id(elf_job *job, sw_error *error)
{
    sw_index_facts *facts = &job->in.builder.index->facts;
    facts->build_id = sw_elf_build_id(job->in.elf);
    facts->debug_id = sw_debug_id_of_build(&facts->build_id);
    if (facts->debug_id.text[0])
        return SW_OK;
    return SW_FAIL(error, SW_ERR_MALFORMED,
                   "it has no build id, so nothing could be matched with it; link with -Wl,--build-id");
}

static sw_status read_file(elf_job *job, sw_error *error)
{
    sw_elf_reader *in = &job->in;
    SW_TRY(read_header(job, error));
    SW_TRY(read_sections(job, error));
    SW_TRY(read_segments(job, error));
    SW_TRY(read_build_id(job, error));
    in->builder.has_all_symbols = job->all_symbols || job->has_dwarf;
    if (job->all_symbols || job->exported_symbols)
        sw_elf_read_symbols(in, job->all_symbols ? job->all_symbols : job->exported_symbols);
    if (job->is_go && !job->has_dwarf &&
        !sw_go_table_read(job->loaded_data.items, job->loaded_data.count, in->base, &in->builder))
        sw_buffer_printf(in->warnings, "its table of Go functions cannot be read; Go 1.18 or later is needed\n");

    Dwarf *dwarf = job->has_dwarf || in->debug_frame ? dwarf_begin_elf(in->elf, DWARF_C_READ, NULL) : NULL;
    if (job->has_dwarf && !dwarf)
        return SW_FAIL(error, SW_ERR_MALFORMED, "its DWARF cannot be read: %s", dwarf_errmsg(-1));
    sw_status status = job->has_dwarf ? sw_elf_read_dwarf(in, dwarf, error) : SW_OK;
    if (status == SW_OK)
        sw_elf_read_unwind_rules(in, dwarf);
    dwarf_end(dwarf);
    return status == SW_OK ? sw_index_builder_finish(&in->builder, error) : status;
}

sw_status sw_elf_read(int file, sw_index *index, sw_buffer *warnings, sw_error *error)
{
    *index = (sw_index){0};
    struct stat facts;
    if (fstat(file, &facts) != 0 || elf_version(EV_CURRENT) == EV_NONE)
        return SW_FAIL(error, SW_ERR_IO, "the ELF file cannot be opened");
    elf_job job = {
        .in = {.elf = elf_begin(file, ELF_C_READ_MMAP_PRIVATE, NULL), .builder.index = index, .warnings = warnings},
        .file_size = (uint64_t)facts.st_size};
    sw_status status = read_file(&job, error);
    elf_end(job.in.elf);
    for (size_t i = 0; i < job.inflated.count; i++)
        sw_free(job.inflated.items[i]);
    SW_VEC_FREE(&job.inflated);
    SW_VEC_FREE(&job.loaded_data);
    SW_VEC_FREE(&job.in.code);
    sw_id_map_free(&job.in.mangled_at);
    sw_index_builder_free(&job.in.builder);
    return status;
}
