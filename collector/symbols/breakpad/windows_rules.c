/* A program string is a run of assignments, such as "$T0 $ebp = $eip $T0 4 + ^ =". It is run here on expressions in
 * place of values: each variable stands for an expression over the callee's registers, and what the registers stand for
 * at the end are the rules. */
#include "symbols/breakpad/windows_rules.h"

#include "base/vec.h"
#include "encoding/text_fields.h"
#include "symbols/breakpad/rules.h"
#include "symbols/unwind_rules.h"

#define TYPE_FPO 0
#define TYPE_FRAME_DATA 4
#define VARIABLES_MAX 32
#define OPERANDS_MAX 16

/* FPO data has no program, and says only whether the function has saved ebp to use it for other things. */
#define FPO_PROGRAM "$eip .raSearch ^ = $esp .raSearch 4 + ="
#define FPO_SAVED_EBP "$ebp $esp .cbCalleeParams + .cbSavedRegs + 8 - ^ = "

bool sw_windows_record_read(sw_slice fields, size_t line, sw_windows_record *record)
{
    enum {
        TYPE,
        ADDRESS,
        SIZE,
        PROLOGUE,
        EPILOGUE,
        PARAMETERS,
        SAVED,
        LOCALS,
        STACK_MAX,
        HAS_PROGRAM,
        NUMBERS
    };
    uint64_t numbers[NUMBERS];
    for (size_t i = 0; i < NUMBERS; i++) {
        if (!sw_word_to_number(sw_take_word(&fields), 16, &numbers[i]) || numbers[i] > UINT32_MAX)
            return false;
    }
    if (!numbers[HAS_PROGRAM])
        fields = sw_text(sw_slice_is(fields, "0") ? FPO_PROGRAM : FPO_SAVED_EBP FPO_PROGRAM);
    *record = (sw_windows_record){.address = numbers[ADDRESS],
                                  .size = numbers[SIZE],
                                  .parameter_bytes = numbers[PARAMETERS],
                                  .saved_register_bytes = numbers[SAVED],
                                  .local_bytes = numbers[LOCALS],
                                  .is_frame_data = numbers[TYPE] == TYPE_FRAME_DATA,
                                  .program = fields,
                                  .line = line};
    return record->is_frame_data || numbers[TYPE] == TYPE_FPO;
}

typedef struct {
    sw_slice name;
    sw_buffer expression;
} variable;

typedef struct {
    sw_slice word; /* empty for the result of an operator */
    size_t start;  /* of its expression, which runs to the next operand's */
} operand;

typedef struct {
    const sw_windows_record *record;
    variable variables[VARIABLES_MAX];
    size_t variable_count;
    operand operands[OPERANDS_MAX];
    size_t operand_count;
    sw_buffer expressions;
} compiler;

static variable *find_variable(compiler *self, sw_slice name)
{
    for (size_t i = 0; i < self->variable_count; i++) {
        if (sw_slice_equal(self->variables[i].name, name))
            return &self->variables[i];
    }
    return NULL;
}

static void put_register(sw_buffer *out, uint8_t number)
{
    sw_buffer_put_byte(out, SW_UNWIND_REGISTER);
    sw_buffer_put_byte(out, number);
}

/* Where the return address should be. A function that aligns its stack has a frame pointer to tell that. */
static void put_return_place(const sw_windows_record *record, sw_buffer *out)
{
    if (memchr(record->program.data, '@', record->program.size)) {
        put_register(out, SW_X86_EBP);
        sw_unwind_put_number(out, 4);
    } else {
        put_register(out, SW_X86_ESP);
        put_register(out, SW_X86_CALLEE_PARAMETER_BYTES);
        sw_buffer_put_byte(out, SW_UNWIND_ADD);
        sw_unwind_put_number(out, record->local_bytes + record->saved_register_bytes);
    }
    sw_buffer_put_byte(out, SW_UNWIND_ADD);
    put_register(out, SW_X86_SEARCHED_BYTES);
    sw_buffer_put_byte(out, SW_UNWIND_ADD);
}

static void put_value(compiler *self, sw_slice word)
{
    sw_buffer *out = &self->expressions;
    const variable *known = find_variable(self, word);
    if (known)
        sw_buffer_put(out, sw_buffer_slice(&known->expression));
    else if (sw_slice_is(word, ".raSearch") || sw_slice_is(word, ".raSearchStart"))
        put_return_place(self->record, out);
    else if (sw_slice_is(word, ".cbCalleeParams"))
        put_register(out, SW_X86_CALLEE_PARAMETER_BYTES);
    else if (sw_slice_is(word, ".cbParams"))
        sw_unwind_put_number(out, self->record->parameter_bytes);
    else if (sw_slice_is(word, ".cbSavedRegs"))
        sw_unwind_put_number(out, self->record->saved_register_bytes);
    else if (sw_slice_is(word, ".cbLocals"))
        sw_unwind_put_number(out, self->record->local_bytes);
    else if (word.data[0] == '.')
        sw_buffer_put_byte(out, SW_UNWIND_UNKNOWN);
    else
        sw_breakpad_compile_word(SW_CPU_X86, word, out);
}

static bool assign(compiler *self)
{
    if (self->operand_count < 2)
        return false;
    operand value = self->operands[--self->operand_count];
    operand target = self->operands[--self->operand_count];
    variable *assigned = find_variable(self, target.word);
    if (!sw_slice_starts_with(target.word, "$") || (!assigned && self->variable_count == VARIABLES_MAX))
        return false;
    assigned = assigned ? assigned : &self->variables[self->variable_count++];
    assigned->name = target.word;
    assigned->expression.size = 0;
    sw_buffer_put(&assigned->expression, sw_slice_after(sw_buffer_slice(&self->expressions), value.start));
    self->expressions.size = target.start;
    self->expressions.failed |= assigned->expression.failed;
    return true;
}

static bool take_word(compiler *self, sw_slice word)
{
    /* Some compilers leave no space after an assignment. */
    if (word.data[0] == '=' && !assign(self))
        return false;
    if ((word = sw_slice_after(word, word.data[0] == '=')).size == 0)
        return true;
    size_t taken = word.size > 1 ? 0 : word.data[0] == '^' ? 1 : strchr("+-*/%@", word.data[0]) ? 2 : 0;
    if (self->operand_count < taken || self->operand_count - taken == OPERANDS_MAX)
        return false;
    self->operand_count -= taken;
    operand *result = &self->operands[self->operand_count++];
    *result = taken ? (operand){sw_text(""), result->start} : (operand){word, self->expressions.size};
    put_value(self, word);
    return self->expressions.size <= SW_UNWIND_PROGRAM_BYTES_MAX;
}

static bool compile(compiler *self, sw_buffer *program)
{
    static const struct {
        const char *name;
        uint8_t target;
    } results[] = {{"$esp", SW_UNWIND_TO_CFA}, {"$eip", SW_UNWIND_TO_RETURN}, {"$ebp", SW_X86_EBP},
                   {"$ebx", SW_X86_EBX},       {"$esi", SW_X86_ESI},          {"$edi", SW_X86_EDI}};
    self->variable_count = self->operand_count = self->expressions.size = program->size = 0;
    for (sw_slice text = self->record->program; text.size;) {
        sw_slice word = sw_take_word(&text);
        if (!sw_word_is_plain(word) || !take_word(self, word))
            return false;
    }
    for (size_t i = 0; i < SW_COUNT(results); i++) {
        const variable *result = find_variable(self, sw_text(results[i].name));
        if (!result)
            continue;
        sw_buffer_put_byte(program, results[i].target);
        sw_buffer_put(program, sw_buffer_slice(&result->expression));
        sw_buffer_put_byte(program, SW_UNWIND_END);
    }
    sw_buffer_put_byte(program, SW_X86_CALLEE_PARAMETER_BYTES);
    sw_unwind_put_number(program, self->record->parameter_bytes);
    sw_buffer_put_byte(program, SW_UNWIND_END);
    return self->operand_count == 0 && find_variable(self, sw_text("$eip"));
}

static int compare_records(const void *left, const void *right)
{
    const sw_windows_record *a = left;
    const sw_windows_record *b = right;
    if (a->address != b->address)
        return SW_ORDER(a->address, b->address);
    return a->is_frame_data != b->is_frame_data ? SW_ORDER(b->is_frame_data, a->is_frame_data)
                                                : SW_ORDER(a->line, b->line);
}

/* The records of a function's prologue each run to its end, so the one that starts last is the one in force. */
void sw_breakpad_add_windows_rules(sw_index_builder *builder, sw_windows_record *records, size_t count)
{
    sw_sort(records, count, sizeof *records, compare_records);
    compiler self = {0};
    sw_buffer program = {0};
    uint64_t frame_data_end = 0;
    for (size_t i = 0; i < count; i++) {
        const sw_windows_record *record = self.record = &records[i];
        if ((!record->is_frame_data && record->address < frame_data_end) || !compile(&self, &program))
            continue;
        if (record->is_frame_data)
            frame_data_end = record->address + record->size;
        sw_index_builder_rules(builder, record->address, record->size, &program);
    }
    builder->failed |= self.expressions.failed;
    for (size_t i = 0; i < VARIABLES_MAX; i++)
        sw_buffer_free(&self.variables[i].expression);
    sw_buffer_free(&self.expressions);
    sw_buffer_free(&program);
}
