#include "symbols/breakpad/rules.h"

#include "encoding/text_fields.h"
#include "symbols/unwind_rules.h"

#define NO_REGISTER SW_UNWIND_TARGETS

/* The compiled expression that is in force for each target. */
typedef struct {
    sw_cpu cpu;
    uint64_t stated; /* a bit for each target that has one */
    sw_buffer expressions[SW_UNWIND_TARGETS + 1];
} rule_set;

static unsigned register_of(sw_cpu cpu, sw_slice name)
{
    static const char *const x86_64[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
                                         "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip"};
    static const char *const arm64[] = {"fp", "lr", "sp", "pc"};
    static const char *const x86[] = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"};
    name = sw_slice_after(name, sw_slice_starts_with(name, "$"));
    for (unsigned i = 0; cpu == SW_CPU_X86_64 && i < SW_COUNT(x86_64); i++) {
        if (sw_slice_is(name, x86_64[i]))
            return i;
    }
    for (unsigned i = 0; cpu == SW_CPU_X86 && i < SW_COUNT(x86); i++) {
        if (sw_slice_is(name, x86[i]))
            return i;
    }
    for (unsigned i = 0; cpu == SW_CPU_ARM64 && i < SW_COUNT(arm64); i++) {
        if (sw_slice_is(name, arm64[i]))
            return SW_ARM64_FP + i;
    }
    uint64_t number = 0;
    bool numbered = cpu == SW_CPU_ARM64 && sw_slice_starts_with(name, "x") &&
                    sw_word_to_number(sw_slice_after(name, 1), 10, &number) && number <= SW_ARM64_LR;
    return numbered ? (unsigned)number : NO_REGISTER;
}

static unsigned target_of(sw_cpu cpu, sw_slice name)
{
    if (sw_slice_is(name, ".cfa"))
        return SW_UNWIND_TO_CFA;
    return sw_slice_is(name, ".ra") ? SW_UNWIND_TO_RETURN : register_of(cpu, name);
}

void sw_breakpad_compile_word(sw_cpu cpu, sw_slice word, sw_buffer *out)
{
    static const char signs[] = {'^', '+', '-', '*', '/', '%', '@'};
    static const uint8_t operations[] = {SW_UNWIND_LOAD,   SW_UNWIND_ADD,       SW_UNWIND_SUBTRACT,  SW_UNWIND_MULTIPLY,
                                         SW_UNWIND_DIVIDE, SW_UNWIND_REMAINDER, SW_UNWIND_ROUND_DOWN};
    const char *sign = word.size == 1 ? memchr(signs, word.data[0], sizeof signs) : NULL;
    bool negative = word.data[0] == '-';
    uint64_t number = 0;
    if (sign) {
        sw_buffer_put_byte(out, operations[sign - signs]);
    } else if (sw_word_to_number(sw_slice_after(word, negative), 10, &number)) {
        sw_unwind_put_number(out, negative ? 0 - number : number);
    } else if (sw_slice_is(word, ".cfa")) {
        sw_buffer_put_byte(out, SW_UNWIND_CFA);
    } else if (!sw_slice_is(word, ".undef")) {
        sw_buffer_put_byte(out, SW_UNWIND_REGISTER);
        sw_buffer_put_byte(out, (uint8_t)register_of(cpu, word));
    }
}

/* False unless the text is a run of "target: expression". */
static bool update_rules(rule_set *set, sw_slice text)
{
    sw_buffer *expression = NULL;
    bool wants_word = false;
    while (text.size) {
        sw_slice word = sw_take_word(&text);
        bool is_target = word.data[word.size - 1] == ':';
        if ((is_target ? wants_word : !expression) || !sw_word_is_plain(word))
            return false;
        wants_word = is_target;
        if (!is_target) {
            sw_breakpad_compile_word(set->cpu, word, expression);
            continue;
        }
        unsigned target = target_of(set->cpu, sw_slice_of(word.data, word.size - 1));
        set->stated |= UINT64_C(1) << target;
        expression = &set->expressions[target];
        expression->size = 0;
    }
    return expression && !wants_word;
}

static void put_rule(const rule_set *set, unsigned target, sw_buffer *program)
{
    if (!(set->stated >> target & 1) || program->size > SW_UNWIND_PROGRAM_BYTES_MAX)
        return;
    const sw_buffer *expression = &set->expressions[target];
    sw_buffer_put_byte(program, (uint8_t)target);
    sw_buffer_put(program, sw_slice_of(expression->data, SW_MIN(expression->size, SW_UNWIND_PROGRAM_BYTES_MAX)));
    sw_buffer_put_byte(program, SW_UNWIND_END);
    program->failed |= expression->failed;
}

static int compare_records(const void *left, const void *right)
{
    const sw_cfi_record *a = left;
    const sw_cfi_record *b = right;
    if (a->address != b->address)
        return SW_ORDER(a->address, b->address);
    return !a->size != !b->size ? SW_ORDER(!a->size, !b->size) : SW_ORDER(a->line, b->line);
}

sw_status sw_breakpad_add_rules(sw_index_builder *builder, sw_cfi_record *records, size_t count, sw_error *error)
{
    sw_sort(records, count, sizeof *records, compare_records);
    rule_set set = {.cpu = builder->index->facts.cpu};
    sw_buffer program = {0};
    sw_status status = SW_OK;
    uint64_t end = 0;
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        const sw_cfi_record *record = &records[i];
        if (record->size) {
            set.stated = 0;
            end = record->address + record->size;
        }
        if (!update_rules(&set, record->rules))
            status = SW_FAIL(error, SW_ERR_MALFORMED, "line %zu: \"%.*s\" is not a list of \"register: expression\"",
                             record->line, SW_QUOTE(record->rules));
        if (record->address >= end || (i + 1 < count && record[1].address == record->address))
            continue;
        program.size = 0;
        put_rule(&set, SW_UNWIND_TO_CFA, &program);
        put_rule(&set, SW_UNWIND_TO_RETURN, &program);
        for (unsigned target = 0; target < SW_REGISTERS; target++)
            put_rule(&set, target, &program);
        sw_index_builder_rules(builder, record->address, end - record->address, &program);
    }
    for (size_t i = 0; i < SW_COUNT(set.expressions); i++)
        sw_buffer_free(&set.expressions[i]);
    sw_buffer_free(&program);
    return status;
}
