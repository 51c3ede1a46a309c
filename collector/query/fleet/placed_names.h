/* Some profilers put a function's file, line or module into its name. */
#pragma once

#include "query/fleet/library.h"

/* Moves them to where they belong, and drops the line. */
sw_code_words sw_code_words_separate(sw_code_words words);

/* By its ending, or the scheme that Node.js and Python give to their built-in modules. */
bool sw_is_script_path(sw_slice file);
