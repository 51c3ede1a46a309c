/* Unwind programs from .eh_frame and .debug_frame. libdw gives the rules at any address, but cannot list the addresses
 * that have some: those are read here, from the start of each FDE. */
#include <dwarf.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "symbols/elf/reader.h"
#include "symbols/unwind_rules.h"

typedef struct {
    sw_elf_reader *in;
    Dwarf_CFI *cfi;
    sw_id_map encodings; /* by a CIE's offset: how its FDEs write addresses, plus 1 */
    sw_buffer program;
} unwind_reader;

static void put_addition(sw_buffer *out, uint64_t number)
{
    sw_unwind_put_number(out, number);
    sw_buffer_put_byte(out, SW_UNWIND_ADD);
}

static void put_register(sw_buffer *out, uint64_t number)
{
    sw_buffer_put_byte(out, SW_UNWIND_REGISTER);
    sw_buffer_put_byte(out, (uint8_t)(number < SW_REGISTERS ? number : SW_UNWIND_TARGETS));
}

static uint8_t plain_operation(uint8_t atom)
{
    static const uint8_t pairs[][2] = {{DW_OP_call_frame_cfa, SW_UNWIND_CFA}, {DW_OP_deref, SW_UNWIND_LOAD},
                                       {DW_OP_plus, SW_UNWIND_ADD},           {DW_OP_minus, SW_UNWIND_SUBTRACT},
                                       {DW_OP_mul, SW_UNWIND_MULTIPLY},       {DW_OP_and, SW_UNWIND_AND},
                                       {DW_OP_shl, SW_UNWIND_SHIFT_LEFT},     {DW_OP_ge, SW_UNWIND_AT_LEAST}};
    for (size_t i = 0; i < SW_COUNT(pairs); i++) {
        if (pairs[i][0] == atom)
            return pairs[i][1];
    }
    return SW_UNWIND_UNKNOWN;
}

/* An expression for a register gives the address at which it is saved, unless it says otherwise. */
static void put_rule(sw_buffer *out, unsigned target, const Dwarf_Op *operations, size_t count)
{
    bool is_address = count && target != SW_UNWIND_TO_CFA;
    sw_buffer_put_byte(out, (uint8_t)target);
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *operation = &operations[i];
        uint8_t atom = operation->atom;
        if (atom == DW_OP_stack_value || atom == DW_OP_regx)
            is_address = false;
        if (atom == DW_OP_regx) {
            put_register(out, operation->number);
        } else if (atom == DW_OP_bregx) {
            put_register(out, operation->number);
            put_addition(out, operation->number2);
        } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
            put_register(out, atom - DW_OP_breg0);
            put_addition(out, operation->number);
        } else if (atom == DW_OP_plus_uconst) {
            put_addition(out, operation->number);
        } else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
            sw_unwind_put_number(out, atom - DW_OP_lit0);
        } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
            sw_unwind_put_number(out, operation->number);
        } else if (atom != DW_OP_stack_value) {
            sw_buffer_put_byte(out, plain_operation(atom));
        }
    }
    if (is_address)
        sw_buffer_put_byte(out, SW_UNWIND_LOAD);
    sw_buffer_put_byte(out, SW_UNWIND_END);
}

static bool compile(unwind_reader *self, Dwarf_Frame *frame, int return_register, bool is_signal)
{
    sw_buffer *out = &self->program;
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    out->size = 0;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return false;
    put_rule(out, SW_UNWIND_TO_CFA, operations, count);

    if (dwarf_frame_register(frame, return_register, room, &operations, &count) != 0)
        return false;
    const Dwarf_Op unchanged = {.atom = DW_OP_regx, .number = (Dwarf_Word)return_register};
    put_rule(out, SW_UNWIND_TO_RETURN, operations ? operations : &unchanged, operations ? count : 1);

    /* A call may change the other registers, and so no caller's rule needs them. A signal changes none. */
    sw_cpu cpu = self->in->builder.index->facts.cpu;
    uint64_t all = (UINT64_C(1) << (cpu == SW_CPU_X86_64 ? SW_X86_64_RIP : SW_ARM64_SP)) - 1;
    for (uint64_t left = is_signal ? all : sw_cpu_preserved_registers(cpu); left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        if (dwarf_frame_register(frame, number, room, &operations, &count) == 0 && count)
            put_rule(out, (unsigned)number, operations, count);
    }
    if (is_signal)
        put_rule(out, SW_UNWIND_TO_SIGNAL, NULL, 0);
    return true;
}

static void add_function(unwind_reader *self, uint64_t address, uint64_t size)
{
    uint64_t bound = sw_elf_ranges_end(&self->in->code, address);
    bound = bound && size < bound - address ? address + size : bound;
    while (address < bound && !self->in->builder.failed) {
        Dwarf_Frame *frame = NULL;
        if (dwarf_cfi_addrframe(self->cfi, address, &frame) != 0)
            return;
        Dwarf_Addr end = 0;
        bool is_signal = false;
        int return_register = dwarf_frame_info(frame, NULL, &end, &is_signal);
        if (end > address && compile(self, frame, return_register, is_signal))
            sw_index_builder_rules(&self->in->builder, address - self->in->base, end - address, &self->program);
        free(frame);
        address = end > address ? end : bound;
    }
}

/* Both processors are little-endian, and their linkers write only values of fixed size. */
static uint64_t take_encoded(sw_cursor *at, unsigned encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];
    if (size == 0)
        return sw_cursor_fail(at);
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)sw_cursor_byte(at) << 8 * i;
    uint64_t sign = encoding & DW_EH_PE_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (value ^ sign) - sign;
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    sw_cursor at = sw_cursor_over(sw_slice_of(cie->augmentation_data, cie->augmentation_data_size));
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return sw_cursor_byte(&at);
        if (*letter == 'L')
            sw_cursor_byte(&at);
        else if (*letter == 'P')
            take_encoded(&at, sw_cursor_byte(&at));
    }
    return DW_EH_PE_absptr;
}

static void read_section(sw_elf_reader *in, Elf_Scn *section, Dwarf_CFI *cfi)
{
    GElf_Shdr header;
    Elf_Data *data = section && cfi && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return;
    unwind_reader self = {.in = in, .cfi = cfi};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_next_cfi(in->header.e_ident, data, section == in->eh_frame, offset, &next, &entry) == 0; offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            in->builder.failed |= !sw_id_map_set(&self.encodings, offset, address_encoding(&entry.cie) + 1U);
            continue;
        }
        unsigned encoding = sw_id_map_get(&self.encodings, entry.fde.CIE_pointer);
        encoding -= encoding > 0;
        sw_cursor at = {.next = entry.fde.start, .end = SW_MAX(entry.fde.start, entry.fde.end)};
        uint64_t address = take_encoded(&at, encoding);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            address += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        uint64_t size = take_encoded(&at, encoding);
        if (!at.failed)
            add_function(&self, address, size);
    }
    sw_id_map_free(&self.encodings);
    sw_buffer_free(&self.program);
}

void sw_elf_read_unwind_rules(sw_elf_reader *in, Dwarf *dwarf)
{
    if (in->builder.index->facts.cpu == SW_CPU_OTHER)
        return;
    Dwarf_CFI *cfi = in->eh_frame ? dwarf_getcfi_elf(in->elf) : NULL;
    read_section(in, in->eh_frame, cfi);
    dwarf_cfi_end(cfi);
    read_section(in, in->debug_frame, dwarf ? dwarf_getcfi(dwarf) : NULL);
}
