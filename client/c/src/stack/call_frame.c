#include "stack/call_frame.h"

#include <string.h>

enum {
    /* These three carry an operand in their low six bits. */
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,

    CFA_NOTHING = 0x00,
    CFA_SET_ADDRESS = 0x01,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_IN_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_DEFINE_SIGNED = 0x12,
    CFA_DEFINE_OFFSET_SIGNED = 0x13,
    CFA_VALUE_OFFSET = 0x14,
    CFA_VALUE_OFFSET_SIGNED = 0x15,
    CFA_VALUE_EXPRESSION = 0x16,
    CFA_TOGGLE_SIGNED_WITH_PC = 0x2c,
    CFA_TOGGLE_SIGNED = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
};

enum {
    OP_DEREFERENCE = 0x06,
    OP_PLUS_CONSTANT = 0x23,
    OP_LITERAL_0 = 0x30,
    OP_REGISTER_0_PLUS = 0x70
};

static int32_t narrow(sw_call_frame_machine *machine, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        machine->instructions.failed = true;
    return (int32_t)value;
}

static void define_base(sw_unwind_rule *rule, uint64_t base)
{
    rule->cfa = base < SW_REGISTER_COUNT ? SW_CFA_REGISTER : SW_CFA_NO_RULE;
    rule->base = (uint8_t)base;
}

/* Linkers describe a whole PLT as sp + 8 + ((pc & 15) >= N) * 8. */
static bool match_plt(sw_dwarf_reader expression, sw_unwind_rule *rule)
{
    static const uint8_t before[] = {0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a};
    static const uint8_t after[] = {0x2a, 0x33, 0x24, 0x22};
    if ((size_t)(expression.end - expression.at) != sizeof before + 1 + sizeof after ||
        memcmp(expression.at, before, sizeof before) != 0 ||
        memcmp(expression.end - sizeof after, after, sizeof after) != 0)
        return false;
    rule->cfa = SW_CFA_PLT;
    rule->offset = expression.at[sizeof before] - OP_LITERAL_0;
    return true;
}

/* Besides the PLT's, compilers and assembly writers use one form: *(register + offset), perhaps plus a constant. */
static void define_expression(sw_call_frame_machine *machine, sw_dwarf_reader expression)
{
    sw_unwind_rule *rule = &machine->rule;
    if (match_plt(expression, rule))
        return;
    uint8_t base = (uint8_t)(sw_dwarf_byte(&expression) - OP_REGISTER_0_PLUS);
    uint64_t offset = sw_dwarf_signed(&expression);
    bool known = base < SW_REGISTER_COUNT && sw_dwarf_byte(&expression) == OP_DEREFERENCE;
    uint64_t addend = 0;
    if (known && sw_dwarf_has_more(&expression)) {
        known = sw_dwarf_byte(&expression) == OP_PLUS_CONSTANT;
        addend = sw_dwarf_unsigned(&expression);
    }
    rule->cfa = SW_CFA_NO_RULE;
    if (known && !expression.failed && expression.at == expression.end && addend <= UINT8_MAX) {
        rule->cfa = SW_CFA_STORED;
        rule->base = base;
        rule->offset = narrow(machine, offset);
        rule->addend = (uint8_t)addend;
    }
}

static void place_return(sw_call_frame_machine *machine, sw_return_kind kind, uint64_t where)
{
    if (kind == SW_RETURN_AT_CFA && (int64_t)where == -8)
        kind = SW_RETURN_BELOW_CFA;
    if (kind == SW_RETURN_IN_REGISTER && (!SW_HAS_LINK_REGISTER || where >= SW_REGISTER_COUNT))
        kind = SW_RETURN_LOST;
    machine->rule.return_kind = kind;
    machine->rule.return_place = kind == SW_RETURN_AT_CFA || kind == SW_RETURN_IN_REGISTER ? narrow(machine, where) : 0;
}

/* Notes where the caller's value of a register is, if it is one that we follow. */
static void place(sw_call_frame_machine *machine, uint64_t number, sw_fp_kind kind, uint64_t offset)
{
    if (number == SW_REGISTER_FP) {
        machine->rule.fp = kind;
        machine->rule.fp_offset = narrow(machine, offset);
    } else if (number == machine->common->return_register) {
        if (kind == SW_FP_UNCHANGED)
            place_return(machine, SW_RETURN_IN_REGISTER, number);
        else
            place_return(machine, kind == SW_FP_AT_CFA ? SW_RETURN_AT_CFA : SW_RETURN_LOST, offset);
    }
}

static void place_by_expression(sw_call_frame_machine *machine, uint64_t number, sw_dwarf_reader expression)
{
    bool from_fp = sw_dwarf_byte(&expression) == OP_REGISTER_0_PLUS + SW_REGISTER_FP;
    uint64_t offset = sw_dwarf_signed(&expression);
    bool known = from_fp && !expression.failed && expression.at == expression.end;
    place(machine, number, known ? SW_FP_AT_FP : SW_FP_LOST, known ? offset : 0);
}

static void restore(sw_call_frame_machine *machine, uint64_t number)
{
    if (number == SW_REGISTER_FP)
        place(machine, number, machine->initial.fp, (uint64_t)machine->initial.fp_offset);
    else if (number == machine->common->return_register)
        place_return(machine, machine->initial.return_kind, (uint64_t)machine->initial.return_place);
}

static sw_dwarf_reader take_block(sw_dwarf_reader *reader)
{
    return sw_dwarf_take(reader, sw_dwarf_unsigned(reader));
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(sw_call_frame_machine *machine, uint8_t operation, uint64_t number)
{
    sw_dwarf_reader *reader = &machine->instructions;
    switch (operation) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        place(machine, number, SW_FP_AT_CFA,
              sw_dwarf_varying(reader, operation == CFA_OFFSET_SIGNED) * machine->common->data_alignment);
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        break;
    case CFA_UNDEFINED:
        place(machine, number, SW_FP_LOST, 0);
        if (number == machine->common->return_register)
            place_return(machine, SW_RETURN_NONE, 0);
        break;
    case CFA_SAME_VALUE:
        place(machine, number, SW_FP_UNCHANGED, 0);
        break;
    case CFA_EXPRESSION:
        place_by_expression(machine, number, take_block(reader));
        break;
    case CFA_VALUE_EXPRESSION:
        take_block(reader);
        place(machine, number, SW_FP_LOST, 0);
        break;
    case CFA_IN_REGISTER: {
        uint64_t holder = sw_dwarf_unsigned(reader);
        place(machine, number, SW_FP_LOST, 0);
        if (number == machine->common->return_register)
            place_return(machine, SW_RETURN_IN_REGISTER, holder);
        break;
    }
    case CFA_VALUE_OFFSET:
    case CFA_VALUE_OFFSET_SIGNED:
        sw_dwarf_unsigned(reader);
        place(machine, number, SW_FP_LOST, 0);
        break;
    default:
        reader->failed = true;
    }
}

static void execute(sw_call_frame_machine *machine)
{
    sw_dwarf_reader *reader = &machine->instructions;
    const sw_call_frame_common *common = machine->common;
    sw_unwind_rule *rule = &machine->rule;
    uint8_t operation = sw_dwarf_byte(reader);
    uint8_t operand = operation & 0x3f;
    switch (operation >= CFA_ADVANCE ? operation - operand : operation) {
    case CFA_NOTHING:
    case CFA_TOGGLE_SIGNED: /* a walk strips every return address, signed or not */
    case CFA_TOGGLE_SIGNED_WITH_PC:
        break;
    case CFA_ADVANCE:
        machine->address += operand * common->code_alignment;
        break;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->address += sw_dwarf_fixed(reader, (size_t)1 << (operation - CFA_ADVANCE_1)) * common->code_alignment;
        break;
    case CFA_SET_ADDRESS:
        machine->address = sw_dwarf_address(reader, common->address_encoding);
        break;
    case CFA_OFFSET:
        describe_register(machine, CFA_OFFSET_EXTENDED, operand);
        break;
    case CFA_RESTORE:
        restore(machine, operand);
        break;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count < SW_CALL_FRAME_REMEMBERED_MAX)
            machine->remembered[machine->remembered_count++] = machine->rule;
        else
            reader->failed = true;
        break;
    case CFA_RESTORE_STATE:
        if (machine->remembered_count)
            machine->rule = machine->remembered[--machine->remembered_count];
        else
            reader->failed = true;
        break;
    case CFA_DEFINE:
        define_base(rule, sw_dwarf_unsigned(reader));
        rule->offset = narrow(machine, sw_dwarf_unsigned(reader));
        break;
    case CFA_DEFINE_SIGNED:
        define_base(rule, sw_dwarf_unsigned(reader));
        rule->offset = narrow(machine, sw_dwarf_signed(reader) * common->data_alignment);
        break;
    case CFA_DEFINE_REGISTER:
        define_base(rule, sw_dwarf_unsigned(reader));
        break;
    case CFA_DEFINE_OFFSET:
        rule->offset = narrow(machine, sw_dwarf_unsigned(reader));
        break;
    case CFA_DEFINE_OFFSET_SIGNED:
        rule->offset = narrow(machine, sw_dwarf_signed(reader) * common->data_alignment);
        break;
    case CFA_DEFINE_EXPRESSION:
        define_expression(machine, take_block(reader));
        break;
    case CFA_ARGUMENTS_SIZE:
        sw_dwarf_unsigned(reader);
        break;
    default:
        describe_register(machine, operation, sw_dwarf_unsigned(reader));
    }
}

static sw_unwind_rule current_rule(const sw_call_frame_machine *machine)
{
    if (machine->common->is_signal_return)
        return (sw_unwind_rule){.cfa = SW_CFA_SIGNAL};
    if (machine->instructions.failed || machine->rule.return_kind == SW_RETURN_LOST)
        return (sw_unwind_rule){.cfa = SW_CFA_NO_RULE};
    return machine->rule.return_kind == SW_RETURN_NONE ? (sw_unwind_rule){.cfa = SW_CFA_ROOT} : machine->rule;
}

void sw_call_frame_begin(sw_call_frame_machine *machine, const sw_call_frame_common *common,
                         sw_dwarf_reader instructions, uint64_t address)
{
    *machine = (sw_call_frame_machine){.common = common, .instructions = common->instructions};
    place_return(machine, SW_RETURN_IN_REGISTER, common->return_register);
    while (sw_dwarf_has_more(&machine->instructions))
        execute(machine);
    instructions.failed |= machine->instructions.failed;
    machine->instructions = instructions;
    machine->initial = machine->rule;
    machine->address = address;
}

bool sw_call_frame_next(sw_call_frame_machine *machine, uint64_t *address, sw_unwind_rule *rule)
{
    if (machine->done)
        return false;
    *address = machine->address;
    while (machine->address == *address && sw_dwarf_has_more(&machine->instructions))
        execute(machine);
    machine->done = machine->address == *address || machine->instructions.failed;
    *rule = current_rule(machine);
    return true;
}
