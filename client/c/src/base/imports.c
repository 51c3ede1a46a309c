#include "base/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fork_gate.h"

#if defined(__aarch64__)
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#define DATA_SLOT R_AARCH64_ABS64
#else
#define CALL_SLOT R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#define DATA_SLOT R_X86_64_64
#endif

#define TABLES_MAX 16

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers. */

static struct {
    _Atomic(const sw_import_hook *) hooks;
    _Atomic size_t count; /* 0 until the originals are known */
} tables[TABLES_MAX];

/* The loader's count of files added, when all of them were last covered. */
static _Atomic unsigned long long covered_loads;

typedef struct {
    const struct dl_phdr_info *info;
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *strings;
    uintptr_t protected_start; /* pages that the loader makes read-only once it has bound them */
    uintptr_t protected_end;
    bool binds_elsewhere; /* it has definitions of its own, as with RTLD_DEEPBIND */
} loaded_file;

typedef struct {
    bool forced;
    bool complete;
    unsigned long long loads;
} patching;

static const sw_import_hook *find_hook(const char *name)
{
    for (size_t table = 0; table < TABLES_MAX; table++) {
        size_t count = tables[table].count;
        const sw_import_hook *hooks = tables[table].hooks;
        for (size_t at = 0; at < count; at++) {
            if (*name == *hooks[at].name && strcmp(name, hooks[at].name) == 0 && *hooks[at].original)
                return &hooks[at];
        }
    }
    return NULL;
}

static void patch_slot(const loaded_file *file, uintptr_t address, sw_function replacement)
{
    _Atomic(sw_function) *slot = (_Atomic(sw_function) *)address;
    if (*slot == replacement)
        return;
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)(address & ~(page_size - 1));
    bool is_protected = address >= file->protected_start && address < file->protected_end;
    if (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *slot = replacement;
    if (is_protected)
        mprotect(page, page_size, PROT_READ);
}

static bool lies_in(const loaded_file *file, uintptr_t address, uint32_t permission)
{
    const struct dl_phdr_info *info = file->info;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD && (part->p_flags & permission) &&
            address - file->bias - part->p_vaddr < part->p_memsz)
            return true;
    }
    return false;
}

/* A slot is redirected only if it leads, or is going to lead, to the original. Until its first call, a lazy one points
 * into its own file. Those wait for the second pass, when it is known how the file's other slots were bound. */
static void patch_relocations(loaded_file *file, uintptr_t start, size_t size, bool lazy_ones)
{
    const ElfW(Rela) *relocations = (const ElfW(Rela) *)start;
    for (size_t at = 0; start && at < size / sizeof *relocations; at++) {
        uint64_t kind = ELF64_R_TYPE(relocations[at].r_info);
        if (kind != CALL_SLOT && kind != ADDRESS_SLOT && kind != DATA_SLOT)
            continue;
        const ElfW(Sym) *symbol = &file->symbols[ELF64_R_SYM(relocations[at].r_info)];
        const sw_import_hook *hook = find_hook(file->strings + symbol->st_name);
        uintptr_t address = file->bias + relocations[at].r_offset;
        if (!hook || address % sizeof address || !lies_in(file, address, PF_W))
            continue;
        sw_function target = *(_Atomic(sw_function) *)address;
        bool is_lazy = kind == CALL_SLOT && symbol->st_shndx == SHN_UNDEF && lies_in(file, (uintptr_t)target, PF_X);
        if (target == *hook->original || (is_lazy && lazy_ones))
            patch_slot(file, address, hook->replacement);
        else if (kind == CALL_SLOT && !is_lazy && target != hook->replacement)
            file->binds_elsewhere = true;
    }
}

/* A file is listed while another thread is still binding it, and is entered in this index only afterwards. */
static bool is_bound(const void *address)
{
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0;
#else
    return address != NULL;
#endif
}

/* The loader adds the bias to the addresses in a dynamic section, unless that is read-only. */
static uintptr_t biased(const loaded_file *file, uintptr_t address)
{
    return address && address < file->bias ? address + file->bias : address;
}

static bool is_this_library(const char *name)
{
    return strstr(name, "libstackwell.so") == name;
}

static bool is_left_alone(const char *library)
{
#ifdef __SANITIZE_THREAD__
    /* ThreadSanitizer calls these on a new thread before instrumented code may run there. */
    if (strstr(library, "libc.so") == library || strstr(library, "libtsan.so") == library)
        return true;
#endif
    return is_this_library(library);
}

static int patch_file(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    patching *progress = context;
    progress->loads = info->dlpi_adds;
    if (!progress->forced && progress->loads == covered_loads)
        return 1;

    loaded_file file = {.info = info, .bias = info->dlpi_addr};
    const ElfW(Dyn) *dynamic = NULL;
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        if (part->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)(file.bias + part->p_vaddr);
        if (part->p_type == PT_GNU_RELRO) {
            file.protected_start = (file.bias + part->p_vaddr) & page_mask;
            file.protected_end = (file.bias + part->p_vaddr + part->p_memsz) & page_mask;
        }
    }
    if (!dynamic)
        return 0;
    uintptr_t values[DT_NUM] = {0};
    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
    }
    file.symbols = (const ElfW(Sym) *)biased(&file, values[DT_SYMTAB]);
    file.strings = (const char *)biased(&file, values[DT_STRTAB]);
    if (!file.symbols || !file.strings || (values[DT_SONAME] && is_left_alone(file.strings + values[DT_SONAME])))
        return 0;
    if (!is_bound(dynamic)) {
        progress->complete = false;
        return 0;
    }
    patch_relocations(&file, biased(&file, values[DT_RELA]), values[DT_RELASZ], false);
    patch_relocations(&file, biased(&file, values[DT_JMPREL]), values[DT_PLTRELSZ], false);
    if (!file.binds_elsewhere)
        patch_relocations(&file, biased(&file, values[DT_JMPREL]), values[DT_PLTRELSZ], true);
    return 0;
}

static int needs_library(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    (void)context;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        if (part->p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *dynamic = (const ElfW(Dyn) *)(info->dlpi_addr + part->p_vaddr);
        const char *strings = NULL;
        for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB)
                strings = (const char *)biased(&(loaded_file){.bias = info->dlpi_addr}, entry->d_un.d_val);
        }
        for (const ElfW(Dyn) *entry = dynamic; strings && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_NEEDED && is_this_library(strings + entry->d_un.d_val))
                return 1;
        }
    }
    return 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool sw_imports_need_library(void)
{
    return dl_iterate_phdr(needs_library, NULL) != 0;
}

/* The loader's lock keeps two threads from changing a page's protection at once. */
static void patch_all(bool forced)
{
    patching progress = {.forced = forced, .complete = true};
    sw_fork_gate_enter();
    dl_iterate_phdr(patch_file, &progress);
    sw_fork_gate_leave();
    covered_loads = progress.complete ? progress.loads : 0;
}

/* The definition of `name` in that very file, and not in one that it depends on. */
static void *find_definition(const struct link_map *file, const char *name)
{
    void *library = dlopen(file->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    void *address = dlsym(library, name);
    Dl_info details;
    struct link_map *holder = NULL;
    if (address)
        dladdr1(address, &details, (void **)&holder, RTLD_DL_LINKMAP);
    dlclose(library);
    return holder == file ? address : NULL;
}

/* A program that is not position-independent and takes a function's address lends it the address of its own stub,
 * which jumps through the very slot that is about to be redirected. The function is then in the first library that
 * defines it. */
static void *find_original(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    Dl_info details;
    struct link_map *file = NULL;
    const ElfW(Sym) *symbol = NULL;
    if (!address || !dladdr1(address, &details, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_shndx != SHN_UNDEF || !dladdr1(address, &details, (void **)&file, RTLD_DL_LINKMAP))
        return address;
    for (address = NULL; !address && (file = file->l_next);)
        address = find_definition(file, name);
    return address;
}

bool sw_imports_hook(const sw_import_hook *hooks, size_t count)
{
    for (size_t table = 0; table < TABLES_MAX; table++) {
        const sw_import_hook *present = NULL;
        if (atomic_compare_exchange_strong(&tables[table].hooks, &present, hooks)) {
            for (size_t at = 0; at < count; at++) {
                void *original = find_original(hooks[at].name);
                memcpy(hooks[at].original, &original, sizeof original);
            }
            dlerror(); /* the host must not find ours */
            tables[table].count = count;
            patch_all(true);
            return true;
        }
        if (present == hooks)
            return true;
    }
    return false;
}

void sw_imports_refresh(void)
{
    if (tables[0].count)
        patch_all(false);
}
