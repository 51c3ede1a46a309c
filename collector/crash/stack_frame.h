/* A code frame of a crash's stack trace, with its text spelled out. */
#pragma once

#include "model/symbols.h"

/* What is not known is empty or 0. */
typedef struct {
    sw_slice function;
    sw_slice scope; /* the function's class, package or module, where its sender states that apart */
    sw_slice file;
    sw_slice module; /* its file name, without the directory */
    sw_slice module_path;
    uint32_t line;
    uint32_t column;
    uint64_t offset;
    uint32_t flags; /* the code frame's */
    bool is_script;
    bool is_library; /* these two by its sender's word */
    bool is_application;
} sw_crash_frame;

/* It borrows from the symbols. */
sw_crash_frame sw_crash_frame_of(const sw_symbols *symbols, sw_id code_frame);
