/* A chunk's symbols as two sections: the code, which every query of stacks needs, and the rest. */
#pragma once

#include "base/arena.h"
#include "store/chunk/section.h"
#include "store/chunk/symbol_order.h"

void sw_symbols_encode_code(const sw_ordered_symbols *ordered, sw_section_writer *writer);
void sw_symbols_encode_rest(const sw_ordered_symbols *ordered, sw_section_writer *writer);

/* A zeroed one is empty. */
typedef struct {
    sw_symbols symbols;
    sw_handles handles[SW_SYMBOL_KINDS]; /* of stacks after the code; of the others after the rest */
    sw_arena text;
} sw_decoded_symbols;

/* Both validate what they add. The code comes first. */
sw_status sw_symbols_decode_code(sw_section *section, sw_decoded_symbols *decoded, sw_error *error);
sw_status sw_symbols_decode_rest(sw_section *section, sw_decoded_symbols *decoded, sw_error *error);

size_t sw_decoded_symbols_bytes(const sw_decoded_symbols *decoded);
void sw_decoded_symbols_free(sw_decoded_symbols *decoded);
