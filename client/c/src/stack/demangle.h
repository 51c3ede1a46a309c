/* C++ and Rust symbols as their authors wrote them, spelled as the collector spells those from debug files. */
#pragma once

#include <stddef.h>

/* Replaces the name, if it is mangled. A result that needs more than `capacity` bytes is cut. */
void sw_demangle(char *name, size_t capacity);
