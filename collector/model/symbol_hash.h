/* How an interner hashes its entries, for code that looks many of them up at once. */
#pragma once

#include "base/hash.h"
#include "model/symbols.h"

/* Fields are joined in registers: reading a struct back as wider words than it was written in stalls the processor. */
static inline uint64_t sw_join_words(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline uint32_t sw_module_hash(const sw_module *module)
{
    return (uint32_t)sw_hash_pair(module->name, module->build_id);
}

static inline uint32_t sw_function_hash(const sw_function *function)
{
    return (uint32_t)sw_hash_pair(sw_hash_pair(sw_join_words(function->name, function->file),
                                               sw_join_words(function->start_line, function->system_name)),
                                  sw_join_words(function->start_column, function->flags));
}

static inline uint32_t sw_code_frame_hash(const sw_code_frame *frame)
{
    uint64_t rest =
        sw_join_words(frame->module, frame->flags) * sw_hash_seeds[2] + sw_join_words(frame->category, frame->column);
    return (uint32_t)sw_hash_pair(sw_hash_pair(frame->offset, sw_join_words(frame->function, frame->line)), rest);
}

static inline uint32_t sw_attribute_hash(const sw_attribute *attribute)
{
    return (uint32_t)sw_hash_pair(
        sw_hash_pair((uint64_t)attribute->value, sw_join_words(attribute->previous, attribute->key)),
        sw_join_words(attribute->unit, attribute->kind));
}

/* A stack's hash covers all its code frames and not its parent's id, so it is known before the parent is found. Each
 * step waits for the one before, so it is a bare multiply-and-shift, with random factors. The empty stack's is 0.
 */
static inline uint32_t sw_path_hash_extend(uint32_t parent_hash, sw_id code_frame)
{
    return (uint32_t)((parent_hash * sw_hash_seeds[0] + code_frame * sw_hash_seeds[1] + sw_hash_seeds[2]) >> 32);
}
