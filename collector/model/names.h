/* Tests and edits of the names of functions, classes and files. */
#pragma once

#include "base/arena.h"

/* A list of words, for the calls below. */
#define SW_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

bool sw_name_is_any(sw_slice name, const char *const *words);
bool sw_name_starts_with_any(sw_slice name, const char *const *words);
bool sw_name_contains_any(sw_slice name, const char *const *words);
bool sw_name_has_digit(sw_slice name);

/* Each gives the whole name if it lacks the mark, or if nothing would be left. */
sw_slice sw_name_before(sw_slice name, const char *mark);
sw_slice sw_name_before_any(sw_slice name, const char *const *marks);
sw_slice sw_name_after_last(sw_slice name, char mark);
sw_slice sw_name_without_prefix(sw_slice name, const char *prefix);
sw_slice sw_name_without_ending(sw_slice name, const char *ending);

/* What follows the last slash or backslash. */
sw_slice sw_path_file_name(sw_slice path);

/* Holds edited names. Failure is sticky: when memory runs out, a name is left as it is. A zeroed one is empty. */
typedef struct {
    sw_arena arena;
    bool failed;
} sw_name_pool;

/* Drops the serial numbers that compilers put after these marks: with "$", "lambda$show$12" becomes "lambda$show$". A
 * serial starts with a digit, and goes on over digits, hexadecimal letters if `is_hex`, and "_" or "." between those.
 */
sw_slice sw_name_drop_serials(sw_name_pool *pool, sw_slice name, const char *const *marks, bool is_hex);

/* Drops type arguments: what is in `brackets`, such as "<>", directly after a name. */
sw_slice sw_name_drop_arguments(sw_name_pool *pool, sw_slice name, const char *brackets);

/* "LEFT.RIGHT", or just `right` if `left` is empty. */
sw_slice sw_name_join(sw_name_pool *pool, sw_slice left, sw_slice right);
